select id as payment_id, order_id, method, {{ to_euros('amount') }} as amount
from {{ source('raw', 'payments') }}
where amount >= {{ var('smallest_payment', 100) }}
