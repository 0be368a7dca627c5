"""A shopper's way through the demo's storefront, and an operator's through the console."""

import json
import re

import msgspec
import pytest
from playwright.sync_api import expect
from support import eventually

from schemas.experiments import ArmResult, Claim, ExperimentReport, Rejection

MARKUP = '<img src=x onerror="window.ran=1"><b>bold</b>'


def session_of(page):
    return eventually(lambda: page.evaluate("JSON.parse(localStorage['firstview:session'] ?? 'null')"))["id"]


def search(page, query):
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name).click()


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def explain(page, demo, session_id):
    page.goto(f"{demo.gateway}/console#key={demo.key}")
    page.get_by_label("Session id").fill(session_id)
    press(page, "Explain")


@pytest.mark.parametrize("width", [1280, 360])
def test_browse_search_sign_in_and_buy(page, demo, width):
    page.set_viewport_size({"width": width, "height": 800})
    answers = []
    page.on("response", lambda response: answers.append(response))
    page.goto(demo.storefront)
    press(page, "Allow")
    page.get_by_role("navigation").get_by_text("Camping").click()
    page.locator("main").get_by_text("Trail Tent").click()
    expect(page.locator("#picks li")).to_have_count(6)
    expect(page.locator("#picks")).to_contain_text(re.compile("(after|with|to|as) Trail Tent"))
    expect(page.locator("#status")).to_have_text(re.compile(r"Updated in \d+ ms"))
    assert fits_the_screen(page)
    session_id = session_of(page)

    search(page, "summit boots")
    page.locator("main").get_by_text("Summit Hiking Boots").click()
    page.get_by_label("M", exact=True).check()
    press(page, "Add to cart")
    expect(page.locator("#picks")).to_contain_text(re.compile("Hiking Boots|Wool Socks"))
    press(page, "Sign in")
    expect(page.locator("#toast")).to_contain_text("Signed in")
    page.get_by_role("link", name="Cart", exact=False).first.click()
    assert fits_the_screen(page)
    press(page, "Buy now")
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()

    steps = demo.wait_for(session_id, ("purchase", "P0022-M"))
    assert {("page", "/c/outdoor/camping"), ("search", "summit boots"), ("cart", "P0022-M")} <= set(steps)
    assert all(answer.url.startswith((demo.storefront, demo.gateway)) for answer in answers)
    assert not any(
        demo.key in answer.text() for answer in answers if "/api/" in answer.url or ".js" in answer.url
    )


def test_a_shopper_who_declines_is_never_tracked(page, demo):
    calls = []
    page.on("request", lambda request: calls.append(request.url))
    page.on("websocket", lambda socket: calls.append(socket.url))
    page.goto(f"{demo.storefront}/p/P0004")
    press(page, "No, thanks")
    press(page, "Add to cart")
    page.locator("#cart").click()
    press(page, "Buy now")
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    assert not [url for url in calls if re.search("/v1/(ws|sessions|events)|/api/session", url)]
    assert page.evaluate("Object.keys(localStorage)") == ["shop:consent"]


def test_a_regular_is_welcomed_in_both_tabs_until_consent_is_withdrawn(page, context, demo):
    page.goto(demo.storefront)
    press(page, "Allow")
    expect(page.locator("#status")).to_have_text("Live")
    press(page, "Sign in")
    other = context.new_page()
    other.goto(demo.storefront)
    for tab in (page, other):
        expect(tab.locator("#rail-title")).to_have_text("Buy again")
        expect(tab.locator("#picks")).to_contain_text("You have bought this before")
    other.locator("#picks a").first.click()
    expect(page.locator("#rail-title")).to_have_text("Picked for you")
    signed_in = session_of(page)

    press(other, "Sign out")
    expect(page.locator("#picks li")).to_have_count(0)
    page.locator(".card").first.click()
    expect(other.locator("#picks li")).to_have_count(6)
    assert session_of(page) != signed_in

    press(page, "Privacy choices")
    press(page, "No, thanks")
    expect(other.locator("#status")).to_have_text("Off")
    expect(other.locator("#picks li")).to_have_count(0)


def test_markup_in_titles_and_queries_stays_text(page, demo):
    demo.call("/v1/products", {"sku": "P0199", "title": MARKUP})

    def with_markup(route):
        shop = route.fetch().json()
        for product in shop["products"]:
            product["title"] += MARKUP
        route.fulfill(json=shop)

    page.route("**/api/shop", with_markup)
    page.goto(f"{demo.storefront}/p/P0199")
    press(page, "Allow")
    expect(page.locator("h1")).to_contain_text(MARKUP)
    expect(page.locator("#picks strong").first).to_contain_text(MARKUP)
    session_id = session_of(page)
    eventually(lambda: "onerror" in json.dumps(demo.call(f"/v1/sessions/{session_id}/recommendations")))
    page.reload()
    expect(page.locator("#picks small", has_text=MARKUP).first).to_be_visible()
    search(page, MARKUP)
    expect(page.locator("h1")).to_have_text(f"Results for “{MARKUP}”")
    expect(page.locator("img, b")).to_have_count(0)

    demo.wait_for(session_id, ("search", MARKUP))
    explain(page, demo, session_id)
    expect(page.locator(".steps li").first).to_contain_text(f"“{MARKUP}”")
    expect(page.locator(".candidates")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_the_console_draws_a_significant_lift(page, demo):
    arms = [ArmResult(name, 0.5, 9000, 450, 0.05, 0.2, 80.0) for name in ("control", MARKUP)]
    claim = Claim(MARKUP, "conversion", True, "It clears every gate.", 0.2, 0.05, 0.4)
    report = ExperimentReport("spring", 0.95, arms, [claim], [Rejection("orders", 7, "No price")], ["Uneven"])
    page.route("**/v1/experiment", lambda route: route.fulfill(json=msgspec.to_builtins(report)))
    page.goto(f"{demo.gateway}/console#key={demo.key}")
    for text in (MARKUP, "+20%", "+5% to +40%", "significant", "No price", "Uneven"):
        expect(page.locator("#experiment")).to_contain_text(text)


def test_the_backend_refuses_bad_orders(page, demo):
    orders = {400: {"lines": {"nothing": 1}}, 401: {"lines": {"P0001": 1}, "token": "stale"}}
    for status, order in orders.items():
        assert page.request.post(f"{demo.storefront}/api/orders", data=order).status == status


def test_the_console_needs_the_key(page, demo):
    page.goto(f"{demo.gateway}/console")
    page.get_by_label("API key").fill("wrong")
    press(page, "Open the console")
    expect(page.get_by_role("alert")).to_have_text("That is not this gateway's key.")
    expect(page.locator("#console")).to_be_hidden()
    page.get_by_label("API key").fill(demo.key)
    press(page, "Open the console")
    expect(page.locator("#health")).to_have_text("Ready")
    with page.expect_navigation():
        press(page, "Lock")
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_the_console_shows_traffic_a_session_and_the_experiment(page, demo):
    eventually(lambda: demo.call("/v1/experiment"))
    explain(page, demo, "no/such session")
    expect(page.locator("#session")).to_contain_text("no list", ignore_case=True)
    assert demo.key not in page.url
    for title in ("Traffic", "Event to push", "Lag", "Fallback share"):
        expect(page.get_by_role("img", name=title).locator(".line").first).to_be_attached()
    expect(page.locator("#models code")).to_contain_text(demo.call("/v1/stats")["model"].split("+")[0])

    page.locator("#recent button").first.click()
    expect(page.locator(".items li")).to_have_count(20)
    expect(page.locator(".funnel li").last).to_have_text("shown20")
    expect(page.locator(".candidates tbody .tag").first).to_be_visible()
    for text in ("Experiment: variety", "control", "varied", "conversion", "95% interval"):
        expect(page.locator("#experiment")).to_contain_text(text)
    page.set_viewport_size({"width": 360, "height": 800})
    assert fits_the_screen(page)
