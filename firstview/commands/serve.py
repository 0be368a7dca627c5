import contextlib
from typing import Annotated

import typer

from firstview.commands.flags import Config, Data, Host, Model, Port, Prefix


def serve(
    model: Model = None,
    data: Data = None,
    host: Host = None,
    port: Port = None,
    prefix: Prefix = None,
    scorers: Annotated[int, typer.Option(min=1, max=64, help="How many scorers to run.")] = 1,
    config: Config = None,
) -> None:
    """Run all workers on this machine, until Ctrl-C or SIGTERM.

    Kafka and Redis run too, unless FIRSTVIEW_KAFKA and FIRSTVIEW_REDIS name your own.
    """
    from firstview.logs import start_logging
    from firstview.stack import WORKERS, Stack, key_file, running
    from schemas.settings import load_settings

    given = load_settings(config, model=model, data=data, host=host, port=port, prefix=prefix)
    start_logging("serve", given.log_level)

    def where_to_look(stack: Stack) -> dict[str, object]:
        return {
            "Console": f"{stack.url}/console",
            "API key": "as you set it" if given.api_key else f"in {key_file(stack.settings)}",
            "Kafka": f"{stack.settings.kafka}, prefix {given.prefix}",
            "Model": given.model or "none given: it learns from the events that come",
            "Data": given.data or "deleted when this stops; pass --data to keep it",
        }

    typer.echo("Starting firstview", err=True)
    workers = (*WORKERS, *["scorer"] * (scorers - 1))
    with contextlib.suppress(KeyboardInterrupt), running(given, workers) as stack:
        lines = [f"  {label:9}{text}" for label, text in where_to_look(stack).items()]
        typer.echo("\n".join([f"firstview is ready at {stack.url}", *lines]))
        stack.wait()
