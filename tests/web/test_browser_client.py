"""The client alone, on an empty page of the demo shop's origin."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from running_demo import now_ms
from support import eventually

MINUTE = 60_000
START = """async ([gateway, filter]) => {
    const { createClient } = await import(`${gateway}/v1/client.js`);
    window.lists = [];
    window.state = "off";
    const onList = (list) => lists.push(list);
    window.client = createClient({ filter, onList, onStatus: (status) => (state = status) });
}"""


class Tab:
    def __init__(self, context, demo, html="", filter=None):
        self.page, self.gateway = context.new_page(), demo.gateway
        self.requests, self.frames = [], []
        self.page.on("request", lambda request: self.requests.append(request))
        self.page.on("websocket", self._watch)
        # This address has the shop's origin, and none of the storefront's scripts.
        self.page.goto(f"{demo.storefront}/api/shop?secret=1")
        self.page.set_content(html)
        self.start(filter)

    def _watch(self, socket):
        self.requests.append(socket)
        socket.on("framesent", lambda frame: self.frames.append(json.loads(frame)))

    def start(self, filter=None):
        self.page.evaluate(START, [self.gateway, filter])

    def run(self, script, argument=None):
        return self.page.evaluate(script, argument)

    def until(self, script):
        return eventually(lambda: self.run(script))

    def view(self, sku):
        """Track a view, and return the list that follows from it."""
        self.run("sku => { client.track('view', { sku }) }", sku)
        return self.list_with(sku)

    def list_with(self, sku):
        seen = f"item.sku === '{sku}' && item.reason.cause === 'seen'"
        return self.until(f"lists.findLast((list) => list?.items.some((item) => {seen}))")

    @property
    def stored(self):
        return self.run("Object.keys(localStorage)")

    def wait_for_acks(self):
        eventually(lambda: not any("event" in key for key in self.stored))


@pytest.fixture
def open_tab(context, demo):
    def open_tab(consent=True, **options):
        tab = Tab(context, demo, **options)
        if consent:
            tab.run("client.consent(true)")
        return tab

    return open_tab


def test_the_snippet_in_the_docs_shows_a_list(open_tab, demo):
    page = (Path(__file__).parents[2] / "docs/browser.md").read_text()
    snippet = re.search(r"```html\n(.*?)```", page, re.DOTALL)[1]
    assert len(snippet.splitlines()) <= 10
    tab = open_tab(consent=False, html=snippet.replace("https://recommend.shop.example", demo.gateway))
    tab.until("Boolean(allow.onclick)")
    tab.page.click("#allow")
    expect(tab.page.locator("#picks li")).to_have_count(20)
    expect(tab.page.locator("#picks")).to_contain_text("P0007: You looked at this")


def test_nothing_is_stored_or_sent_before_consent(open_tab, demo, context):
    context.clock.install()
    tab = open_tab(consent=False)
    grant = demo.call("/v1/sessions", {})
    tab.run("grant => { client.adopt(grant); client.track('view', { sku: 'P0001' }) }", grant)
    context.clock.run_for(5000)
    assert [r.url for r in tab.requests if demo.gateway[4:] in r.url] == [f"{demo.gateway}/v1/client.js"]
    assert (tab.stored, tab.run("sessionStorage.length"), context.cookies()) == ([], 0, [])
    tab.run("client.consent(true)")
    assert tab.view("P0003")["session_id"] == grant["session_id"]
    assert demo.steps(grant["session_id"]) == [("view", "P0003")]


def test_tabs_share_a_session_and_withdrawal_stops_them_all(open_tab):
    first, second = open_tab(consent=False), open_tab(consent=False)
    for tab in (first, second):
        tab.run("client.consent(true)")
    assert first.view("P0001") == second.list_with("P0001")
    assert second.view("P0003") == first.list_with("P0003")
    first.run("client.consent(false)")
    for tab in (first, second):
        tab.until("state === 'off' && lists.at(-1) === null")
        tab.run("client.track('view', { sku: 'P0004' })")
        assert tab.stored == []
        assert "P0004" not in json.dumps(tab.frames)
    eventually(lambda: second.run("1") and second.requests[-1].is_closed())


def test_a_session_survives_a_login_and_ends_at_logout_in_every_tab(open_tab, demo):
    first, second = open_tab(), open_tab()
    session_id = first.view("P0001")["session_id"]
    grant = demo.call("/v1/sessions", {"session_id": session_id, "user_id": "login-test"})
    first.run("grant => client.adopt(grant)", grant)
    eventually(lambda: second.run("1") and grant["token"] in json.dumps(second.frames))
    assert second.view("P0003")["session_id"] == session_id
    first.run("client.logout()")
    second.until("client.session === null && lists.at(-1) === null")
    after = second.view("P0004")["session_id"]
    assert after != session_id
    assert demo.steps(after) == [("view", "P0004")]


def test_logout_holds_on_a_page_that_has_not_heard_of_consent_yet(open_tab):
    tab = open_tab()
    session_id = tab.view("P0001")["session_id"]
    tab.page.reload()
    tab.start()
    tab.run("client.logout(); client.consent(true)")
    assert tab.view("P0003")["session_id"] != session_id


def test_tokens_are_renewed_until_thirty_idle_minutes_end_the_session(open_tab, demo, context):
    context.clock.install()
    tab = open_tab()
    session_id = tab.view("P0001")["session_id"]
    tab.wait_for_acks()
    issued = tab.run("client.session.token")
    # Tokens of the same second are equal.
    eventually(lambda: demo.call("/v1/sessions", {}, issued)["token"] != issued)
    for _ in range(3):
        tab.run("client.consent(true)")
        context.clock.fast_forward(21 * MINUTE)
    renewed = tab.until(f"client.session.token !== '{issued}' && client.session")
    assert renewed["session_id"] == session_id
    eventually(lambda: tab.run("1") and renewed["token"] in json.dumps(tab.frames))
    context.clock.fast_forward(10 * MINUTE)
    tab.until("state === 'off' && lists.at(-1) === null")
    # This browser's clock is now over an hour ahead.
    before = now_ms()
    after = tab.view("P0003")
    assert after["session_id"] != session_id
    assert before - 2 * MINUTE < after["timestamp"] <= now_ms() + 10


def test_a_token_that_the_gateway_refuses_gives_way_to_a_new_session(open_tab):
    tab = open_tab(consent=False)
    tab.run("client.adopt({ session_id: 'gone', token: 'stale', expires_in: 7200 }); client.consent(true)")
    assert tab.view("P0001")["session_id"] != "gone"


def test_events_outlive_a_gateway_restart_and_a_page_load(open_tab, demo):
    tab = open_tab()
    session_id = tab.view("P0001")["session_id"]
    tab.wait_for_acks()
    gateway = demo.worker("gateway")
    gateway.suspend()
    try:
        tab.run("client.track('view', { sku: 'P0003' })")
        eventually(lambda: tab.run("1") and "P0003" in json.dumps(tab.frames))
        tab.run("client.track('cart', { sku: 'P0003' })")
    finally:
        gateway.kill()
    tab.until("state === 'connecting'")
    tab.view("P0004")
    revisions = tab.run("lists.map((list) => list.revision)")
    assert revisions == sorted(revisions)

    tab.run("WebSocket.prototype.send = () => {}; client.track('view', { sku: 'P0005' })")
    tab.page.reload()
    tab.start()
    tab.run("client.consent(true)")
    tab.list_with("P0005")
    tab.wait_for_acks()
    views = [("view", sku) for sku in ("P0001", "P0003", "P0004", "P0005")]
    assert demo.steps(session_id) == [*views[:2], ("cart", "P0003"), *views[2:]]


def test_urls_lose_their_query_and_refused_events_hold_up_no_others(open_tab, demo):
    tab = open_tab()
    tab.run("""client.track('page'); client.track('page', { url: 'https://shop.example/a?secret=2#secret' });
        client.track('purchase', { sku: 'P0003' }); client.track('dance');
        client.track('search', { query: 'x'.repeat(300000) })""")
    session_id = tab.view("P0001")["session_id"]
    tab.wait_for_acks()
    assert demo.steps(session_id) == [
        ("page", "/api/shop"),
        ("page", "https://shop.example/a"),
        ("view", "P0001"),
    ]
    assert "secret" not in json.dumps(tab.frames)


def test_a_new_filter_brings_the_list_again(open_tab):
    tab = open_tab(filter={"limit": 5})
    assert len(tab.view("P0001")["items"]) == 5
    tab.run("client.setFilter({ limit: 3, unseen: true })")
    items = tab.until("lists.at(-1).items.length === 3 && lists.at(-1).items")
    assert "P0001" not in [item["sku"] for item in items]


@pytest.mark.parametrize(
    "obstacle",
    [
        "Object.defineProperty(window, 'localStorage', { get() { throw new Error('forbidden') } }); 0",
        "for (let n = 1 << 23; n; n >>= 1) try { localStorage[n] = 'x'.repeat(n) } catch {}",
    ],
    ids=["forbidden", "full"],
)
def test_it_works_without_storage(open_tab, obstacle):
    tab = open_tab(consent=False)
    tab.run(obstacle)
    tab.run("client.consent(true)")
    assert tab.view("P0001")["trigger"] == "first_view"
