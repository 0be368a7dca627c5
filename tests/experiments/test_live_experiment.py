import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from support import eventually, run_cli

from firstview.stack import running
from schemas.settings import load_settings

CONFIG = """
experiment = "pins"
refresh_seconds = 0.2
[arms.control]
[arms."[b]pinned"]
rules = { pin = ["P0250"] }
"""


def test_arms_are_served_archived_and_reported(settings, model_folder, tmp_path):
    (config := tmp_path / "firstview.toml").write_text(CONFIG)
    own = {name: getattr(settings, name) for name in ("kafka", "redis", "prefix", "port", "api_key")}
    settings = load_settings(config, **own, model=str(model_folder), data=str(tmp_path))
    ids = [f"visit-{number}" for number in range(30)]
    pinned = [name for name in ids if settings.arm_of(name) == "pins/[b]pinned"]

    with running(settings) as stack:

        def call(path, body=None):
            headers = {"Authorization": f"Bearer {settings.api_key}", "Content-Type": "application/json"}
            try:
                with urlopen(
                    Request(stack.url + path, body and json.dumps(body).encode(), headers)
                ) as answer:
                    return json.load(answer)
            except HTTPError as error:
                assert error.code == 404

        def events(names, time, kind, sku, **more):
            return [
                {"session_id": name, "timestamp": time, "type": kind, "sku": sku, **more} for name in names
            ]

        def finished():
            report = call("/v1/experiment")
            return report and [(arm["sessions"], arm["orders"]) for arm in report["arms"]] == sizes and report

        call("/v1/events", events(ids, 1000, "view", "P0001"))
        for name in ids:
            served = eventually(lambda name=name: call(f"/v1/sessions/{name}/recommendations"))
            assert served["arm"] == settings.arm_of(name)
            assert (served["items"][0]["sku"] == "P0250") == (name in pinned)
        call("/v1/events", events(pinned, 2000, "view", "P0250"))
        call("/v1/events", events(pinned, 3000, "purchase", "P0250", price=12.5, quantity=2))
        sizes = [(len(ids) - len(pinned), 0), (len(pinned), len(pinned))]
        report = eventually(finished)

    assert [(arm["clicks"], arm["order_value"]) for arm in report["arms"]] == [(0, None), (1, 25)]
    command = "experiment", "--config", config, "--data", tmp_path, "--prefix", settings.prefix
    assert json.loads(run_cli(*command, "--json").stdout) == report
    text = run_cli(*command).stdout
    assert all(part in text for part in ("[b]pinned", "25.00", "Too few sessions", "Left out"))


def test_the_command_needs_an_experiment(tmp_path):
    assert "no `experiment` and `arms`" in run_cli("experiment", cwd=tmp_path).stderr
