{% set grain = 'week' %}

select {{ dbt.date_trunc(grain, 'o.ordered_on') }} as {{ grain }}, s.is_large, sum(o.total) as revenue
from {{ ref('orders') }} as o
join {{ ref('segments', v=1) }} as s on o.customer_id = s.customer_id
group by 1, 2
