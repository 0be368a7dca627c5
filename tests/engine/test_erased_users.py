import json
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from uuid import uuid4

from engine_support import state, visit
from msgspec import structs
from support import eventually

from recommender.logs import events_frame
from recommender.model import Model
from schemas.settings import Settings
from streams.clients import now_ms
from streams.erasures import Erasure
from workers.scorer.models import Models


def test_an_erased_users_training_history_is_no_longer_used(stack, shop):
    user = shop.events["user_id"].drop_nulls()[0]

    def call(method, path, body=None):
        headers = {"Authorization": f"Bearer {stack.settings.api_key}", "Content-Type": "application/json"}
        data = body and json.dumps(body).encode()
        try:
            with urlopen(Request(stack.url + path, data, headers, method=method)) as response:
                return json.loads(response.read() or "null")
        except HTTPError as error:
            assert error.code in (404, 503)
            return None

    def is_remembered():
        session = uuid4().hex
        call("POST", "/v1/events", [{"session_id": session, "type": "view", "sku": "other", "user_id": user}])
        explained = eventually(lambda: call("GET", f"/v1/sessions/{session}/explanation"))
        return any("user_views" in candidate["sources"] for candidate in explained["candidates"])

    assert is_remembered()
    call("DELETE", f"/v1/users/{user}")
    eventually(lambda: not is_remembered())


async def test_a_delta_from_before_an_erasure_does_not_bring_the_user_back():
    def by(user, *steps):
        return [structs.replace(event, user_id=user) for event in visit(*steps, session=user)]

    def is_remembered(user):
        return any(
            "user_views" in each.sources for each in models.explain("s", state(by(user, "C"))).candidates
        )

    erasures = SimpleNamespace(log=[Erasure("user", "erased", now_ms())])
    models = Models(SimpleNamespace(settings=Settings(), heartbeat=SimpleNamespace(), erasures=erasures))
    assert not is_remembered("erased")
    await models._refresh(Model().summarise(events_frame(by("erased", "A") + by("kept", "B"))).to_bytes())
    assert (is_remembered("erased"), is_remembered("kept")) == (False, True)
