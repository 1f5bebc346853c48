select id, {{ kit.euros('cents') }} as amount, tax, status, day
from {{ ref('raw_orders') }}
