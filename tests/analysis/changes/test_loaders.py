"""Loaders that take turns in a table's lineage are no change, and an edit to one of them is."""

from analysis.catalog.catalog import Catalog
from analysis.changes.turns import ignored, ignored_sentence
from tests.analysis.changes.runs import Sweeps, between, daily, day, logged, millis
from tests.catalogs import t

WEB = "insert into orders select id, amount, 'web' as channel from web_orders where status = 'paid'"
STORE = WEB.replace("web", "store")
REFUNDS = "merge into orders o using refunds r on o.id = r.id when matched then update set amount = r.rest"
EDITED = f"{WEB} and amount > 5"
ADDED, DROPPED = "the filter `amount > 5` was added", "the filter `amount > 5` was removed"


def test_plainly_separate_loaders_never_post_and_both_stay_upstream():
    sweeps = Sweeps()
    assert [sweeps.see(logged(text, at=millis(n))) for n, text in enumerate([WEB, REFUNDS] * 5)] == [[]] * 10
    assert sweeps.mirror.upstreams(t("orders")) == [t("refunds"), t("web_orders")]
    assert len(sweeps.mirror.assets[t("orders")].column_edges) == 2


def test_two_files_name_the_loaders_that_took_turns():
    before, after = logged(WEB), logged(REFUNDS)
    assert between(before, after) == []
    assert "which of its queries loaded orders" in ignored_sentence(ignored(Catalog(before), Catalog(after)))


def test_similar_loaders_are_separate_if_both_ran_in_both_windows():
    before, after = logged(WEB, at=millis(0), unlisted=[EDITED]), logged(EDITED, at=millis(1), unlisted=[WEB])
    assert between(before, after) == []
    assert between(logged(WEB, at=millis(0)), after) == [ADDED]


def test_a_rewrite_of_a_query_that_refills_the_table_is_an_edit():
    rewritten = (
        "create or replace table orders as select r.id, sum(r.rest) as amount from refunds r group by 1"
    )
    assert "it now reads `refunds`, not `web_orders`" in between(
        logged(WEB.replace("insert into orders", "create table orders as")), logged(rewritten)
    )


def test_an_insert_that_became_a_merge_of_the_same_source_is_an_edit():
    assert between(logged(WEB), logged(REFUNDS.replace("refunds", "web_orders")))


def test_similar_loaders_go_quiet_once_each_has_returned():
    assert list(daily([WEB, STORE] * 10)) == [1, 2]
    third = WEB.replace("web", "phone")
    assert max(daily([WEB, STORE, third] * 10)) <= 4


def test_an_edit_to_one_loader_is_compared_with_its_own_text_and_so_is_its_revert():
    told = daily([WEB, REFUNDS] * 4 + [EDITED, REFUNDS] * 3 + [WEB, REFUNDS] * 3)
    assert told == {8: [ADDED], 14: [DROPPED]}


def test_an_edit_that_is_reverted_and_made_again_is_told_each_time():
    assert daily([WEB] * 9 + [EDITED, WEB, EDITED, EDITED]) == {9: [ADDED], 10: [DROPPED], 11: [ADDED]}


def test_the_loader_that_is_left_when_the_turns_end_is_told():
    told = daily([WEB, EDITED] * 4 + [EDITED] * 12)
    assert [words for number, words in told.items() if number > 2] == [["one of its queries no longer runs"]]


def test_a_new_loader_of_a_table_that_has_long_had_one_is_news_once():
    told = daily([WEB] * 6 + [REFUNDS, WEB] * 6)
    assert told == {6: ["another query now runs for it", "now reads refunds"]}


def test_a_loader_that_stops_is_told_with_its_upstream_and_one_that_ran_once_is_not():
    [told] = daily([WEB, REFUNDS] * 4 + [WEB] * 12).values()
    assert told == ["one of its queries no longer runs", "no longer reads refunds"]
    assert daily([WEB, REFUNDS] + [WEB] * 12) == {}


def test_a_monthly_loader_is_learnt():
    assert max(daily(([WEB] * 29 + [REFUNDS]) * 4)) == 29


def test_an_edit_within_one_window_is_told_once():
    joined = WEB.replace(" where", " join fx on fx.id = web_orders.id where")
    told = daily([joined] * 4 + [(joined, WEB)] + [WEB] * 12)
    assert list(told) == [4] and "`JOIN fx ON fx.id = web_orders.id` was removed" in told[4]


def test_shards_and_their_edges_follow_the_date_while_loaders_take_turns():
    shards = (f"insert into orders select id from events_{day(n).replace('-', '')}" for n in range(8))
    assert daily((text for shard in shards for text in (shard, REFUNDS)), every=0.5) == {}


def test_the_memory_of_a_table_is_bounded():
    sweeps = Sweeps()
    for number in range(40):
        sweeps.see(logged(f"update orders set c{number} = x{number}(y{number})", at=millis(number / 99)))
    orders = sweeps.mirror.assets[t("orders")]
    assert len(orders.loaders) <= 24 and len(orders.queries) <= 24
