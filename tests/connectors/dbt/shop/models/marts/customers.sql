with spending as (
    select customer_id, count(id) as number_of_orders, sum(total) as lifetime_value
    from {{ ref('orders') }}
    group by customer_id
)

select c.*, countries.country, s.number_of_orders, s.lifetime_value
from {{ ref('shop', 'stg_customers') }} as c
left join spending as s on c.customer_id = s.customer_id
left join {{ ref('countries') }} as countries on c.country_code = countries.code
