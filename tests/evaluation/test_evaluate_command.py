import asyncio
import json
from collections import defaultdict
from functools import partial

import polars as pl
import pytest
from support import eventually

from recommender.generate import START_MS
from recommender.logs import iter_sessions
from schemas.errors import InputError
from schemas.events import DAY_MS
from streams.clients import open_admin, open_redis


@pytest.fixture
def evaluate(command, later_file, model_folder):
    return partial(command, "evaluate", later_file, "--model", model_folder)


def test_the_figures_can_be_worked_out_again_from_the_lists_file(evaluate, later, tmp_path):
    report = json.loads(evaluate("--json", "--lists", tmp_path / "lists"))
    lists = [json.loads(line) for line in (tmp_path / "lists").read_text().splitlines()]
    group = dict(later.catalog.select("sku", pl.coalesce("group_id", "sku").alias("group")).rows())
    first = {row["session_id"]: row for row in lists if row["trigger"] == "first_view"}
    hits = []
    for events in iter_sessions(later.events):
        if row := first.get(events[0].session_id):
            after = [event for event in events if 0 < event.timestamp - row["timestamp"] <= DAY_MS]
            if bought := {group[event.sku] for event in after if event.type == "purchase"}:
                hits.append(any(group[item["sku"]] in bought for item in row["items"]))
    purchase = report["metrics"]["purchase"]
    assert (purchase["cases"], purchase["hit@20"]) == (len(hits), pytest.approx(sum(hits) / len(hits)))
    assert (report["lists"], report["unknown_target"]) == (len(lists), len(first) - len(hits))

    revisions = defaultdict(list)
    for row in lists:
        assert len({group[item["sku"]] for item in row["items"]}) == 20
        revisions[row["session_id"]].append(row["revision"])
    assert all(numbers == list(range(1, len(numbers) + 1)) for numbers in revisions.values())


def test_the_tables_show_baselines_misses_sources_filters_and_notes(evaluate):
    text = evaluate()
    parts = ["recent, then popular", "blend", "not retrieved", "ranked too low", "Sources", "before"]
    assert [part for part in [*parts, "unknown target", "undated snapshot"] if part not in text] == []
    assert "insufficient (shops have a weekly cycle" in evaluate("--until", "2024-02-23")


def test_kafka_gives_the_same_file_and_leaves_a_live_shop_and_its_servers_alone(evaluate, settings, tmp_path):
    config = tmp_path / "shop.toml"
    config.write_text(
        f'kafka = "{settings.kafka}"\nredis = "{settings.redis}"\nprefix = "{settings.prefix}"\n'
        'input_topics = ["the-live-clicks"]\nmax_per_brand = 6\nblock = ["P0001"]\n'
    )
    evaluate("--config", config, "--lists", tmp_path / "offline")
    text = evaluate("--config", config, "--lists", tmp_path / "kafka", "--via", "kafka")
    assert "came through Kafka" in text
    assert (tmp_path / "kafka").read_bytes() == (tmp_path / "offline").read_bytes() != b""

    async def left_behind():
        async with open_admin(settings) as admin, open_redis(settings) as redis:
            topics = [name for name in await admin.list_topics() if name.startswith(settings.prefix)]
            return topics + await redis.keys(f"{settings.prefix}*")

    eventually(lambda: not asyncio.run(left_behind()))


def test_one_export_is_refused_whole_and_cut_by_time(command, later, later_file, tmp_path):
    later.catalog.write_parquet(catalog := tmp_path / "catalog.parquet")
    command("train", later_file, "--catalog", catalog, "--until", "2024-02-23", "--out", tmp_path / "model")
    evaluate = partial(command, "evaluate", later_file, "--model", tmp_path / "model")
    trained = later.between(None, START_MS + 53 * DAY_MS).events
    (kept := tmp_path / "lists").write_text("earlier results")
    with pytest.raises(InputError, match=f"trained on {trained['session_id'].n_unique()} of") as refusal:
        evaluate("--lists", kept)
    assert kept.read_text() == "earlier results"
    assert "Purchase" in evaluate("--from", str(refusal.value).split("--from ")[1].split(",")[0])

    report = json.loads(evaluate("--from", "2024-02-23", "--ablation", later_file, "--json"))
    assert report["events"] == later.events.height - trained.height
    assert report["baselines"]["without metadata"]["next"]["hit@10"] < report["metrics"]["next"]["hit@10"]


def test_a_catalog_that_is_given_takes_effect(evaluate, tmp_path):
    (tmp_path / "catalog.csv").write_text("sku,available\nP0001,false\n")
    evaluate("--lists", tmp_path / "before")
    evaluate("--lists", tmp_path / "after", "--catalog", tmp_path / "catalog.csv")
    assert '{"sku":"P0001"' in (tmp_path / "before").read_text()
    assert '{"sku":"P0001"' not in (tmp_path / "after").read_text()


def test_refresh_is_compared_with_the_frozen_model(evaluate):
    frozen, fresh = (json.loads(evaluate("--json", *more)) for more in ((), ("--refresh", "2d")))
    assert fresh["baselines"]["frozen"] == frozen["metrics"] != fresh["metrics"]


def test_wrong_flags_get_a_plain_message(evaluate, later_file, tmp_path):
    for flags, message in (
        (("--lists", later_file), "not overwritten"),
        (("--report", tmp_path / "absent" / "report.html"), "Cannot write"),
        (("--refresh", "soon"), "30s, 5m"),
        (("--refresh", "1h", "--via", "kafka"), "frozen"),
        (("--ablation", later_file), "needs the log that the model was trained on"),
    ):
        with pytest.raises(InputError, match=message):
            evaluate(*flags)


def test_a_log_that_asks_nothing_says_so(command, model_folder, tmp_path):
    (log := tmp_path / "log.csv").write_text(
        f"session_id,timestamp,type,sku\nx,{START_MS + 60 * DAY_MS},view,P0001\n"
    )
    text = command("evaluate", log, "--model", model_folder, "--report", tmp_path / "report.html")
    assert "Nothing can be measured" in text
    assert "Nothing can be measured" in (tmp_path / "report.html").read_text()
