-- Ninety days of orders from 1 December 2025, with none on the tenth. It runs in DuckDB and PostgreSQL.
create schema raw;
create table raw.customers as
select n as id, case when n % 4 = 0 then 'business' else 'consumer' end as segment
from generate_series(0, 199) as numbers(n);
create table raw.orders as
select
    n as id,
    (n * 7) % 200 as customer_id,
    timestamp '2025-12-01' + (n - n % 120) / 120 * interval '1 day' + (n % 120) * interval '12 minutes' as ordered_at,
    case n % 3 when 0 then 'DE' when 1 then 'FR' else 'US' end as country,
    case when n % 11 = 0 then 'cancelled' else 'paid' end as status,
    'buyer' || n % 2000 || '@example.com' as contact,
    2000 + (n * 37) % 1013 as cents
from generate_series(0, 10799) as numbers(n)
where n not between 1080 and 1199;
create table raw.refunds as
select id, id as order_id, ordered_at + interval '1 hour' as refunded_at, cents - 1500 as cents
from raw.orders
where id % 13 = 0;
