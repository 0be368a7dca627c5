from firstview.commands.flags import Config, Data, Json, Prefix
from schemas.errors import InputError


def experiment(data: Data = None, prefix: Prefix = None, json: Json = False, config: Config = None) -> None:
    """Say whether the arms of the experiment in the settings differ.

    It reads the trainer's archive, so give the --data and the settings that `serve` has.
    """
    from firstview.tables import print_json, print_sections
    from recommender.experiments.analysis import analyse
    from recommender.experiments.sections import sections
    from schemas.settings import load_settings
    from workers.trainer.archive import read_archive

    settings = load_settings(config, data=data, prefix=prefix)
    if not settings.arms:
        raise InputError("The settings have no `experiment` and `arms`. Name their file with --config.")
    with read_archive(settings) as archive:
        report = analyse(archive.events(), archive.exposures(), settings)
    if json:
        print_json(report)
    else:
        print_sections(sections(report), report.warnings)
