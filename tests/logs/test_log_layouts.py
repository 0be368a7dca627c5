"""Other systems' layouts, with made-up rows."""

import json

import polars as pl
import pytest

from recommender.logs import Dialect, iter_events, iter_products, iter_sessions, read_log
from schemas.errors import InputError
from schemas.events import Event
from schemas.layouts import Aliases
from schemas.products import Product

T = 1_572_566_400_000  # 2019-11-01 00:00 UTC
MINUTE = 60_000


@pytest.fixture
def read(tmp_path):
    def read(files, columns=(), actions=()):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return read_log([tmp_path], dialect=Dialect(Aliases(columns, actions)))

    return read


def steps(log):
    return [(event.timestamp - T, event.type, event.sku) for event in iter_events(log.events)]


def test_a_group_id_that_is_a_sku_of_another_group_is_refused(read):
    assert read({"catalog.csv": "sku,group_id\n1,1\n2,1\n3,\n4,3\n"}).catalog.height == 4
    with pytest.raises(InputError, match="'2' is both a group_id and a SKU of another group"):
        read({"catalog.csv": "sku,group_id\n1,1\n2,1\n3,2\n4,2\n"})


def test_coveo(read):
    log = read(
        {
            "browsing.csv": f"""\
session_id_hash,event_type,product_action,product_sku_hash,server_timestamp_epoch_ms,hashed_url
s,event_product,purchase,a,{T + 4},u3
s,event_product,remove,b,{T + 3},u2
s,event_product,add,a,{T + 2},u1
s,pageview,,,{T + 1},u1
s,event_product,detail,a,{T + 1},u1
s,pageview,detail,a,{T + 1},u1
""",
            "search.csv": f"""\
session_id_hash,query_vector,clicked_skus_hash,product_skus_hash,server_timestamp_epoch_ms
s,"[0.5, -2.5e-1]",['a'],"['a', 'b']",{T}
s,,,,{T + 5}
""",
            "content.csv": """\
product_sku_hash,description_vector,category_hash,image_vector,price_bucket
b,,,,
a,"[1.0, 0.5]",c1/c2,"[2.0]",7.0
""",
        }
    )
    assert list(iter_events(log.events)) == [
        Event("s", T, "search", query_vector=(0.5, -0.25)),
        Event("s", T + 1, "view", "a", url="u1"),
        Event("s", T + 1, "page", url="u1"),
        Event("s", T + 2, "cart", "a", url="u1"),
        Event("s", T + 3, "remove", "b", url="u2"),
        Event("s", T + 4, "purchase", "a", url="u3"),
        Event("s", T + 5, "search"),
    ]
    assert list(iter_products(log.catalog)) == [
        Product("a", category="c1/c2", price=7, description_vector=(1, 0.5), image_vector=(2,)),
        Product("b"),
    ]
    assert (log.tally.read, log.tally.merged) == (8, 1)


def test_rees46_fills_the_gaps_of_the_catalog_with_the_latest_facts(read):
    log = read(
        {
            "2019-Nov.csv": """\
event_time,event_type,product_id,category_id,category_code,brand,price,user_id,user_session
2019-11-01 00:00:02 UTC,remove_from_cart,1,9,,,8.5,5,s
2019-11-01 00:00:00 UTC,view,1,9,home.lamp,acme,9.99,5,s
2019-11-01 00:00:03 UTC,cart,2,9,,,3,5,
""",
            "catalog.csv": "sku,brand\n1,Acme Ltd\n",
        }
    )
    assert steps(log) == [(0, "view", "1"), (2000, "remove", "1"), (3000, "cart", "2")]
    assert log.events["session_id"].to_list() == ["s", "s", f"5@{T + 3000}"]
    assert list(iter_products(log.catalog)) == [
        Product("1", category="home/lamp", brand="Acme Ltd", price=8.5),
        Product("2", price=3),
    ]


def test_a_fact_that_only_purchases_state_stays_out_of_the_catalog(read):
    log = read({"log.csv": f"session_id,timestamp,type,sku,price\ns,{T},view,A,\ns,{T + 1},purchase,A,5"})
    assert log.catalog.is_empty()


def test_retailrocket_is_cut_at_thirty_idle_minutes(read):
    rows = [(0, 1, "view"), (29, 1, "addtocart"), (58, 1, "transaction"), (88, 1, "view"), (1, 2, "view")]
    lines = [f"{T + minute * MINUTE},{user},{action},9," for minute, user, action in reversed(rows)]
    log = read({"events.csv": "\n".join(["timestamp,visitorid,event,itemid,transactionid", *lines])})
    assert [(each[0].user_id, [event.type for event in each]) for each in iter_sessions(log.events)] == [
        ("1", ["view", "cart", "purchase"]),
        ("2", ["view"]),
        ("1", ["view"]),
    ]


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_otto(tmp_path, form):
    events = [{"aid": n, "ts": T + n, "type": name} for n, name in enumerate(["clicks", "carts", "orders"])]
    frame = pl.DataFrame([{"session": 0, "events": events}])
    (frame.write_ndjson if form == "jsonl" else frame.write_parquet)(tmp_path / f"train.{form}")
    log = read_log([tmp_path])
    assert steps(log) == [(0, "view", "0"), (1, "cart", "1"), (2, "purchase", "2")]
    assert set(log.events["session_id"]) == {"0"}


def test_ga4(read):
    names = ["page_view", "search", "view_item", "add_to_cart", "remove_from_cart", "purchase", "scroll"]
    records = [
        {"event_timestamp": str((T + n) * 1000), "event_name": name, "user_pseudo_id": "1.5"}
        | {"items": [{"item_id": "A", "item_name": "Mug"}] if 2 <= n <= 5 else []}
        for n, name in enumerate(names)
    ]
    log = read({"events.jsonl": "\n".join(map(json.dumps, records))})
    assert [kind for _, kind, _ in steps(log)] == ["page", "search", "view", "cart", "remove", "purchase"]
    assert list(iter_products(log.catalog)) == [Product("A", title="Mug")]
    assert "line 7: 'scroll'" in "".join(log.tally.lines("event"))


def test_a_google_product_feed(read):
    header = "id\ttitle\tproduct_type\tprice\tavailability\titem_group_id\n"
    log = read({"feed.tsv": header + "A\tMug\tHome > Cups\t9.50 USD\tout of stock\tG"})
    assert list(iter_products(log.catalog)) == [
        Product("A", "G", "Mug", "Home/Cups", price=9.5, available=False)
    ]


def test_flags_map_any_other_layout(read):
    log = read(
        {
            "clicks.jsonl": json.dumps({"visit": "v", "at": T, "what": "PDP", "item": {"code": "A"}}),
            "orders.csv": f"visit,at,Article No\nv,{T + 1},A",
        },
        ["session_id=visit", "timestamp=at", "type=what", "sku=item.code", "sku=article no"],
        ["view=pdp", "purchase="],
    )
    assert steps(log) == [(0, "view", "A"), (1, "purchase", "A")]


@pytest.mark.parametrize(
    ("mapping", "message"), [("item=sku", "OURS=THEIRS"), ("user_id=custmer", "No file has the column")]
)
def test_a_mistyped_mapping_is_refused(read, mapping, message):
    with pytest.raises(InputError, match=message):
        read({"log.csv": f"session_id,timestamp,type,sku,customer\ns,{T},view,A,u"}, [mapping])
