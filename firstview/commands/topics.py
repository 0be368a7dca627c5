from firstview.commands.flags import Config, Prefix


def topics(prefix: Prefix = None, config: Config = None) -> None:
    """Print the Kafka topics and ACLs that a stack needs, as commands for an administrator."""
    from schemas.settings import load_settings
    from streams.access import setup_script

    print(*setup_script(load_settings(config, prefix=prefix)), sep="\n")
