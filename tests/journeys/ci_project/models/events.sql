{{ config(materialized='incremental', unique_key='id') }}
select id, amount, day, '{{ run_started_at }}' as loaded_at
from {{ ref('paid') }}
{% if is_incremental() %}
where day >= (select max(day) - {{ var('lookback') }} from {{ this }})
{% endif %}
