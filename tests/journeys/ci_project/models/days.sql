select day from {{ ref('stg_orders') }}
