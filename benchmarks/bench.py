"""What every benchmark is given: a shop, its model, servers, and a place to report."""

import os
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from firstview.servers import free_port, servers
from schemas.settings import Settings

if TYPE_CHECKING:
    from recommender.logs import Log


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time, over all threads, that `work` takes in that many runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


@dataclass
class Bench:
    """Each part is made when first asked for, and then shared by all benchmarks of the run."""

    shop: Path
    """Holds `history.*`, a later `test.*`, and maybe `catalog.*`."""
    work: Path
    """For temporary files."""
    exits: ExitStack
    seconds: float = 20
    """How long a load lasts."""
    rates: tuple[int, ...] = ()
    """The loads to run, in lists a second, in place of the usual ones."""
    model: Path | None = None
    """A model already trained on the history."""
    long_sessions: tuple[bool, ...] = (False, True)
    session_seconds: int = Settings.session_seconds
    figures: list[tuple[str, float, str]] = field(default_factory=list)

    @property
    def history_file(self) -> Path:
        return next(self.shop.glob("history*"))

    @property
    def test_file(self) -> Path:
        return next(self.shop.glob("test*"))

    @property
    def catalog_file(self) -> Path | None:
        return next(self.shop.glob("catalog*"), None)

    @cached_property
    def history(self) -> "Log":
        from recommender.logs import read_log

        return read_log([self.history_file], self.catalog_file)

    @cached_property
    def test(self) -> "Log":
        from recommender.logs import read_log

        return read_log([self.test_file], self.catalog_file)

    @cached_property
    def model_folder(self) -> Path:
        from recommender.training import train

        if self.model:
            return self.model
        train(self.history).save(self.work / "model")
        return self.work / "model"

    @cached_property
    def _servers(self) -> Settings:
        named = Settings(kafka=os.environ.get("TEST_KAFKA"), redis=os.environ.get("TEST_REDIS"))
        return self.exits.enter_context(servers(named))

    def settings(self) -> Settings:
        """Defaults on real servers, with a new prefix, port and key."""
        prefix = f"bench-{secrets.token_hex(5)}"
        return replace(self._servers, prefix=prefix, port=free_port(), api_key=secrets.token_hex(32))

    @property
    def serving(self) -> Settings:
        """As `serve --model` has them, so a stack starts servers of its own, whose CPU time can be told."""
        return Settings(port=0, model=str(self.model_folder), log_level="warning")

    def report_latency(self, seconds: Sequence[float]) -> None:
        for percentile in (50, 99):
            self.report(f"latency p{percentile}", float(np.percentile(seconds, percentile)) * 1e3, "ms")

    def report(self, what: str, value: float, unit: str = "") -> None:
        self.figures.append((what, value, unit))
        number = f"{value:,.0f}" if abs(value) >= 100 or value == round(value) else f"{value:.3g}"
        print(f"  {what:<76}{number:>12} {unit}", flush=True)
