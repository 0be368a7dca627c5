"""What each choice of the recipe is worth, on the history alone.

For several shops: python -m benchmarks.recipes FOLDER.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import typer
from msgspec import structs

from benchmarks.bench import Bench
from benchmarks.quality import print_row, shops_in
from recommender.catalog import Catalog
from recommender.evaluation.run import evaluate
from recommender.recipe import DEFAULT, Gains, Recipe
from recommender.training import train

BY_DEFAULT = False
TRAINING_SHARE = 0.6
CELLS = ("next MRR@10", "discovery Hit@20")

_NEXT = DEFAULT.heads[0]
_MIXED = structs.replace(_NEXT, gains=Gains(soon=0.4, next=1.0, carted=0.4, bought=1.0))
_LIGHT = structs.replace(_MIXED, l2=1.0)  # The pairwise losses have far smaller hessians.


def _without(*words: str) -> Recipe:
    kept = tuple(source for source in DEFAULT.sources if not any(word in source.name for word in words))
    return replace(DEFAULT, sources=kept)


RECIPES = {
    "The default": DEFAULT,
    "The model of next views alone": replace(DEFAULT, heads=(_NEXT,)),
    "One model for all labels": replace(DEFAULT, heads=(_MIXED,)),
    "The same with LightGBM's `lambdarank`": replace(DEFAULT, heads=(_LIGHT,), objective="lambdarank"),
    "The same with the published loss": replace(DEFAULT, heads=(_LIGHT,), objective="published"),
    "No session kNN": _without("neighbours"),
    "No further hops": _without("hop"),
    "No neighbours in price or SKU": _without("near"),
    "No user history": _without("user"),
    "No metadata": replace(DEFAULT, metadata=False),
}


def measure(bench: Bench) -> Iterator[tuple[str, tuple[float, float]]]:
    log = bench.history
    cut = int(log.events["timestamp"].quantile(TRAINING_SHARE) or 0)
    for name, recipe in RECIPES.items():
        model = train(log.between(None, cut), recipe)
        metrics = evaluate(log.between(cut, None), model, Catalog(model.products())).metrics
        yield name, (metrics["next"]["mrr@10"], metrics["discovery"]["hit@20"])


def run(bench: Bench) -> None:
    for name, row in measure(bench):
        for cell, value in zip(CELLS, row, strict=True):
            bench.report(f"{name}: {cell}", value)


def main(folder: Path) -> None:
    """Print a Markdown table of geometric means over the shops in FOLDER."""
    runs = [measure(Bench(shop, folder, ExitStack())) for shop in shops_in(folder)]
    print_row("Recipe", *CELLS)
    print_row(*["---"] * (1 + len(CELLS)))
    for results in zip(*runs, strict=True):
        names, rows = zip(*results, strict=True)
        print_row(names[0], *(f"{geometric_mean(cell):.3f}" for cell in zip(*rows, strict=True)))


if __name__ == "__main__":
    typer.run(main)
