from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rankings import ranked, ranking, skus

from recommender import rules as delivery
from recommender.catalog import Catalog
from recommender.fairness import Exposure
from recommender.reasons import reason
from recommender.rules import deliver, delivery_funnel, present
from schemas.delivery import ListOptions
from schemas.errors import InputError
from schemas.events import SEARCH, VIEW
from schemas.lists import CAUSES
from schemas.products import Product
from schemas.sessions import Session
from schemas.settings.rules import RuleSettings


def shirts():
    return Catalog([Product("S", "shirt"), Product("M", "shirt"), Product("cap", title="Wool Cap")])


def test_the_ranking_comes_first_and_the_catalog_refills_in_its_order():
    items = deliver(ranking(["c", "unknown"], bought="b"), Catalog(map(Product, "abcd")))
    assert skus(items) == ["c", "unknown", "a", "d"]
    assert [item.reason.cause for item in items] == ["similar_visits"] * 2 + ["popular"] * 2


def test_one_available_variant_stands_for_its_group():
    catalog = shirts()
    assert skus(deliver(ranking(["shirt"]), catalog)) == ["S", "cap"]
    catalog.upsert([Product("S", "shirt", available=False)])
    assert skus(deliver(ranking(["shirt"]), catalog)) == ["M", "cap"]
    catalog.upsert([Product("M", "shirt", capacity=0)])
    assert skus(deliver(ranking(["shirt"]), catalog)) == ["cap"]


def test_the_variant_that_was_viewed_or_pinned_is_the_one_shown_while_it_lasts():
    catalog, ranks = shirts(), ranking(["shirt", "cap"], seen=["shirt"], cause="similar", anchor=0)
    own = catalog.variants_in(Session([(1, VIEW, "S"), (2, VIEW, "M"), (3, SEARCH, "S"), (4, VIEW, "cap")]))
    shirt, cap = deliver(ranks, catalog, variants=own)
    assert shirt.sku == cap.reason.sku == "M"
    assert skus(deliver(ranking(["cap"]), catalog, RuleSettings(pin=("M",)))) == ["M", "cap"]
    catalog.upsert([Product("M", "shirt", available=False)])
    assert skus(deliver(ranks, catalog, variants=own)) == ["S", "cap"]


@pytest.mark.parametrize("name", ["S", "M", "shirt"])
def test_excluding_or_blocking_a_variant_bars_its_group(name):
    assert skus(deliver(ranking(["shirt"]), shirts(), options=ListOptions(exclude=(name,)))) == ["cap"]
    assert skus(deliver(ranking(["shirt"]), shirts(), RuleSettings(block=(name,)))) == ["cap"]


def test_products_that_were_grouped_after_the_ranking_show_once():
    catalog = Catalog(map(Product, "ab"))
    catalog.upsert([Product("a", "g"), Product("b", "g")])
    assert skus(deliver(ranking("ba"), catalog)) == ["b"]


def test_a_category_takes_in_those_below_it_but_not_its_namesakes():
    paths = {"a": "Camp", "b": "Camp/Tents/", "c": "Campus", "d": None}
    catalog = Catalog(Product(sku, category=path) for sku, path in paths.items())
    assert skus(deliver(ranking("dcb"), catalog, options=ListOptions(category="Camp"))) == ["b", "a"]


def test_pins_lead_unless_barred_or_unavailable():
    catalog = Catalog([Product("gone", available=False)])
    items = deliver(ranking("abc", bought="x"), catalog, RuleSettings(pin=("gone", "c", "x", "new")))
    assert skus(items) == ["c", "new", "a", "b"]
    assert items[0].reason.cause == "pinned"


def test_a_boost_scales_the_position():
    rules = RuleSettings(boost={"f": 3, "a": 0.25})
    assert skus(deliver(ranking("abcdef"), Catalog(), rules)) == list("fbcdae")


def test_a_reason_names_the_product_that_led_there():
    (item, *_) = deliver(ranking(["shirt"], seen=["cap"], cause="bought_after", anchor=0), shirts())
    assert (item.reason.text, item.reason.sku) == ("Often bought after Wool Cap", "cap")
    assert all("{" not in reason(cause).text for cause in range(len(CAUSES)))
    assert reason(CAUSES.index("similar"), "x", "{0} <b>").text == "Similar to {0} <b>"


def test_a_welcome_list_is_not_refilled():
    assert skus(present(ranked("s", ["cap"], trigger="welcome"), shirts(), RuleSettings()).items) == ["cap"]


def test_the_funnel_counts_what_each_filter_leaves():
    catalog = Catalog([Product("a", available=False), Product("b", capacity=1)])
    funnel = delivery_funnel(ranked("s", "abcde"), catalog, RuleSettings(block=("c",), pin=("a", "p")))
    assert list(funnel.values()) == [6, 6, 5, 4, 3, 3, 3]


def test_fairness_lifts_the_less_exposed_but_bans_nothing():
    exposure, close = Exposure(), ranking("abc", scores=[1.0, 0.99, 0.0])
    assert exposure.spread(close, 0.03).products == list("abc")
    exposure.record("a" * 1000)
    assert exposure.spread(close, 0.03).products == list("bac")


@pytest.mark.parametrize("wrong", [{"list_length": 0}, {"boost": {"a": 0}}, {"max_per_brand": 0}])
def test_rules_that_cannot_hold_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        RuleSettings(**wrong).check_rules()


NAMES = st.sampled_from([*"abcdefghijkl", "G", "H"])
SOME = st.lists(NAMES, max_size=3).map(tuple)
ENTRIES = st.builds(
    Product,
    sku=st.sampled_from("abcdefghij"),
    group_id=st.sampled_from([None, None, None, "G", "H"]),
    category=st.sampled_from([None, "x", "x/y", "z"]),
    brand=st.sampled_from([None, "m", "n"]),
    available=st.sampled_from([True, True, False]),
)
CAP = st.sampled_from([None, 1, 2])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(ENTRIES, max_size=20),
    st.builds(ranking, st.lists(NAMES, unique=True), SOME, SOME),
    st.builds(RuleSettings, block=SOME, pin=SOME, max_per_category=CAP, max_per_brand=CAP),
    st.builds(
        ListOptions,
        limit=st.integers(1, 14),
        exclude=SOME,
        unseen=st.booleans(),
        category=st.sampled_from([None, "x"]),
    ),
)
def test_a_list_breaks_no_rule_and_is_short_only_if_nothing_more_fits(changes, ranks, rules, options):
    catalog = Catalog()
    for change in changes:
        catalog.upsert([change])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delivery, "BESTSELLERS", 2)
        items = deliver(ranks, catalog, rules, options)

    entries = {entry.sku: entry for entry in changes}

    def group(name):
        return entries[name].group_id or name if name in entries else name

    def allowed(chosen):
        barred = (*rules.block, *options.exclude, *ranks.bought, *(ranks.seen if options.unseen else ()))
        groups = [group(entry.sku) for entry in chosen]
        return (
            len(set(groups)) == len(groups)
            and set(groups).isdisjoint(map(group, barred))
            and all(entry.available for entry in chosen)
            and all((entry.category or "").startswith(options.category or "") for entry in chosen)
            and all(
                count <= (cap or 99)
                for field, cap in (("category", rules.max_per_category), ("brand", rules.max_per_brand))
                for value, count in Counter(getattr(entry, field) for entry in chosen).items()
                if value
            )
        )

    shown = [entries.get(sku, Product(sku)) for sku in skus(items)]
    assert allowed(shown) and len(shown) <= options.limit
    assert [item.score for item in items] == sorted((item.score for item in items), reverse=True)
    if len(shown) < options.limit:
        offers = [offer for offer in catalog.offers.values() if offer]
        assert {group(offer.sku) for offer in offers} == {
            group(e.sku) for e in entries.values() if e.available
        }
        assert not any(allowed([*shown, offer]) for offer in offers)


@pytest.mark.parametrize("groups", [{"C": "A"}, {"G": "H"}, {"X": "Y", "Y": "Z"}])
def test_no_name_may_be_a_group_and_a_sku_of_another(groups):
    catalog = Catalog([Product("A", "G"), Product("B", "G")])
    catalog.check_groups({"C": "G", "G": "G", "A": None})
    with pytest.raises(InputError, match="both a group_id and a SKU"):
        catalog.check_groups(groups)
