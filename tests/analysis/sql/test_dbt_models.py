"""Models as analytics engineers write them, one for each common warehouse."""

import pytest

from analysis.sql.compare import compare
from analysis.sql.lineage import lineage

SCHEMAS = {
    "shop.raw.orders": ["id", "user_id", "placed_at", "status", "total", "items", "loaded_at", "note"],
    "shop.raw.users": ["id", "email", "country", "profile", "deleted_at"],
    "shop.raw.refunds": ["order_id", "amount", "reason"],
}
MODELS = {
    "snowflake": """
        with latest as (
            select * exclude (note) from SHOP.RAW.ORDERS
            qualify row_number() over (partition by id order by loaded_at desc) = 1
        ), lines as (
            select o.id as order_id, sum(f.value:qty::number) as units,
                listagg(distinct f.value:sku::string, ',') within group (order by f.value:sku::string) as skus
            from latest o, lateral flatten(input => o.items) f group by 1
        ), refunds as (
            select order_id, sum(iff(reason ilike '%fraud%', 0, amount)) as refunded
            from shop.raw.refunds where amount > 25 group by all
        )
        select md5(cast(coalesce(cast(o.id as text), '') || '-' || o.user_id as text)) as order_key,
            convert_timezone('UTC', 'Europe/Oslo', o.placed_at)::date as day,
            datediff(day, lag(o.placed_at) ignore nulls over (partition by o.user_id order by o.placed_at),
                o.placed_at) as gap,
            o.total - zeroifnull(r.refunded) as net, net / nullif(l.units, 0) as unit_price, l.skus,
            u.profile:tier.name::string as tier
        from latest o join shop.raw.users u on u.id = o.user_id and u.deleted_at is null
        left join lines l on l.order_id = o.id left join refunds r on r.order_id = o.id
        where o.status not in ('test', 'void') and o.placed_at >= dateadd(month, -18, current_date())
    """,
    "bigquery": """
        with orders as (
            select * except (note) replace (lower(status) as status) from `shop`.`raw`.`orders`
            where date(placed_at) >= date_sub(current_date(), interval 90 day)
        ), refunds as (
            select order_id,
                array_agg(struct(amount, reason) order by amount desc limit 1)[safe_offset(0)] top
            from `shop.raw.refunds` where amount > 25 group by order_id
        ), enriched as (
            select o.*, r.top.amount as refunded, u.profile.tier as tier,
                (select sum(i.qty) from unnest(o.items) as i where not i.gift) as units
            from orders o left join refunds r on o.id = r.order_id
            inner join shop.raw.users u on u.id = o.user_id
        )
        select format_date('%Y-%m', date(placed_at)) as month, tier, countif(status = 'paid') as paid,
            sum(total - ifnull(refunded, 0)) as net,
            safe_divide(sum(total - ifnull(refunded, 0)), sum(units)) as unit_price,
            approx_quantiles(total, 100)[offset(50)] as median
        from enriched group by month, tier having paid > 0
    """,
    "postgres": """
        with users as materialized (
            select distinct on (lower(email)) id, profile ->> 'tier' as tier from "shop"."raw"."users"
            where deleted_at is null order by lower(email), id desc
        ), orders as (
            select o.id, o.user_id, o.status, date_trunc('week', o.placed_at at time zone 'utc') as week,
                o.total::numeric(12, 2) as total, l.units, r.refunded
            from "shop"."raw"."orders" o
            cross join lateral (
                select sum((item ->> 'qty')::int) as units from jsonb_array_elements(o.items) as item
            ) l
            left join lateral (
                select sum(amount) as refunded from shop.raw.refunds where order_id = o.id and amount > 25
            ) r on true
            where o.placed_at > now() - interval '2 years' and o.status = any(array['paid', 'sent'])
        )
        select week, tier, count(*) filter (where status = 'paid') as paid,
            percentile_cont(0.5) within group (order by total) as median,
            sum(total - coalesce(refunded, 0)) as net,
            sum(total - coalesce(refunded, 0)) / nullif(sum(units), 0) as unit_price,
            sum(count(*)) over (partition by tier order by week rows between 3 preceding and current row) busy
        from orders join users on users.id = orders.user_id group by 1, 2 order by 1
    """,
    "duckdb": """
        with orders as (
            select * exclude (note), list_sum(list_transform(items, x -> x.qty)) as units
            from "shop"."raw"."orders" where placed_at >= date '2023-01-01'
        ), refunds as (
            from shop.raw.refunds select order_id as id, sum(amount) as refunded
            where amount > 25 group by all
        ), users as (
            select id as user_id, profile.tier as tier from shop.raw.users where email not like '%@test.%'
        )
        select strftime(placed_at, '%Y-%m') as month, tier, arg_max(status, placed_at) as last_status,
            sum(total - coalesce(refunded, 0)) as net, net / sum(units) as unit_price
        from orders left join refunds using (id) join users using (user_id) group by all order by all
    """,
}


@pytest.mark.parametrize("dialect", MODELS)
def test_a_whole_model_is_followed(dialect):
    found = lineage(MODELS[dialect], dialect, SCHEMAS)
    assert set(found.complete) == set(SCHEMAS)
    values = [each for each in found.influences if each.role == "value"]
    assert {each.output for each in values if each.column == "amount"} == {"net", "unit_price"}
    assert {"total", "amount", "items"} <= {
        each.column for each in found.influences if (each.output, each.role) == ("unit_price", "value")
    }
    assert not {"note", "country"} & {each.column for each in found.influences}


@pytest.mark.parametrize(
    ("dialect", "spared"), [("snowflake", "tier"), ("postgres", "week"), ("duckdb", "month")]
)
def test_a_threshold_deep_in_a_model_spares_what_it_does_not_feed(dialect, spared):
    sql = MODELS[dialect]
    (found,) = compare(sql, sql.replace("amount > 25", "amount > 50"), dialect, SCHEMAS, SCHEMAS)
    assert found.summary == "the filter `amount > 25` became `amount > 50`"
    assert {"net", "unit_price"} <= set(found.affected)
    assert spared not in found.affected


def test_an_interval_within_a_date_function_is_a_threshold():
    sql = MODELS["bigquery"]
    (found,) = compare(sql, sql.replace("90 day", "30 day"), "bigquery", SCHEMAS, SCHEMAS)
    assert (found.kind, found.column, found.before, found.after) == (
        "threshold_changed",
        "placed_at",
        "90",
        "30",
    )
