"""The scorer: turns requests into lists."""

from schemas.settings import Settings
from streams.context import open_context
from streams.explanations import answer
from workers.scorer.loop import Scorer
from workers.scorer.models import Models


async def run(settings: Settings) -> None:
    async with open_context(settings, "scorer") as context:
        # Joining the group comes last, so no partition waits for a model to load and compile.
        models = await Models.load(context)
        context.heartbeat.counts.update(lists=0, fallbacks=0, skipped=0, rebuilds=0)
        await context.run(
            models.follow(),
            answer(context.redis, settings.prefix, models.explain),
            Scorer(context, models).run(),
        )
