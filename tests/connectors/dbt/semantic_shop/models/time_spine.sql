select cast(day as date) as date_day
from generate_series(timestamp '2024-01-01', timestamp '2026-02-28', interval '1 day') as days(day)
