from firstview.commands.flags import Json
from firstview.commands.options import LogOptions, reads_logs


@reads_logs
def coveo(logs: LogOptions, json: Json = False) -> None:
    """Rerun the published Coveo experiment, for those who have its data.

    Give the folder with browsing_train.csv, search_train.csv and sku_to_content.csv.
    """
    from firstview.progress import progress_bars
    from firstview.tables import print_json, print_sections
    from recommender.evaluation.coveo import FIGURES, METRICS, SIZES, rerun
    from recommender.evaluation.layout import Section, Table

    with progress_bars() as progress:
        found = rerun(logs.read(progress), progress)
    if json:
        print_json(found)
        return
    sizes = [[name, f"{size:,}", f"{SIZES[name]:,}"] for name, size in found.sizes.items()]
    rows = [
        [method, *(f"{value:.3f}" for value in (*figures.values(), *FIGURES.get(method, ())))]
        for method, figures in found.figures.items()
    ]
    samples = Section(
        "Samples",
        "If these differ, this is not the published data, and the figures below cannot be compared.",
        [Table(["", "this run", "published"], sizes)],
    )
    results = Section(
        "Purchases after the first view",
        "The defaults learn from every session before the test period, and may recommend any product.",
        [Table(["", *METRICS, *(f"published {metric}" for metric in METRICS)], rows)],
    )
    print_sections([samples, results], found.notes)
