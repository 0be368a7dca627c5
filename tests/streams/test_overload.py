"""What the scorer does when it is late, or when its model fails."""

import asyncio
import re
import shutil
from dataclasses import replace

import pytest
from msgspec import structs
from pipeline_support import connect, read_topic

from recommender.model import Model
from recommender.session import advance
from schemas.errors import InputError
from schemas.events import Event
from schemas.sessions import Session
from streams.clients import now_ms
from streams.requests import pack_requests
from streams.writer import send
from workers import scorer
from workers.scorer.models import rank_safely
from workers.scorer.triage import FirstViews, skip_stale


def requests_of(session_id, views):
    return advance(Session(), [Event(session_id, n, "view", f"P{n + 3:04}") for n in range(views)])


async def test_late_requests_get_the_blend_and_only_replaced_updates_are_skipped(stack, prefix):
    late = [
        structs.replace(request, revision=n, arrived=now_ms() - 60_000)
        for n, request in enumerate(requests_of(prefix, 10), 1)
    ]
    async with connect(stack.settings) as pipeline:
        await send(pipeline.producer, pack_requests(pipeline.names, pipeline.names.partition(prefix), late))
        await pipeline.drained()
    lists = await read_topic(stack.settings, pipeline.names.topic("recommendations"))
    assert [
        (each["trigger"], each["revision"], each["fallback"], len(each["items"]))
        for each in lists
        if each["session_id"] == prefix
    ] == [("first_view", 1, True, 20), ("update", 10, True, 20)]


def test_nothing_is_skipped_in_time_or_without_a_deadline():
    waiting = [
        [structs.replace(each, revision=n, arrived=1000) for n, each in enumerate(requests_of("s", 4))]
    ]
    assert (
        skip_stale(waiting, now_ms=1100, deadline_ms=1000) == skip_stale(waiting, 10**9, deadline_ms=0) == 0
    )
    assert skip_stale(waiting, now_ms=1300, deadline_ms=1000) == 2


def test_a_first_view_block_that_was_closed_twice_is_an_update_the_second_time():
    [first] = requests_of("s", 1)
    fuller, after_expiry = structs.replace(first, revision=9), structs.replace(first, revision=99, arrived=5)
    requests = [first, structs.replace(first), fuller, after_expiry]
    FirstViews().demote_repeats(requests)
    assert [each.trigger for each in requests] == ["first_view", "first_view", "update", "first_view"]


def test_a_broken_ranker_gives_the_blend(model_folder):
    model, sessions = Model.load(model_folder), [request.session for request in requests_of("s", 2)]
    assert rank_safely(model, sessions, late=False) == (model.rank(sessions), False)
    blend = model.rank(sessions, blend=True)
    model.ranker = object()
    assert rank_safely(model, sessions, late=False) == (blend, True)


def test_a_session_that_cannot_be_ranked_spoils_no_other(model_folder):
    model, [request] = Model.load(model_folder), requests_of("s", 1)
    broken = Session(
        steps=[("no time", 0, "P0003")], purchases=[(1, 3, "P0005")], first_event=1, first_view=1
    )
    (good, bad), fallback = rank_safely(model, [request.session, broken], late=False)
    assert fallback
    assert good == model.rank([request.session], blend=True)[0]
    assert (bad.products, bad.bought) == ([], [model.product("P0005")])


async def test_a_scorer_refuses_a_half_written_model(settings, model_folder, tmp_path):
    arrays = shutil.copytree(model_folder, tmp_path / "model") / "arrays.npz"
    arrays.write_bytes(arrays.read_bytes()[:5000])
    with pytest.raises(InputError, match=re.escape(str(arrays.parent))):
        await asyncio.wait_for(scorer.run(replace(settings, model=str(arrays.parent))), 120)
