from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from firstview.commands.flags import Config, Data, Prefix
from schemas.errors import InputError

if TYPE_CHECKING:
    from recommender.versions import Head, Version


def models(
    action: Annotated[str, typer.Argument(help="`list` or `rollback`.")] = "list",
    version: Annotated[
        str | None, typer.Argument(help="Its number or name.  [default: the one before the serving one]")
    ] = None,
    data: Data = None,
    model_store: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the versions are, if not in --data.")
    ] = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """List the versions of a shop's model, or roll back to one.

    Scorers follow a rollback within seconds. The trainer learns on from there, without what came between.
    """
    from recommender.store import open_store
    from schemas.settings import load_settings

    if action not in ("list", "rollback") or (version and action == "list"):
        raise InputError("Write `firstview models list` or `firstview models rollback [VERSION]`.")
    store = open_store(load_settings(config, data=data, model_store=model_store, prefix=prefix))
    if store is None:
        raise InputError("Name the shop's --data folder or its --model-store, as `serve` has them.")
    with store.explained():
        if not (head := store.current()).versions:
            raise InputError(f"There are no models in {store.url}. Check --data and --prefix.")
        if action == "rollback":
            store.roll_back(chosen := _choose(head, version))
            typer.echo(f"Rolled back to version {chosen.number}, {chosen.name}.")
        else:
            _print(head)


def _choose(head: "Head", wanted: str | None) -> "Version":
    if wanted is None:
        # A lone version is still earlier than its own refreshes.
        earlier = [each for each in head.versions if each.number < head.number]
        if not earlier and head.deltas == head.serving.undoings:
            raise InputError("There is no earlier version to roll back to.")
        return earlier[-1] if earlier else head.serving
    for each in reversed(head.versions):
        if wanted in (str(each.number), each.name):
            return each
    numbers = ", ".join(str(each.number) for each in head.versions)
    raise InputError(f"There is no version {wanted}. The store holds {numbers}.")


def _print(head: "Head") -> None:
    from firstview.tables import print_sections
    from recommender.evaluation.layout import Section, Table

    rows = [
        [
            str(each.number),
            each.name,
            f"{datetime.fromtimestamp(each.created / 1000, UTC):%Y-%m-%d %H:%M}",
            each.why,
            "ranker" if each.has_ranker else "blend",
            "serving" if each is head.serving else "",
        ]
        for each in head.versions
    ]
    header = ["Version", "Name", "Saved (UTC)", "Why", "Lists by", ""]
    text = f"Refreshes since the serving version was saved: {len(head.deltas):,}. {head.verdict}"
    print_sections([Section("Model versions", text, [Table(header, rows, labels=len(header))])])
