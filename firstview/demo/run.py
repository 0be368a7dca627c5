"""Starts the demo's parts in order, and stops them all."""

import asyncio
import secrets
import socket
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.live import Live

from firstview.demo.backend import Backend
from firstview.demo.gateway import connect
from firstview.demo.shop import Shop, make_shop
from firstview.demo.terminal import Terminal
from firstview.demo.visitors import Visitors
from firstview.logs import start_logging
from firstview.progress import progress_bars
from firstview.stack import running
from firstview.trial import borrowed
from recommender.returning.training import add_classifier
from recommender.training import train
from schemas.errors import InputError
from schemas.settings import Settings
from schemas.settings.experiments import Arm
from streams.backfill import seed

ARMS = {"control": Arm(), "varied": Arm(rules={"max_per_category": 2})}


def run_demo(given: Settings, port: int | None, visitors: int) -> None:
    console = Console(highlight=False, markup=False)
    start_logging("demo", "warning")
    with _listen(port or 0) as listener, TemporaryDirectory(prefix="firstview-demo-") as folder:
        settings = demo_settings(given, Path(folder), listener.getsockname()[1], port + 1 if port else 0)
        shop = make_shop()
        console.print(f"Training on {len(shop.history.events):,} generated events. A first run takes longer.")
        with progress_bars() as progress:
            model = train(shop.history, progress=progress)
            add_classifier(model, shop.history.events, settings.time_zone, progress)
        model.save(Path(folder, "model"))
        console.print("Starting the servers and workers")
        with borrowed(settings, "demo") as own, running(own) as stack:
            asyncio.run(seed(stack.settings, shop.history.events.filter(user_id=shop.shopper)))
            # The key goes in the fragment, which a browser never sends. A key of the user's is not printed.
            key = str(stack.settings.api_key)
            addresses = {
                "Storefront": settings.origins[0],
                "Console": f"{stack.url}/console" + ("" if given.api_key else f"#key={key}"),
                "Kafka": f"{own.kafka}, prefix {own.prefix}",
            }
            terminal = Terminal(console, shop.products, addresses)
            asyncio.run(_open_shop(shop, listener, stack.url, key, terminal, visitors))


def demo_settings(given: Settings, folder: Path, shop_port: int, gateway_port: int) -> Settings:
    """Only the user's servers and key carry over, so that the demo cannot touch a live shop's data."""
    servers = {name: value for name, value in asdict(given).items() if name.startswith(("kafka", "redis"))}
    return Settings(
        **servers,
        api_key=given.api_key or secrets.token_hex(16),  # The console's address must fit on a line.
        model=str(folder / "model"),
        port=gateway_port,
        origins=(f"http://127.0.0.1:{shop_port}", f"http://localhost:{shop_port}"),
        experiment="variety",
        arms=ARMS,
        log_level="warning",
    )


def _listen(port: int) -> socket.socket:
    """Take the storefront's port first, so that a busy one is reported before the training."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None


async def _open_shop(
    shop: Shop, listener: socket.socket, url: str, key: str, terminal: Terminal, visitors: int
) -> None:
    async with connect(url, key) as gateway, Backend(gateway, shop.products, shop.shopper).serving(listener):
        console = terminal.console
        console.print("The demo is ready.")
        if not console.is_terminal:
            console.print(terminal.signposts(), soft_wrap=True)
        with Live(terminal, console=console, refresh_per_second=1, transient=True):
            await Visitors(gateway, shop.products, terminal.show).run(shop.scripts, visitors)
            await asyncio.Event().wait()
