import contextlib
import gc
import logging
import os
from importlib import import_module
from typing import Annotated, Literal

import typer

from firstview.commands.flags import Config, Data, Host, Model, Port, Prefix
from schemas.errors import InputError

MODULES = {
    "sessions": "streams.sessions",
    "scorer": "workers.scorer",
    "gateway": "workers.gateway",
    "trainer": "workers.trainer",
}
# Workers scale by process. Idle threads of these pools spin, and take the cores from the other workers.
THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS")
# Workers make next to no cycles. At Python's own thresholds, a busy one would often stop to look for them.
GC_THRESHOLDS = (20_000, 5, 5)


def worker(
    name: Annotated[
        Literal["sessions", "scorer", "gateway", "trainer"], typer.Argument(help="The worker to run.")
    ],
    model: Model = None,
    data: Data = None,
    host: Host = None,
    port: Port = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Run one worker against your own Kafka and Redis."""
    for pool in THREAD_POOLS:
        os.environ.setdefault(pool, "1")

    import uvloop

    from firstview.logs import start_logging
    from schemas.settings import load_settings

    settings = load_settings(config, model=model, data=data, host=host, port=port, prefix=prefix)
    if not (settings.kafka and settings.redis):
        raise InputError(
            "Workers share their servers: set FIRSTVIEW_KAFKA (host:port) and FIRSTVIEW_REDIS (a URL). "
            "To run everything on this machine, use `firstview serve`."
        )
    start_logging(name, settings.log_level)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            run = import_module(MODULES[name]).run
            gc.freeze()
            gc.set_threshold(*GC_THRESHOLDS)
            uvloop.run(run(settings))
    except InputError:
        raise
    except Exception:
        logging.getLogger(__name__).exception("The worker failed")
        raise typer.Exit(1) from None
