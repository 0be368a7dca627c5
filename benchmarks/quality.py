"""How good the lists are, frozen and refreshed. For several shops: python -m benchmarks.quality FOLDER."""

from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import typer

from benchmarks.bench import Bench
from recommender.catalog import Catalog
from recommender.evaluation.run import evaluate
from recommender.evaluation.tasks import Task
from recommender.folder import read_products
from recommender.model import Model

BY_DEFAULT = False
HOUR_MS = 3_600_000
FROZEN, REFRESHED = "frozen", "refreshed hourly"
CELLS: tuple[tuple[Task, str], ...] = (
    ("purchase", "hit@20"),
    ("purchase", "ndcg@20"),
    ("discovery", "hit@20"),
    ("next", "hit@10"),
    ("next", "mrr@10"),
)
HEADER = [" ".join(cell) for cell in CELLS]


def measure(bench: Bench) -> dict[str, list[float]]:
    """Each method's row. The baselines are frozen too."""
    folder = bench.model_folder
    frozen, fresh = (
        evaluate(bench.test, Model.load(folder), Catalog(read_products(folder)), refresh_ms=every)
        for every in (None, HOUR_MS)
    )
    methods = {**dict(reversed(frozen.baselines.items())), FROZEN: frozen.metrics, REFRESHED: fresh.metrics}
    return {
        method: [summary.get(task, {}).get(metric, float("nan")) for task, metric in CELLS]
        for method, summary in methods.items()
    }


def run(bench: Bench) -> None:
    for method, row in measure(bench).items():
        for cell, value in zip(HEADER, row, strict=True):
            bench.report(f"{method}: {cell}", value)


def main(folder: Path) -> None:
    """Print a Markdown table for the shops in FOLDER, each with history.*, test.* and maybe catalog.*."""
    shops = shops_in(folder)
    print_row("Shop", "Method", *HEADER)
    print_row(*["---"] * (2 + len(HEADER)))
    gains = []
    for shop in shops:
        with TemporaryDirectory(prefix="firstview-bench-") as work, ExitStack() as exits:
            rows = measure(Bench(shop, Path(work), exits))
        for method, row in rows.items():
            print_row(shop.name, method, *(f"{value:.3f}" for value in row))
        pairs = zip(rows[FROZEN], rows[REFRESHED], strict=True)
        gains.append([fresh / frozen - 1 if frozen else float("nan") for frozen, fresh in pairs])
    print_row("mean", "gain from refreshing", *(f"{mean(cell):+.1%}" for cell in zip(*gains, strict=True)))


def shops_in(folder: Path) -> list[Path]:
    if not (shops := sorted({path.parent for path in folder.glob("*/history*")})):
        raise typer.BadParameter(f"No folder in {folder} has a history file")
    return shops


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    typer.run(main)
