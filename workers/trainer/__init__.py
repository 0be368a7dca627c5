"""The trainer: archives events, refreshes the model with them, and retrains its ranker."""

from schemas.settings import Settings


async def run(settings: Settings) -> None:
    # Readers of the archive import this package too, and need none of the rest.
    from workers.trainer.loop import train

    await train(settings)
