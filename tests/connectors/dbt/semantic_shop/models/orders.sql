select id as order_id, customer_id, ordered_at, country, status, contact, cents / 100.0 as amount
from {{ source('raw', 'orders') }}
