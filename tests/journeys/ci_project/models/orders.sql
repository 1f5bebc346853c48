select {{ kit.all_but(ref('stg_orders'), ['status']) }}
from {{ ref('stg_orders') }}
where day >= '{{ var("start") }}'
