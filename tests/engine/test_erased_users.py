import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from uuid import uuid4

from support import eventually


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
