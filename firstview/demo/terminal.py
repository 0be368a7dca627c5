"""Shows where to look, and a sample of the lists as they arrive."""

import time
from collections import deque
from dataclasses import dataclass, field
from statistics import median

from rich.console import Console, Group
from rich.text import Text

from firstview.demo.visitors import Arrival
from schemas.products import Product

SECONDS_BETWEEN_LISTS = 1.0
VERBS = {"view": "viewed", "cart": "added", "remove": "removed", "search": "searched for"}


@dataclass
class Terminal:
    console: Console
    products: dict[str, Product]
    addresses: dict[str, str]
    _count: int = 0
    _printed_at: float = -SECONDS_BETWEEN_LISTS
    _latencies: deque[float] = field(default_factory=lambda: deque(maxlen=200))

    def __rich__(self) -> Group:
        """The footer that stays under the lists."""
        tally = f"{self._count:,} lists pushed"
        if latencies := self._latencies.copy():
            tally += f", lately in a median of {median(latencies):.1f} ms"
        return Group("", self.signposts(), Text(f"  {tally}. Ctrl-C stops everything.", "dim"))

    def signposts(self) -> Text:
        lines = (
            Text.assemble((f"  {name:<11}", "bold"), (url, "cyan")) for name, url in self.addresses.items()
        )
        return Text("\n").join(lines)

    def show(self, arrival: Arrival) -> None:
        self._count += 1
        self._latencies.append(arrival.latency)
        event, offer = arrival.event, arrival.recommendations
        if time.monotonic() - self._printed_at < SECONDS_BETWEEN_LISTS:
            return
        self._printed_at = time.monotonic()
        subject = self._title(event.sku) if event.sku else f'"{event.query}"'
        lines = Text.assemble(
            (f"{arrival.latency:6.1f} ms", "green"),
            f"  A visitor {VERBS[event.type]} ",
            (subject, "bold"),
            (f"  {offer.trigger}", "dim"),
        )
        for item in offer.items[:3]:
            lines.append(f"\n{'':11}-> {self._title(item.sku):<27} ").append(item.reason.text, "dim")
        self.console.print(lines, soft_wrap=not self.console.is_terminal)

    def _title(self, sku: str) -> str:
        return (self.products[sku].title if sku in self.products else None) or sku
