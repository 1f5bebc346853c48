"""A metric's query says which table and column it measures, or why it cannot."""

import pytest

from analysis.errors import HeadwaterError
from analysis.sql.measured import measured_asset

JOINED = "from orders o join customers c on o.customer_id = c.id"


@pytest.mark.parametrize(
    ("sql", "asset"),
    [
        ("select day, sum(amount) from orders group by 1", "orders.amount"),
        ("select sum(amount) as revenue, day from shop.main.orders group by 2;", "shop.main.orders.amount"),
        ('SELECT "Day", AVG("Amount") FROM "Shop"."Orders" GROUP BY 1', "Shop.Orders.Amount"),
        (
            "select date(at), sum(amount) from `my-project.shop.orders` group by 1",
            "my-project.shop.orders.amount",
        ),
        ("select day, count(*) from orders where amount > 0 group by 1", "orders"),
        ("select day, count(distinct customer_id) from orders group by 1", "orders.customer_id"),
        ("select day, sum(price * quantity) from orders group by 1", "orders"),
        ("select day, sum(amount), sum(tax) from orders group by 1", "orders"),
        ("select day, round(sum(amount) / count(*), 2) from orders group by 1", "orders.amount"),
        ("select day, sum(amount) as total, total / count(*) from orders group by 1", "orders.amount"),
        ("select day, sum(case when paid then amount else 0 end) from orders group by 1", "orders.amount"),
        ("select day, sum(case kind when 'a' then 1 end) from orders group by 1", "orders"),
        ("select day, sum(amount) filter (where status = 'paid') from orders group by 1", "orders.amount"),
        ("select day, sum(sum(amount)) over (order by day) from orders group by 1", "orders.amount"),
        ("select day, percentile_cont(0.5) within group (order by ms) from hits group by 1", "hits.ms"),
        ("select day, sum(payment.amount) from orders group by 1", "orders.payment"),
        (f"select o.day, c.country, sum(o.amount) {JOINED} group by 1, 2", "orders.amount"),
        (f"select o.day, count(*) filter (where o.is_late) {JOINED} group by 1", "orders"),
        ("select day, count(*) from orders left join customers using (id) group by 1", "orders"),
        (
            "select d.day, sum(o.amount) from days d left join orders o using (day) group by 1",
            "orders.amount",
        ),
        (
            "select day, sum(amount) from orders where id not in (select id from refunds) group by 1",
            "orders.amount",
        ),
        ("select day, (select sum(amount) from orders o where o.day = d.day) from days d", "orders.amount"),
        (
            "with orders as (select day, cents / 100 x from raw) select day, sum(x) from orders group by 1",
            "raw.cents",
        ),
        ("with paid as (select * from orders) select day, sum(amount) from paid group by 1", "orders.amount"),
        (
            f"with j as (select o.*, c.country {JOINED}) select day, sum(amount) from j group by 1",
            "orders.amount",
        ),
        (
            "with t(d, v) as (select day, sum(amount) from orders group by 1) select d, v from t",
            "orders.amount",
        ),
        ("with t as (select day, sum(amount) as v from orders group by 1) select * from t", "orders.amount"),
        ("(select day, sum(amount) from orders group by 1)", "orders.amount"),
        (
            "select day, sum(amount) from orders group by 1 union all select 0, -sum(amount) from orders",
            "orders.amount",
        ),
        ("select day, revenue from daily", "daily"),
        ("select * from daily", "daily"),
    ],
)
def test_the_asset_is_the_one_measured_column_or_else_the_table(sql, asset):
    assert measured_asset(sql) == asset


@pytest.mark.parametrize(
    ("sql", "named", "asset"),
    [
        (
            "select day, sum(amount) as gross, sum(tax) as tax from orders group by 1",
            {"value": "Gross"},
            "orders.amount",
        ),
        ("select day, sum(amount), sum(tax) from orders group by 1", {"value": "column 3"}, "orders.tax"),
        ("select * from daily", {"value": "revenue"}, "daily.revenue"),
        ("select * from daily", {"value": "column 2"}, "daily"),
        ("select revenue, region, day from daily", {"time": "day", "segment": "region"}, "daily.revenue"),
    ],
)
def test_the_settings_that_name_the_results_columns_narrow_it(sql, named, asset):
    assert measured_asset(sql, **named) == asset


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (f"select day, sum(amount) {JOINED} group by 1", "could measure any of customers and orders"),
        (f"select day, count(*) {JOINED} group by 1", "could measure any of customers and orders"),
        (f"select day, sum(o.amount) / count(c.id) {JOINED} group by 1", "measures customers and orders"),
        (
            "select day, sum(x) from a group by 1 union all select day, sum(x) from b group by 1",
            "measures a and b",
        ),
        ("select day, sum(x) from read_csv('a.csv') group by 1", "measures no table"),
        ("select 1", "measures no table"),
        ("select day sum( from", "could not be parsed"),
        ("delete from orders", "is not one SELECT"),
    ],
)
def test_a_query_that_leaves_it_open_says_why(sql, reason):
    with pytest.raises(HeadwaterError, match=f"^its query {reason}"):
        measured_asset(sql)
