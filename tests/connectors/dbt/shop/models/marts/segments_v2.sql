select customer_id, case when lifetime_value > 50 then 'large' else 'small' end as segment
from {{ ref('customers') }}
