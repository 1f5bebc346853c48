select id as customer_id, segment from {{ source('raw', 'customers') }}
