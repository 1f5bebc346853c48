"""What a change did, against a real rebuild in DuckDB."""

import pytest
from pytest import approx

from analysis.measuring import NotMeasuredError
from analysis.measuring.comparison import Comparison
from analysis.measuring.warehouse import ResultColumn, ValueKind
from tests.warehouses import DAYS, REVENUE

EPHEMERAL, INCREMENTAL = {"materialization": "ephemeral"}, {"materialization": "incremental"}


def totals(shop):
    queries = (
        "count(*) from stg_payments",
        "sum(amount) from stg_payments",
        f"sum(amount) / {DAYS} from orders",
    )
    return [shop.run(f"select {query}")[0][0] for query in queries]


@pytest.mark.parametrize("is_built", [False, True])
def test_a_filter_is_measured_as_a_rebuild_shows_it_whether_it_has_been_built_or_not(shop, capsys, is_built):
    shop.ingest()
    before, spent = totals(shop), shop.run("select sum(spent) from customers")[0][0]
    shop.edit("stg_payments", ">= 100", ">= 3000")
    if is_built:
        shop.build()
    found = shop.measured(capsys)["stg_payments"]
    shop.build()
    rows, amount, revenue = zip(before, totals(shop), strict=True)
    assert (found["status"], found["rows_before"], found["rows_after"]) == ("measured", *rows)
    assert found["rows_differing"] == rows[0] - rows[1] > 0
    assert found["sums"]["amount"] == approx(amount, rel=1e-10)
    [metric], [inputs] = found["metrics"], found["inputs"]
    assert (metric["before"], metric["after"]) == approx(revenue, rel=1e-10)
    assert (inputs["table"], inputs["models"], set(inputs["sums"])) == (
        "customers",
        ["churn_3"],
        {"order_count", "spent"},
    )
    assert inputs["sums"]["spent"] == approx([spent, shop.run("select sum(spent) from customers")[0][0]])


def test_an_edit_that_moves_no_row_runs_nothing_downstream(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 200")
    found = shop.measured(capsys)["stg_payments"]
    assert (found["rows_differing"], found["metrics"], found["inputs"]) == (0, [], [])


def test_a_date_shift_moves_rows_and_no_sum(shop, capsys):
    shop.ingest()
    shop.edit("stg_orders", " day,", " case when country = 'FR' then day - 1 else day end as day,")
    found = shop.measured(capsys)["stg_orders"]
    assert found["rows_differing"] == shop.run("select count(*) from raw_orders where country = 'FR'")[0][0]
    assert all(before == after for before, after in found["sums"].values())
    assert found["metrics"][0]["size"] > 0.01


def test_floats_added_in_another_order_do_not_differ_and_a_cent_does(shop, capsys):
    shop.ingest()
    shop.edit("customers", "sum(amount)", "sum(amount / 7) * 7")
    assert shop.measured(capsys)["customers"]["rows_differing"] == 0
    shop.edit("customers", "* 7", "* 7 + case when customer_id < 3 then 0.01 else 0 end")
    assert shop.measured(capsys)["customers"]["rows_differing"] == 3


def test_a_rename_across_two_models_is_measured_together_on_the_shared_columns(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", "as amount", "as gross")
    shop.edit("orders", "sum(p.amount)", "sum(p.gross) * 2")
    found = shop.measured(capsys)
    payments, orders = found["stg_payments"], found["orders"]
    assert (payments["dropped"], payments["added"], payments["rows_differing"]) == (["amount"], ["gross"], 0)
    assert orders["together"] == ["stg_payments"]
    assert orders["sums"]["amount"][1] == approx(2 * orders["sums"]["amount"][0])


def test_an_added_column_is_not_shown_with_the_harm_of_another_model(shop, capsys):
    shop.ingest()
    shop.edit("stg_orders", "status from", "status, 1 as one from")
    shop.edit("stg_payments", ">= 100", ">= 3000")
    shop.edit("orders", "where", "where true and")
    found = shop.measured(capsys)
    assert found["stg_orders"]["metrics"][0]["size"] == 0 < found["stg_payments"]["metrics"][0]["size"]


def test_an_edit_to_an_ephemeral_model_reaches_the_readers_that_it_is_pasted_into(shop, capsys):
    shop.properties["stg_payments"] = EPHEMERAL
    shop.run("drop table stg_payments")
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    [metric] = shop.measured(capsys)["stg_payments"]["metrics"]
    assert metric["after"] == approx(metric["before"] / 2)


def test_a_cte_named_after_its_table_and_a_fully_qualified_column_are_followed(shop, capsys):
    shop.models["orders"] = """with stg_payments as (
        select shop.main.stg_payments.order_id, amount from <stg_payments>)
        select o.order_id, customer_id, day, stg_payments.amount
        from <stg_orders> as o join stg_payments using (order_id)"""
    shop.build()
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    [metric] = shop.measured(capsys)["stg_payments"]["metrics"]
    assert metric["after"] == approx(metric["before"] / 2)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (">= 100", ">= 100 and random() < 0.5", "random"),
        (
            ">= 100",
            ">= 100 and order_id > (select max(order_id) from shop.main.stg_payments)",
            "reads itself",
        ),
        (">= 100", ">= {{ var('least') }}", "template"),
        (">= 100", ">= 100 and order_id in (select id from secrets)", "not in the catalog"),
        (">= 100", ">= 100 and order_id in (select * from read_csv('planted.csv'))", "read_csv"),
        (">= 100", ">= 100 and method::int > 0", "converted"),
        (">= 100", ">= 100 limit 50", "order in which tied rows"),
        (">= 100", ">= 100 qualify row_number() over (partition by method) * 100 < cents", "tied rows"),
        (">= 100", ">= 100 qualify lag(cents) over (order by method) < 900", "tied rows"),
    ],
)
def test_what_cannot_be_measured_says_why_and_gives_no_figure(shop, capsys, old, new, reason):
    shop.run("create table secrets as select 1 as id")
    shop.ingest()
    shop.hidden["stg_payments"] = shop.compiled("stg_payments").replace(old, new)
    found = shop.measured(capsys)["stg_payments"]
    assert (found["status"], found["rows_differing"], found["sums"]) == ("not_measured", None, {})
    assert reason in found["reason"] and "card" not in found["reason"]


@pytest.mark.parametrize(
    ("window", "left_out"),
    [
        ("row_number() over (order by method)", ["place"]),
        ("sum(cents) over (order by method rows unbounded preceding)", ["place"]),
        ("lag(cents) over w", ["place"]),
        ("row_number() over (order by method, order_id)", []),
        ("rank() over (order by method)", []),
    ],
)
def test_a_column_is_left_out_only_if_tied_rows_decide_it(shop, capsys, window, left_out):
    shop.edit("stg_payments", "as amount", f"as amount, {window} as place")
    shop.edit("stg_payments", ">= 100", ">= 100 window w as (order by method)")
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 200")
    found = shop.measured(capsys)["stg_payments"]
    assert (found["left_out"], found["rows_differing"]) == (left_out, 0)


@pytest.mark.parametrize(
    "sql",
    [
        "{} qualify row_number() over (partition by id order by day) = 1",
        "select distinct on (order_id) * from ({}) order by order_id, day",
        "with numbered as (select *, row_number() over (partition by order_id) as n from ({}))"
        " select order_id, day, platform, status, customer_id, country from numbered where n = 1",
    ],
)
def test_keeping_one_of_tied_rows_leaves_out_only_the_columns_in_which_they_differ(shop, capsys, sql):
    shop.run("insert into raw_orders select * replace (null as platform) from raw_orders where id < 40")
    shop.edit("orders", "o.platform,", "min(o.platform) as platform,")
    shop.edit("orders", "4, 5", "4")
    shop.models["stg_orders"] = sql.format(shop.models["stg_orders"])
    shop.build()
    shop.ingest()
    before = totals(shop)[2]
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where country <> 'US'")
    found = shop.measured(capsys)["stg_orders"]
    shop.build()
    [(kept,)], [metric] = shop.run("select count(*) from stg_orders"), found["metrics"]
    assert (found["left_out"], found["rows_after"]) == (["platform"], kept)
    assert (metric["before"], metric["after"]) == approx((before, totals(shop)[2]))
    shop.edit("stg_orders", "'US'", "'FR'")
    by_platform = {**REVENUE, "sql": REVENUE["sql"].replace("group by", "where platform = 'ios' group by")}
    assert "tied rows" in shop.measured(capsys, metric=by_platform)["stg_orders"]["metrics"][0]["reason"]


def test_ties_on_the_optional_side_of_a_join_leave_a_metric_that_does_not_read_them_exact(shop, capsys):
    shop.models = {
        "homes": """with ranked as (select *, row_number() over (partition by customer_id) as n
            from <raw_orders> where id >= 0)
            select customer_id as id, country as home from ranked where n = 1""",
        **shop.models,
    }
    shop.edit("orders", "where", "left join <homes> as h on h.id = o.customer_id where")
    shop.build()
    shop.ingest()
    shop.edit("homes", ">= 0", ">= 9")
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    [metric] = shop.measured(capsys)["stg_payments"]["metrics"]
    assert (metric["size"], metric["together"]) == (approx(0.5), ["homes"])


def test_a_column_that_tied_rows_decide_does_not_hide_behind_its_number(shop, capsys):
    second = "case when row_number() over (partition by method) = 2 then cents end as place"
    shop.models["places"] = f"select method, {second} from <raw_payments> where true"
    shop.ingest()
    shop.edit("places", "true", "cents > 0")
    assert shop.measured(capsys)["places"]["left_out"] == ["place"]


def test_taking_one_of_several_equal_rows_is_exact(shop, capsys):
    shop.run("insert into raw_payments from raw_payments where id < 40")
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 100 qualify row_number() over (partition by id) = 1")
    assert shop.measured(capsys)["stg_payments"]["rows_differing"] == 40


@pytest.mark.parametrize(
    ("properties", "sql", "reason"),
    [
        ({}, "", "orders has no SQL"),
        ({"node_type": "snapshot"}, None, "orders is a snapshot"),
        ({}, "select order_id, day, 1 as amount from shop.main.stg_orders", "its SQL does not show how"),
        (
            {},
            "select day, 1 + amount as amount from stg_orders join stg_payments using (order_id)",
            "does not give the values",
        ),
    ],
)
def test_a_broken_chain_leaves_the_metric_unmeasured_and_never_unmoved(shop, capsys, properties, sql, reason):
    shop.properties["orders"] = properties
    shop.hidden |= {} if sql is None else {"orders": sql}
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 3000")
    found = shop.measured(capsys)["stg_payments"]
    assert found["rows_differing"] and found["metrics"][0]["size"] is None
    assert reason in found["metrics"][0]["reason"]


def test_an_incremental_model_is_not_measured_itself_but_a_metric_is_through_it(shop, capsys):
    shop.properties["orders"] = INCREMENTAL
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    shop.build(since="2026-02-25")
    found = shop.measured(capsys)["stg_payments"]
    assert found["metrics"][0]["size"] == approx(0.5)
    assert "orders is incremental" in found["inputs"][0]["reason"]
    shop.edit("orders", "'paid'", "'void'")
    assert "orders is incremental" in shop.measured(capsys)["orders"]["reason"]


@pytest.mark.parametrize(
    ("start", "condition", "periods"),
    [
        ("", "day > (select max(day) from shop.main.orders)", DAYS),
        ("", "not exists (select 1 from shop.main.orders as t where t.order_id = o.order_id)", DAYS),
        ("with seen as (select max(day) as day from shop.main.orders)", "day > (select day from seen)", DAYS),
        ("", "day >= '2026-02-25'", 5),
    ],
)
def test_a_metric_is_measured_through_the_sql_of_an_incremental_models_later_runs(
    shop, capsys, start, condition, periods
):
    shop.properties["orders"] = INCREMENTAL
    shop.hidden["orders"] = f"{start} {shop.compiled('orders')}".replace("'paid'", f"'paid' and {condition}")
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    [metric] = shop.measured(capsys)["stg_payments"]["metrics"]
    assert (metric["periods"], metric["size"]) == (periods, approx(0.5))


def test_an_incremental_model_that_takes_values_from_its_own_rows_is_not_replayed(shop, capsys):
    shop.properties["orders"] = INCREMENTAL
    shop.hidden["orders"] = f"{shop.compiled('orders')} union all select * from shop.main.orders where false"
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    assert "reads itself" in shop.measured(capsys)["stg_payments"]["metrics"][0]["reason"]


def test_a_rename_that_reaches_an_incremental_model_is_measured_on_the_metric(shop, capsys):
    shop.properties["orders"] = INCREMENTAL
    shop.ingest()
    shop.edit("stg_payments", "cents / 100 as amount", "cents / 200 as gross")
    shop.edit("orders", "p.amount", "p.gross")
    [metric] = shop.measured(capsys)["stg_payments"]["metrics"]
    assert (metric["size"], metric["together"]) == (approx(0.5), ["orders"])


def test_a_period_that_the_table_has_not_caught_up_with_is_left_out(shop, capsys):
    shop.ingest()
    shop.run("insert into raw_payments values (-1, 0, 9900, 'card'), (-2, 70, 9900, 'card')")
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    [metric] = shop.measured(capsys)["stg_payments"]["metrics"]
    assert (metric["periods"], metric["size"]) == (DAYS - 1, approx(0.5))


def test_a_move_in_the_latest_periods_is_not_diluted_by_the_past(shop, capsys):
    shop.ingest()
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where day < '2026-02-20'")
    [metric] = shop.measured(capsys)["stg_orders"]["metrics"]
    assert (metric["periods"], metric["size"]) == (28, approx(10 / 28, rel=0.05))


def test_a_metric_with_segments_or_an_average_is_summed_up_as_suits_it(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    sql = "select day, country, sum(amount) as revenue, avg(amount) as basket from orders group by all"
    metric = {**REVENUE, "name": "Shop", "sql": sql, "segment_column": "country"}
    revenue, basket = sorted(
        shop.measured(capsys, metric=metric)["stg_payments"]["metrics"], key=lambda m: -m["before"]
    )
    assert revenue["before"] == approx(totals(shop)[2])
    assert basket["before"] == approx(40, rel=0.02) and basket["size"] == approx(0.5)


def test_no_sum_gives_away_a_cell_or_a_personal_column(shop, capsys):
    shop.tags["order_count"] = "pii"
    shop.ingest()
    shop.edit("customers", "count(*)", "count(*) + 1")
    assert set(shop.measured(capsys)["customers"]["sums"]) <= {"customer_id", "spent"}
    shop.edit("customers", "group by", "where customer_id = 7 group by")
    found = shop.measured(capsys)["customers"]
    assert (found["rows_after"], found["sums"]) == (1, {})


def test_nested_values_odd_floats_and_changed_types_are_compared(shop, capsys):
    odd = "[method] as list, {'m': method} as struct, to_json(method) as j"
    odd += ", 'nan'::double as n, '-inf'::double as i"
    shop.edit("stg_payments", "as amount", f'as amount, {odd}, null as nothing, 1 as "odd ""name"""')
    shop.ingest()
    shop.edit("stg_payments", "select order_id,", "select order_id::varchar as order_id,")
    found = shop.measured(capsys)["stg_payments"]
    assert (found["rows_differing"], found["retyped"]) == (0, ["order_id"])


def test_columns_that_differ_only_in_case_are_not_taken_for_one():
    columns = [ResultColumn(name, "text", ValueKind.TEXT) for name in ("code", "Code")]
    with pytest.raises(NotMeasuredError, match="differ only in case"):
        Comparison(columns, columns, "postgres")


def test_a_column_differs_if_it_only_gains_nulls():
    columns = [ResultColumn("code", "text", ValueKind.TEXT)]
    rows, nulls, hashes = (5, 7, 0, 2), (0, 2), (None,)
    [column] = Comparison(columns, columns, "postgres").effect((*rows, *nulls, *hashes), bool).columns
    assert column.differs


def test_late_rows_in_the_periods_that_an_edit_empties_do_not_hide_it(shop, capsys):
    shop.ingest()
    shop.run("update stg_payments set amount = amount + 1 where order_id < 10")
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where day < '2026-02-20' and id <> 69")
    [metric] = shop.measured(capsys)["stg_orders"]["metrics"]
    assert metric["size"] == approx(10 / 28, rel=0.05)


def test_periods_that_fail_the_control_and_hold_the_change_leave_a_metric_unmeasured(shop, capsys):
    shop.ingest()
    shop.run("update stg_payments set amount = amount * 2 where order_id % 70 < 3")
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where day < '2026-02-27' and id % 997 <> 69")
    assert shop.measured(capsys)["stg_orders"]["metrics"][0]["reason"]


def test_a_view_with_neither_sql_nor_lineage_may_be_a_second_route(shop, capsys):
    shop.run("create view hidden as select order_id, amount from stg_payments")
    shop.edit("orders", "sum(p.amount)", "sum(h.amount)")
    shop.edit("orders", "where", "join hidden as h on h.order_id = o.order_id where")
    shop.unexplained["hidden"] = ("order_id", "amount")
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "cents / 50")
    [metric] = shop.measured(capsys)["stg_payments"]["metrics"]
    assert metric["reason"] == "the catalog does not say what hidden reads"


def test_a_reorder_under_a_star_is_measured_in_the_reader_that_it_rewires(shop, capsys):
    shop.models = {
        "one": "select id, cents as gross, 1 as fee from <raw_payments> where id % 2 = 0",
        "two": "select id, cents as gross, 1 as fee from <raw_payments> where id % 2 = 1",
        "both_halves": "select * from <one> union all select * from <two>",
        **shop.models,
    }
    shop.build()
    shop.ingest()
    shop.edit("two", "cents as gross, 1 as fee", "1 as fee, cents as gross")
    found = shop.measured(capsys)["both_halves"]
    assert (found["rows_differing"], found["together"]) == (14_000, ["two"])


def test_dropping_a_collation_is_not_taken_for_no_difference(shop, capsys):
    shop.edit("stg_orders", "status from", "upper(status) collate nocase as status from")
    shop.ingest()
    shop.edit("stg_orders", " collate nocase", "")
    found = shop.measured(capsys)["stg_orders"]
    assert "collation" in found["reason"] and found["metrics"][0]["reason"]


def test_the_old_sum_of_a_personal_column_is_not_given_under_another_name(shop, capsys):
    shop.tags["cents"] = "pii"
    shop.edit("stg_payments", " where cents >= 100", "")
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "id / 100")
    assert "amount" not in shop.measured(capsys)["stg_payments"]["sums"]


def test_a_filter_that_moves_upstream_and_narrows_is_not_excused_by_its_other_half(shop, capsys):
    shop.ingest()
    before = totals(shop)[2]
    shop.edit("orders", "where o.status = 'paid'", "")
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where status = 'paid' and country = 'US'")
    found = shop.measured(capsys)
    shop.build()
    assert list(found) == ["orders"]  # The move is told once, so no other finding has the harm.
    assert [metric["size"] for metric in found["orders"]["metrics"]] == [
        approx(1 - totals(shop)[2] / before, abs=1e-3)
    ]


def test_digits_that_a_wide_decimal_gains_are_not_rounded_away(shop, capsys):
    shop.edit("stg_payments", "cents / 100", "cast(cents / 1000 as decimal(38, 2))")
    shop.build()
    shop.ingest()
    shop.edit("stg_payments", "38, 2", "38, 3")
    found = shop.measured(capsys)["stg_payments"]
    shop.build()
    [(finer, total)] = shop.run("select countif(amount <> round(amount, 2)), sum(amount) from stg_payments")
    assert finer and found["rows_differing"] >= finer
    assert found["sums"]["amount"][1] == approx(float(total), rel=1e-9)
