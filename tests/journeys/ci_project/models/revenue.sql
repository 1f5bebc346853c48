select
    day,
    sum(amount) as revenue,
    sum(tax) as tax
from {{ ref('orders') }}
group by day
