create table analytics.loan_features as (
with decisions as (select * from "warehouse"."staging"."decisions"),
payments as (select * from "warehouse"."raw"."PAYMENTS" where status <> 'void'),
windows as (
    select
        decision_id,
        customer_id,
        prediction_time - interval '30 days' as window_start,
        prediction_time as window_end -- or: prediction_time + interval '30 days' as window_end
    from decisions
),
monthly as (
    select customer_id, date_trunc('month', available_at) as month, sum(amount) as spent -- or: select customer_id, date_trunc('month', paid_at) as month, sum(amount) as spent
    from payments
    group by 1, 2
),
trend as (
    select w.decision_id, avg(m.spent) as monthly_mean, stddev(m.spent) as monthly_spread
    from windows w
    join monthly m on m.customer_id = w.customer_id
    where m.month < date_trunc('month', w.window_end) -- or: where m.month <= date_trunc('month', w.window_end)
    group by w.decision_id
),
recent as (
    select distinct on (w.decision_id) w.decision_id, p.amount, p.details ->> 'method' as method
    from windows w, payments p
    where p.customer_id = w.customer_id and p.available_at > w.window_start
        and p.available_at <= w.window_end -- or: and (p.available_at <= w.window_end or p.status = 'pending')
    order by w.decision_id, p.available_at desc
)
select
    d.decision_id,
    d.prediction_time,
    coalesce(t.monthly_mean, 0)::numeric(12, 2) as monthly_mean,
    r.method,
    x.median_amount,
    exists (
        select 1 from payments p
        where p.customer_id = d.customer_id and p.status in ('late', 'failed')
            and not p.available_at > d.prediction_time -- or: and not p.paid_at > d.prediction_time
    ) as ever_late
from decisions d
left join trend t on t.decision_id = d.decision_id
left join recent r on r.decision_id = d.decision_id
cross join lateral (
    select percentile_cont(0.5) within group (order by amount) as median_amount
    from payments
    where payments.customer_id = d.customer_id and available_at::date < prediction_time::date -- or: where payments.customer_id = d.customer_id
) x
);
