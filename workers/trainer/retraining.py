"""Retrains the ranker in a process of its own, which gives way to all others and takes its memory with it."""

import asyncio
import os
import sys
import threading
from contextlib import suppress

from msgspec import Struct, msgpack

from recommender.admission import untrained, within_share
from recommender.logs import in_order
from recommender.model import Model
from recommender.ranking.ranker import Ranker
from recommender.returning.classifier import FILE as CLASSIFIER
from recommender.returning.training import add_classifier
from recommender.store import open_store
from recommender.training.contest import Verdict, contest
from recommender.versions import Head, Span
from schemas.products import Product
from schemas.settings import Settings
from workers.trainer.archive import read_archive, within

MIN_EVENTS = 2000
MAX_EVENTS = 3_000_000
"""A new ranker needs that many new events, and learns from at most so many of the latest."""


class Job(Struct):
    data: str | None
    model_store: str | None
    prefix: str
    time_zone: str
    origin: str
    spans: list[Span]
    unseen: int
    ranker: str | None
    has_classifier: bool
    products: list[Product]
    """Those that the catalog topic has changed."""


def job_of(settings: Settings, head: Head, model: Model, products: list[Product]) -> Job:
    return Job(
        settings.data,
        settings.model_store,
        settings.prefix,
        settings.time_zone,
        head.serving.origin,
        head.spans[:],
        head.events - head.retrained_events,
        model.ranker.text if model.ranker else None,
        CLASSIFIER in model.extras,
        products,
    )


def is_due(head: Head, hours: float, now: int) -> bool:
    """On schedule; and while there is no ranker, whenever the events have doubled."""
    new = head.events - head.retrained_events
    has_grown = not head.serving.has_ranker and new >= head.retrained_events
    return hours > 0 and new >= MIN_EVENTS and (has_grown or now >= head.retrained + hours * 3_600_000)


async def retrain(job: Job) -> Verdict:
    pipe = asyncio.subprocess.PIPE
    command = (sys.executable, "-P", "-m", __name__)
    child = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
    assert child.stdin and child.stdout
    try:
        data = msgpack.encode(job)
        child.stdin.write(b"%d\n%b" % (len(data), data))
        answer = await child.stdout.read()
        if status := await child.wait():
            return Verdict(f"Retraining failed with status {status}: see the trainer's log.")
        return msgpack.decode(answer, type=Verdict)
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()


def _work(job: Job) -> Verdict:
    """Examples must come from an index that has not seen them, so this begins at the starting model."""
    settings = Settings(data=job.data, model_store=job.model_store, prefix=job.prefix)
    store = open_store(settings)
    assert store
    with store.base(job.origin) as folder:
        model = Model.load(folder)
    model.upsert(job.products, live=False)
    with read_archive(settings) as archive:
        events = (
            archive.scan("events", archive.latest(job.spans, MAX_EVENTS)).filter(within(job.spans)).collect()
        )
    serving = Ranker(job.ranker) if job.ranker else None
    verdict = contest(model, in_order(within_share(untrained(events, model))), serving, job.unseen)
    if not job.has_classifier:
        add_classifier(model, in_order(events), job.time_zone)
        verdict.extras = {name: data for name, data in model.extras.items() if name == CLASSIFIER}
    return verdict


def _end_with_trainer() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    os.setpgrp()  # Ctrl-C is for the trainer, which ends us.
    os.nice(19)
    # Only the verdict may reach the trainer, whatever a library prints.
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as out:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        received = sys.stdin.buffer.read(int(sys.stdin.buffer.readline()))
        threading.Thread(target=_end_with_trainer, daemon=True).start()
        out.write(msgpack.encode(_work(msgpack.decode(received, type=Job))))
