"""SQL that has passed the guard gives the results that its own text gives, in real databases."""

import duckdb
import psycopg
import pytest

from analysis.measuring.guard import checked_query, runnable
from analysis.measuring.warehouse import Permissions
from tests.postgres import temporary_postgres

TABLE = """
    CREATE TABLE t AS SELECT i, CAST(n AS numeric(9, 3)) AS n, s, CAST(ts AS timestamp) AS ts,
        CAST(CAST(ts AS timestamp) AS date) AS d, CAST(j AS {json}) AS j, a
    FROM (VALUES
        (7, 2.505, ' Ab.c ', '2024-01-31 23:30:00.5', '{{"a": {{"b": 1}}, "a.b": 2, "0": 3, "it''s": 4}}',
         ARRAY[3, 1, 2]),
        (-3, -0.5, 'a', '2023-12-31 00:00:00', '[5, 6]', ARRAY[4]),
        (2, 100, 'b,a', '2024-02-29 12:00:00', '{{"a": "x"}}', ARRAY[2, NULL]),
        (NULL, NULL, NULL, NULL, NULL, NULL)
    ) AS given (i, n, s, ts, j, a)
"""
# Each line is a query, or what one selects from that table.
EVERYWHERE = r"""
    i / 2, n / 3, i % 4, -i ^ 2, 2 ^ i ^ 2, 1 - -i, i::float / 3, n::numeric / 7, n::int, n::real, 1e3
    log(abs(n)), log(2, abs(n)), ln(abs(n)), round(n, 2), ceil(n), floor(n), trunc(n), mod(i, 4), power(i, 2)
    n::decimal(5), s::varchar(2), s::char(3), s::char, i::text, i::smallint, n::double precision
    concat(s, NULL, i), s || NULL, concat_ws('-', s, i), greatest(i, NULL), least(i, 0), nullif(i, 2)
    substring(s FROM 2 FOR 2), substring(s, 2), substr(s, 0, 2), position('a' IN s), left(s, -1), length(s)
    trim(s), trim(BOTH 'a' FROM s), trim(LEADING ' ' FROM s), trim(s, 'a'), split_part(s, ',', 2), md5(s)
    s ~ 'a', s !~ 'a', s LIKE 'a%', s NOT ILIKE '%B%', s SIMILAR TO 'a', s LIKE 'a!%' ESCAPE '!'
    regexp_replace(s, '\w', 'x'), regexp_replace(s, '\w', 'x', 'g'), replace(s, 'a', ''), chr(65)
    date_trunc('week', d), date_trunc('month', ts), date_part('second', ts), date_part('year', d) / 100
    extract(dow FROM d), extract(epoch FROM ts), extract('isodow' FROM d), extract(milliseconds FROM ts)
    d + 1, d - date '2024-01-01', ts + interval '1 month', ts - interval '1 day 2 hours', interval '1' day
    ts + i * interval '1 hour', ts + (i || ' days')::interval, d + interval '1 year' - interval '1 day'
    ts + interval '1.5 days', ts + interval '1.5 months', ts + interval '-1 week', interval '01:30'
    age(ts, d)
    ts AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo', ts::timestamp(0), ts::time, date(ts), now() > ts
    j -> 'a', j ->> 'a', j -> 'a' ->> 'b', j ->> 'a.b', j ->> 0, j ->> '0', j ->> -1, j ->> s, j ->> 'it''s'
    coalesce(j -> 'a', j), (j -> 'a' ->> 'b')::int + 1, coalesce(j -> 'a' ->> 'b', '')
    count(j -> 'a')
    a[1], a[1:2], a[i], 2 = ANY(a), array_length(a, 1), array_to_string(a, '-'), a || a, a @> ARRAY[2]
    i IS NOT NULL, i IS DISTINCT FROM 2, i NOT IN (2, NULL), i NOT BETWEEN 0 AND 3, (i > 0) IS NOT TRUE
    i NOT IN (SELECT 2), NOT i = 2 AND i > 0 OR s = 'a', CASE i WHEN 2 THEN 1 END, i & 3 | 8
    i IS NOT NULL IS NULL, i > 0 IS NOT NULL, i IS NOT NULL::int, i NOT IN (2) IS TRUE
    rank() OVER (ORDER BY i), rank() OVER (ORDER BY i DESC), rank() OVER (ORDER BY i DESC NULLS LAST)
    rank() OVER (ORDER BY i NULLS FIRST), lag(i, 1, 0) OVER (ORDER BY i), last_value(i) OVER (ORDER BY i)
    sum(i) OVER (ORDER BY i ROWS 1 PRECEDING), count(*) FILTER (WHERE i > 0) OVER ()
    avg(i), count(DISTINCT s), count(DISTINCT (i, s)), stddev(n), variance(n), corr(i, n), bool_or(i > 0)
    string_agg(s, '|' ORDER BY i DESC), array_agg(i ORDER BY i), array_agg(DISTINCT i ORDER BY i DESC)
    percentile_cont(0.25) WITHIN GROUP (ORDER BY i DESC), percentile_disc(0.5) WITHIN GROUP (ORDER BY n)
    mode() WITHIN GROUP (ORDER BY sign(i))
    'it''s', 'a\', '\''; SELECT 1 --', $$a'b\$$, $x$ $$ ' $x$, E'a\'b\\', E'\n\t\d\x41', '/* -- %s :a ? $1'
    i AS "a""b", i AS "c\", i AS "d'; --", i AS "$$"
    SELECT DISTINCT ON (sign(i)) i FROM t ORDER BY sign(i) DESC, i
    SELECT i FROM t ORDER BY i DESC OFFSET 1 FETCH FIRST 2 ROWS ONLY
    SELECT i FROM t UNION ALL SELECT 2 INTERSECT SELECT 2 EXCEPT ALL SELECT 7 ORDER BY 1
    SELECT sign(i), count(*) FROM t GROUP BY ROLLUP (sign(i)) ORDER BY 1, 2
    SELECT x, i FROM t, unnest(a) AS u(x) ORDER BY 1, 2
    SELECT g.day FROM generate_series(date '2024-01-01', date '2024-01-03', interval '1 day') AS g(day)
    WITH RECURSIVE r(k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM r WHERE k < 3) SELECT * FROM r
"""
ONLY = {
    "duckdb": r"""
    i // 2, i ** 2, try_cast(s AS int), n::decimal, if(i > 0, 1, 0), ifnull(i, 0), s.upper().trim(), len(a)
    date_diff('day', d, ts), datediff('month', d, ts), date_add(d, interval 1 day), strftime(ts, '%-d %b %y')
    strptime('1/2/24', '%d/%m/%y'), epoch_ms(ts), dayofweek(d), last_day(d), d + interval (i) day, hash(s)
    regexp_extract(s, '(a)', 1), regexp_matches(s, 'a'), string_split(s, ','), s[2:3], a[-1], {'k': i}.k
    list_transform(a, lambda x: x + 1), list_sort(a, 'DESC'), struct_pack(k := i), range(3), [x FOR x IN a]
    json_extract_string(j, '$.a.b'), j ->> '$.a.b', j ->> '$[#-1]', j -> '/a/b', json_object('k', i)
    list(i ORDER BY i), median(n), quantile_cont(i, 0.3), arg_max(s, i), max_by(s, i), first(s ORDER BY i)
    count_if(i > 9), any_value(s ORDER BY i), string_agg(s ORDER BY s), max(i, 2), count()
    last_value(i IGNORE NULLS) OVER (ORDER BY i), ts::datetime, ts::timestamp_ms, i::hugeint
    SELECT * EXCLUDE (j) REPLACE (i + 1 AS i) FROM t QUALIFY row_number() OVER (ORDER BY i) = 1
    SELECT s, sum(i) FROM t GROUP BY ALL ORDER BY ALL
    SELECT * FROM (SELECT s, i FROM t) PIVOT (sum(i) FOR s IN ('a', 'b,a'))
    SELECT * FROM (FROM t SELECT i) ORDER BY 1
    SELECT unnest(generate_series(1, 2)), * FROM range(2)
    """,
    "postgres": r"""
    to_char(ts, 'FMDD Mon IYYY "at" HH24'), to_date('1/2/24', 'DD/MM/YY'), to_timestamp(i), initcap(s)
    j #> '{a,b}', j #>> '{a,b}', j ? 'a', j @> '{"0": 3}', j - 'a', jsonb_extract_path_text(j, 'a', 'b')
    json_extract_path_text(j::json, 'a'), jsonb_build_object('k', i), s ~* 'A', substring(s FROM '[a-z]+')
    json_agg(i ORDER BY i), jsonb_agg(i ORDER BY i), jsonb_object_agg(coalesce(s, ''), i)
    ARRAY(SELECT 1), cardinality(a), interval '1' year, i # 1, pg_catalog.lower(s), s COLLATE "C", div(i, 2)
    SELECT generate_series(1, 2), unnest(ARRAY[1, 2])
    SELECT e.key, e.value FROM t, LATERAL jsonb_each(j) AS e WHERE i = 7
    SELECT u.x, u.k FROM unnest(ARRAY[5, 6]) WITH ORDINALITY AS u(x, k)
    """,
}


def queries(dialect):
    lines = filter(None, map(str.strip, (EVERYWHERE + ONLY[dialect]).splitlines()))
    return [line if line.startswith(("SELECT", "WITH")) else f"SELECT {line} FROM t" for line in lines]


@pytest.fixture(scope="module")
def duckdb_connection():
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        yield connection.execute(TABLE.format(json="json"))


@pytest.fixture(scope="module")
def postgres_connection():
    with temporary_postgres() as url:
        address = url.set(drivername="postgresql").render_as_string()
        with psycopg.connect(address, autocommit=True) as connection:
            connection.execute(TABLE.format(json="jsonb"))
            yield connection


def outcome(connection, sql):
    cursor = connection.execute(sql)
    return [str(column[1]) for column in cursor.description], repr(cursor.fetchall())


@pytest.mark.parametrize(("dialect", "sql"), [(dialect, sql) for dialect in ONLY for sql in queries(dialect)])
def test_what_is_run_gives_the_types_and_values_of_what_was_written(request, dialect, sql):
    connection = request.getfixturevalue(f"{dialect}_connection")
    again = runnable(checked_query(sql, dialect, Permissions()), dialect, Permissions())
    assert outcome(connection, again) == outcome(connection, sql), again
