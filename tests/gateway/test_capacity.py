import asyncio
from collections import Counter
from dataclasses import replace

import pytest
from rankings import ranked, skus
from redis import Redis as RedisClient
from support import eventually

from firstview.servers import Redis, free_port
from recommender.catalog import Catalog
from recommender.rules import present
from schemas.explanations import Explanation
from schemas.products import Product
from schemas.sessions import Session
from streams.capacity import Supply
from streams.clients import open_redis
from streams.explanations import answer, ask
from streams.loops import run_loops


@pytest.fixture
async def offer(settings):
    """Allocates a batch as a scorer of its own would, and returns what each list shows."""
    async with open_redis(settings) as redis:

        async def offer(catalog, *lists, users=None, **rules):
            chosen = replace(settings, **{"list_length": 1} | rules)
            await Supply(redis, chosen).allocate(lists, users or [None] * len(lists), catalog)
            return ["".join(skus(present(each, catalog, chosen).items)) for each in lists]

        yield offer


def slots(**capacities):
    return Catalog(Product(sku, capacity=capacity) for sku, capacity in capacities.items())


async def test_a_batch_is_served_greedily_by_score_and_losers_get_their_next_best(offer):
    lists = [
        ranked("low", "BC", scores=[5, 1]),
        ranked("middle", "AB", scores=[8, 7]),
        ranked("high", "AB", scores=[9, 2]),
    ]
    assert await offer(slots(A=1, B=1, C=None), *lists) == ["C", "B", "A"]


async def test_scorers_together_never_offer_more_than_the_capacity(offer):
    catalog = slots(A=3, B=5, C=None)
    shown = await asyncio.gather(*(offer(catalog, ranked(f"s{n}", "ABC")) for n in range(30)))
    assert Counter(sku for (sku,) in shown) == {"A": 3, "B": 5, "C": 22}


async def test_redelivery_neither_takes_nor_frees_anything(offer):
    catalog = slots(A=1, B=1, C=None)
    assert await offer(catalog, ranked("s", "AB", revision=2**52 + 1)) == ["A"]
    assert await offer(catalog, ranked("s", "AB", revision=2**52 + 1)) == ["A"]
    await offer(catalog, ranked("s", "B", revision=2**52))
    assert await offer(catalog, ranked("other", "ABC")) == ["B"]


async def test_a_new_list_keeps_what_it_still_shows_and_frees_the_rest(offer):
    catalog = slots(A=1, C=None)
    await offer(catalog, ranked("s", "AC", 1))
    assert await offer(catalog, ranked("s", "AC", 2), ranked("s", "AC", 3)) == ["A", "A"]
    assert await offer(catalog, ranked("other", "AC", 1)) == ["C"]
    await offer(catalog, ranked("s", "CA", 4))
    assert await offer(catalog, ranked("other", "AC", 2)) == ["A"]


async def test_an_expired_reservation_leaves_the_stored_list_and_goes_to_the_next(offer, settings):
    catalog, first = slots(A=1, C=None), ranked("s", "AC")
    await offer(catalog, first, hold_seconds=0.05)
    assert first.held == {"A": 1}
    await asyncio.sleep(0.1)
    assert skus(present(first, catalog, settings).items) == ["C"]
    assert await offer(catalog, ranked("other", "AC")) == ["A"]


async def test_lowering_a_capacity_takes_effect_in_stored_lists(offer, settings):
    catalog, lists = slots(A=3), [ranked(f"s{n}", "A") for n in range(3)]
    assert await offer(catalog, *lists) == ["A"] * 3
    catalog.upsert([Product("A", capacity=1)])
    assert sum(len(present(each, catalog, settings).items) for each in lists) == 1


async def test_a_product_that_a_cap_keeps_out_is_not_reserved(offer):
    catalog = Catalog(Product(sku, brand=brand, capacity=1) for sku, brand in zip("ABC", "xxy", strict=True))
    rules = {"list_length": 2, "max_per_brand": 1}
    assert await offer(catalog, ranked("s", "ABC"), **rules) == ["AC"]
    assert await offer(catalog, ranked("other", "ABC"), **rules) == ["B"]


async def test_every_slot_is_found_however_deep_it_lies(offer):
    catalog = Catalog(Product(f"e{n}", capacity=1) for n in range(30))
    shown = await offer(catalog, *(ranked(f"s{n}", []) for n in range(32)))
    assert sorted(filter(None, shown)) == sorted(catalog.entries)


async def test_no_one_is_matched_to_themselves(offer):
    assert await offer(slots(A=5, B=5), ranked("s", "AB"), users=["A"]) == ["B"]
    assert await offer(slots(A=None, B=5), ranked("t", "AB"), users=["A"]) == ["A"]


async def test_a_hold_of_zero_turns_reservations_off(offer):
    assert await offer(slots(A=1), ranked("s", "A"), ranked("t", "A"), hold_seconds=0) == ["A", "A"]


async def test_fairness_shares_out_products_that_score_alike(offer):
    lists = [ranked(f"s{n}", "ABC", scores=[1.0, 0.999, 0.0]) for n in range(20)]
    assert set(await offer(Catalog(), *lists, fairness=0.03)) == {"A", "B"}


@pytest.mark.faults
async def test_reservations_and_questions_keep_to_the_rules_of_a_cluster(settings, tmp_path):
    options = ["--cluster-enabled", "yes", "--cluster-port", str(free_port())]
    with Redis(tmp_path, options=options) as node, RedisClient.from_url(node.address) as admin:
        admin.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: admin.cluster("INFO")["cluster_state"] == "ok")
        settings = replace(settings, redis=node.address, redis_cluster=True, list_length=1)
        async with open_redis(settings) as redis:
            supply, catalog = Supply(redis, settings), slots(A=1, B=1)
            lists = [ranked(f"s{n}", "AB") for n in range(4)]
            await supply.allocate(lists[:3], [None] * 3, catalog)
            await supply.release("s0")
            await supply.allocate(lists[3:], [None], catalog)
            assert [list(each.held) for each in lists] == [["A"], ["B"], [], ["A"]]

            explanation = Explanation([], {"proposed": 1})
            scorer = asyncio.create_task(run_loops(answer(redis, settings.prefix, lambda *_: explanation)))
            assert await ask(redis, settings.prefix, "s0", Session()) == explanation
            scorer.cancel()
            await asyncio.wait([scorer])
