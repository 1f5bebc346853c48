{{ config(materialized='incremental', unique_key='id') }}

select o.*, t.coupon_amount, t.total
from {{ ref('stg_orders') }} as o
left join {{ ref('order_totals') }} as t on o.id = t.order_id
{% if is_incremental() %}
where o.ordered_on >= (select max(ordered_on) from {{ this }})
{% endif %}
