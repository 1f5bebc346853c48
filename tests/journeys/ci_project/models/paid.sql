{{ config(materialized='ephemeral') }}
select id, amount, day from {{ ref('stg_orders') }} where status = 'paid'
