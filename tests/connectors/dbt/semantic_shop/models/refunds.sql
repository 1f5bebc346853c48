select id as refund_id, order_id, refunded_at, cents / 100.0 as amount from {{ source('raw', 'refunds') }}
