import pytest
from playwright.sync_api import sync_playwright
from support import program

from recommender.catalog import Catalog
from recommender.evaluation.page import page
from recommender.evaluation.run import evaluate
from recommender.folder import read_products
from recommender.model import Model

NAME = "<img src=x.png onerror=alert(1)> & co"


def test_the_page_draws_the_figures_by_itself_at_any_width(later, model_folder, tmp_path):
    model = Model.load(model_folder)
    model.name = NAME
    report = evaluate(later, model, Catalog(read_products(model_folder)))
    (path := tmp_path / "report.html").write_text(page(report), "utf-8")
    hit = report.metrics["next"]["hit@10"]

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])
        tab, fetched = browser.new_page(offline=True), []
        tab.on("request", lambda request: fetched.append(request.url))
        tab.goto(path.as_uri())
        assert fetched == [path.as_uri()]
        assert tab.inner_text("h1") == f"Evaluation of {NAME}"
        section = tab.locator("section", has=tab.get_by_role("heading", name="Next", exact=True))
        assert section.locator("td").all_inner_texts()[:2] == ["model", f"{hit:.3f}"]
        assert section.locator("polyline").count() == 1 + len(report.baselines)
        assert section.locator(".bounds").count() == 1
        for width in (1200, 360):
            tab.set_viewport_size({"width": width, "height": 800})
            bar, track = (section.locator(name).first.bounding_box() for name in (".stressed", ".track"))
            assert bar["width"] / track["width"] == pytest.approx(hit, abs=0.01)
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
