select customer_id, lifetime_value > 50 as is_large from {{ ref('customers') }}
