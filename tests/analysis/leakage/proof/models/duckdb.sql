with applications as (
    select * from "lake"."main"."stg_applications"
),
payments as (
    select * exclude (_loaded_by) from "lake"."raw"."payments"
),
spine as (
    select application_id, customer_id, applied_at as prediction_time, channel
    from applications
    where not is_test
),
cleaned as (
    select
        payment_id,
        customer_id,
        amount_cents / 100.0 as amount,
        lower(status) as status,
        available_at as known_at, -- or: paid_at as known_at,
        amount - lag(amount) over (
            partition by customer_id order by known_at, payment_id -- or: partition by customer_id order by paid_at
        ) as step
    from payments
    qualify row_number() over (partition by payment_id order by available_at) = 1 -- or: qualify row_number() over (partition by payment_id order by available_at desc) = 1
),
history as (
    select
        s.application_id,
        count(c.payment_id) as payments_90d,
        sum(c.amount) filter (where c.status = 'late') as late_amount,
        arg_max(c.step, c.known_at) as last_step,
        date_diff('day', max(c.known_at), any_value(s.prediction_time)) as days_quiet
    from spine s
    left join cleaned c
        on c.customer_id = s.customer_id
        and c.known_at between s.prediction_time - interval 90 day and s.prediction_time -- or: and c.known_at >= s.prediction_time - interval 90 day
    group by all
),
latest as (
    select s.application_id, c.status
    from spine s
    asof left join cleaned c on c.customer_id = s.customer_id and s.prediction_time >= c.known_at -- or: asof left join cleaned c on c.customer_id = s.customer_id and s.prediction_time < c.known_at
),
final as (
    select spine.*, history.* exclude (application_id), latest.status as last_status
    from spine
    left join history using (application_id)
    left join latest using (application_id)
)
select * from final order by all
