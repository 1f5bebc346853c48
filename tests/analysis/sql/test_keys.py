"""What a query proves unique, and which joins can therefore not fan out."""

import pytest

from analysis.sql.lineage import lineage
from analysis.sql.results import RowRole

SCHEMAS = {"t": ["a", "b", "c"], "u": ["a", "d", "e"]}
NUMBER = "row_number() over (partition by a order by c)"

KEYS = {
    "select a, sum(b) s from t group by 1": "a",
    "select a as k, b, count(*) n from t group by all": "b k",
    "select distinct a, b from t": "a b",
    "select distinct on (a) a, b from t order by a, c": "a",
    "select a from t union select a from u": "a",
    f"select a, b from t qualify {NUMBER} = 1": "a",
    f"select a, b from t where b > 0 qualify 1 >= {NUMBER}": "a",
    f"with w as (select *, {NUMBER} n from t where b > 0) select a, b from w where n < 2": "a",
    f"select a, {NUMBER} n from t": "a n",
    "select a, s from (select a, b, sum(c) s from t group by a, b) g where b = 'x'": "a",
    "select g.a, h.n from (select distinct a from t) g left join (select a, count(*) n from u group by a) h"
    " using (a)": "a",
    "select x.* from (select arg_max(t, c) x from t group by a)": "a",
    "select (array_agg({'k': a, 'v': b} order by c)[1]).* from t group by a": "k",
    "select max(a) m from t": "",
    "select x.* from (select arg_max(t, c) x from t group by a % 2)": None,
    "select x.* from (select lag(any_value(t)) over () x from t group by a)": None,
    "select x.k from (select any_value(a) x from t group by a)": None,
    "select a, b from t": None,
    "select a from t group by a, b": None,
    "select a from t group by rollup (a)": None,
    "select a from t group by a with rollup": None,
    "select a % 2 a from (select distinct a from t) g": None,
    "select distinct a from t union all select distinct a from u": None,
    f"select a from t qualify {NUMBER} <= 2": None,
    f"select a from t qualify {NUMBER} = 1 or b > 0": None,
    f"select a from t qualify {NUMBER} = b": None,
    "select a from t qualify rank() over (partition by a order by c) = 1": None,
    f"select w.a from (select a, {NUMBER} n from t) w join u on e = 1 where n = 1": None,
    "select g.a from (select distinct a from t) g left join u using (a)": None,
    "select a, unnest(bs) b from (select a, list(b) bs from t group by a) g": None,
    "insert into u select a, max(b), max(c) from t group by a": None,
}
GROUPED = "(select a, d, max(e) e from u group by a, d) g"
JOINS = {
    f"{GROUPED} on g.a = t.a and g.d = t.b": False,
    f"{GROUPED} on t.a + 1 = g.a and g.d = 'x'": False,
    f"{GROUPED} on g.a = t.a and g.d = t.b and g.e > t.c": False,
    "(select count(*) e from u) g on true": False,
    f"{GROUPED} using (a)": True,
    f"{GROUPED} on g.a = t.a and g.d > t.b": True,
    f"{GROUPED} on g.a = t.a or g.d = t.b": True,
    f"{GROUPED} on g.a = t.a and g.d = g.e": True,
    f"{GROUPED} on g.a = t.a and g.d = coalesce(t.b, g.d)": True,
    f"{GROUPED} on g.a = t.a and abs(g.d) = t.b": True,
    f"{GROUPED} on g.a = t.a and g.d = any(t.b)": True,
    "(select a, b from t group by a, b) g on g.a = t.a and t.b = 1": True,
    "u g using (a)": True,
}


@pytest.mark.parametrize(("sql", "key"), KEYS.items())
def test_a_key_is_claimed_only_where_the_sql_proves_it(sql, key):
    assert lineage(sql, "duckdb", SCHEMAS).unique == (() if key is None else (tuple(key.split()),))


@pytest.mark.parametrize(("join", "fans_out"), JOINS.items())
def test_a_left_join_can_fan_out_unless_it_settles_a_key(join, fans_out):
    found = lineage(f"select t.c from t left join {join}", "duckdb", SCHEMAS)
    assert (RowRole.REPEATS in {each.role for each in found.row_influences}) is fans_out
