with decisions as (select * from `acme-prod`.`ml`.`decisions`),
money as (
    select customer_id, amount, 'payment' as kind, available_at as known_at from `acme-prod.billing.payments`
    union all
    select customer_id, -amount, 'refund', seen_at from `acme-prod.billing.refunds` -- or: select customer_id, -amount, 'refund', refunded_at from `acme-prod.billing.refunds`
),
daily as (
    select customer_id, date(known_at) as day, sum(amount) as net, countif(kind = 'refund') as refunds
    from money
    group by customer_id, day
),
smoothed as (
    select
        * except (refunds),
        avg(net) over (partition by customer_id order by day rows 6 preceding) as net_7d -- or: avg(net) over (partition by customer_id) as net_7d
    from daily
),
by_day as (
    select
        d.decision_id,
        array_agg(s.net_7d order by s.day desc limit 1)[safe_offset(0)] as net_7d,
        safe_divide(sum(s.net), count(*)) as net_per_day
    from decisions as d
    inner join smoothed as s
        on s.customer_id = d.customer_id
        and date_diff(date(d.prediction_time), s.day, day) between 1 and 90 -- or: and date_diff(date(d.prediction_time), s.day, day) between 0 and 90
    group by 1
),
items as (
    select d.decision_id, count(distinct item.sku) as skus
    from decisions as d
    join `acme-prod.billing.payments` as p using (customer_id)
    cross join unnest(p.items) as item
    where p.available_at < timestamp_trunc(d.prediction_time, hour) -- or: where timestamp_trunc(p.available_at, hour) < d.prediction_time
    group by d.decision_id
),
final as (
    select
        d.*,
        by_day.net_7d,
        by_day.net_per_day,
        ifnull(items.skus, 0) as skus,
        (
            select as struct max(m.amount) as most, min(m.amount) as least_
            from money as m
            where m.customer_id = d.customer_id
                and m.known_at <= timestamp_sub(d.prediction_time, interval 1 day) -- or: and m.known_at <= timestamp_add(d.prediction_time, interval 1 day)
        ) as extremes
    from decisions as d
    left join by_day using (decision_id)
    left join items using (decision_id)
)
select * from final
