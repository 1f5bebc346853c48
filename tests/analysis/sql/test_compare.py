import pytest

from analysis.sql.compare import compare

SCHEMAS = {"db.s.t": ["a", "b", "c"], "db.s.u": ["a", "d", "e"], "db.s.v": ["a", "b", "c"]}
UNKNOWN = dict.fromkeys(SCHEMAS, ())
MIRRORED = {"column_added": "column_removed", "column_removed": "column_added"}

SAME = [
    ("select a x from t", '-- why\nSELECT ("a") AS X /* so */ FROM db.s."t";'),
    ("with p as (select a from t) select p.a from p", "with q as (select a from t) select z.a from q z"),
    (
        "select a, b from t where a > 1 and (b = c and c < 2)",
        "select b, a from t where 2 > c and c = b and a > 1",
    ),
    ("select t.b from t join u on t.a = u.a", "select x.b from t x inner join u y on y.a = x.a"),
    ("select t.b from t join u on t.a = u.a", "select t.b from u join t using (a)"),
    ("select a, b + 1 k, sum(c) s from t group by 1, 2", "select a, b + 1 k, sum(c) s from t group by k, a"),
    ("select a, sum(c) s from t group by all", "select a, sum(c) s from t group by a"),
    ("select a from t", "with idle as (select d from u) select a from t where 1 = 1 order by b"),
    ("select a from t where b in (1, 2)", "select a from t where b in (2, 1)"),
    ("select a from t union all select d from u", "select d as a from u union all select a from t"),
    (
        "with p as (select a from t), q as (select d from u) select a, d from p, q",
        "with q as (select d from u), p as (select a from t) select a, d from p, q",
    ),
    (
        "select (a + 1) * 2 x from t where b > 1 and c > 1",
        "with p as (select * from t where b > 1), q as (select a + 1 y, c from p)"
        " select y * 2 x from q where c > 1",
    ),
    (
        "select u.e from t left join u on t.a = u.a where t.b > 1",
        "with p as (select * from t where b > 1) select u.e from p left join u on p.a = u.a",
    ),
    (
        "select sum(a) over (partition by b, c) x from t",
        "select sum(a) over w x from t window w as (partition by c, b)",
    ),
    ("select a from t", "create or replace view w as select a from t"),
]

# A query with {} where it is edited, the two fillings, and the one difference that results.
EDITS = [
    ("select a{} from t", "", ", b + 1 x", "column_added", "x", "`x` was added, as `b + 1`", "x"),
    ("select distinct a{} from t", "", ", a + 1 b", "column_added", "b", None, "b"),
    ("select a, b + 1 {} from t", "x", "y", "column_renamed", "y", "`x` was renamed to `y`", "y"),
    (
        "with p as (select {} k, c from t) select k + 1 x, k + 2 y, c from p",
        *("a", "b", "column_rewired", "k", "`k` now comes from `t.b`, not `t.a`", "x y"),
    ),
    (
        "with p as (select a / {} k, c from t) select k total, k + 1 y, c from p",
        *("10", "100", "expression_changed", "total", "`total`: `a / 10` became `a / 100`", "total y"),
    ),
    (
        "with p as (select a / 100 a, b from t) select {} a, a + b y from p",
        *("p.a", "p.a * 2", "expression_changed", "a", "`a`: `p.a` became `p.a * 2`", "a"),
    ),
    (
        "select {}.b from t x left join t y on x.a = y.c",
        *("x", "y", "expression_changed", "b", "`b`: `x.b` became `y.b`", "b"),
    ),
    (
        "select date_trunc('{}', a) k, sum(b) s from t group by 1",
        *("DAY", "WEEK", "expression_changed", "k"),
        *("`k`: `DATE_TRUNC('DAY', a)` became `DATE_TRUNC('WEEK', a)`", "k s"),
    ),
    (
        "select c, case when a > {} then 1 else 0 end big from t",
        *("5", "-7", "threshold_changed", "big", "`big`: `a > 5` became `a > -7`", "big"),
    ),
    (
        "select case when a > 5 then {} end x from t",
        *("1", "2", "expression_changed", "x"),
        *("`x`: `CASE WHEN a > 5 THEN 1 END` became `CASE WHEN a > 5 THEN 2 END`", "x"),
    ),
    (
        "with p as (select * from u where d >= {}) select b, e from t left join p using (a)",
        *("100", "500", "threshold_changed", "d", "the filter `d >= 100` became `d >= 500`", "e"),
    ),
    (
        "select a from t where b > c - interval '{}' day",
        *("7", "30", "threshold_changed", "b"),
        *("the filter `b > c - INTERVAL '7' DAY` became `b > c - INTERVAL '30' DAY`", "a"),
    ),
    (
        "select a from t where b < '{}-01-01'",
        *(
            "2024",
            "2025",
            "threshold_changed",
            "b",
            "the filter `b < '2024-01-01'` became `b < '2025-01-01'`",
            "a",
        ),
    ),
    (
        "select a from t group by a having sum(b) > {}",
        *("1", "2", "threshold_changed", "b", "the filter `SUM(b) > 1` became `SUM(b) > 2`", "a"),
    ),
    (
        "select a from t where a in (select d from u where e > {})",
        *("1", "2", "threshold_changed", "e", "the filter `e > 1` became `e > 2`", "a"),
    ),
    (
        "select a from t where b / {} > 5",
        *("10", "20", "filter_changed", None, "the filter `b / 10 > 5` became `b / 20 > 5`", "a"),
    ),
    (
        "select a from t where c > 1 and b = '{}'",
        *("new", "New", "filter_changed", None, "the filter `b = 'new'` became `b = 'New'`", "a"),
    ),
    (
        "select a from t where {}",
        *("b > 1 and c > 1", "b > 1 or c > 1", "filter_changed", None),
        *("the filter `b > 1 AND c > 1` became `b > 1 OR c > 1`", "a"),
    ),
    ("select a from t order by b limit 5{}", "", "0", "filter_changed", None, None, "a"),
    (
        "select b, sum(e) s from t {} join u on c = d group by b",
        *("left", "inner", "join_changed", None, "`LEFT JOIN u ON c = d` became `JOIN u ON c = d`", "b s"),
    ),
    (
        "with p as (select * from u where e > 0) select b, e from t {} join p on c = d",
        *("left", "inner", "join_changed", None, "`LEFT JOIN p ON c = d` became `JOIN p ON c = d`", "b e"),
    ),
    ("select a from t where b > 1 {} b < 9", "or", "and", "filter_changed", None, None, "a"),
    ("select distinct {} x, b from t", "a", "b", "column_rewired", "x", None, "x b"),
    ("select b, e from t left join u on c = {}", "d", "e", "join_changed", None, None, "e"),
    (
        "select b from t{}",
        "",
        " left join u using (a)",
        "join_changed",
        None,
        "`LEFT JOIN u USING (a)` was added",
        "",
    ),
    (
        "select sum(c) s from t group by {}",
        *("a", "a, b", "grouping_changed", None, "`GROUP BY a` became `GROUP BY a, b`", "s"),
    ),
    ("select {} a from t", "", "distinct", "grouping_changed", None, "`DISTINCT (a)` was added", "a"),
    ("select a from t union {} select d from u", "all", "", "grouping_changed", None, None, "a"),
    ("select a from t{}", "", " except select d from u", "filter_changed", None, None, "a"),
    ("select a, b + 1 x from {}", "t", "v", "sql_changed", None, "it now reads `v`, not `t`", "a x"),
    (
        "select a from t union all select d from u{}",
        *(
            "",
            " union all select b from v",
            "sql_changed",
            None,
            "a UNION branch that reads `v` was added",
            "a",
        ),
    ),
    ("select a from t{}", "", " union all select d from u", "sql_changed", None, None, "a"),
    (
        "insert into {} (a) select a from t",
        "u",
        "v",
        "sql_changed",
        None,
        "it now writes to `v`, not `u`",
        "",
    ),
]


def differences(before, after, schemas=SCHEMAS):
    return compare(before, after, None, schemas, schemas)


@pytest.mark.parametrize("schemas", [SCHEMAS, UNKNOWN], ids=["known", "unknown"])
@pytest.mark.parametrize(("before", "after"), SAME)
def test_another_way_of_writing_the_same_is_no_difference(before, after, schemas):
    assert differences(before, after, schemas) == ()


@pytest.mark.parametrize(("sql", "old", "new", "kind", "column", "summary", "affected"), EDITS)
def test_one_edit_is_one_difference_and_its_undoing_the_mirror_image(
    sql, old, new, kind, column, summary, affected
):
    (done,) = differences(sql.format(old), sql.format(new))
    assert (done.kind, done.column, done.affected) == (kind, column, tuple(affected.split()))
    assert summary in (None, done.summary)
    (undone,) = differences(sql.format(new), sql.format(old))
    assert (undone.kind, undone.before, undone.after) == (MIRRORED.get(kind, kind), done.after, done.before)
    assert undone.column == (done.before if kind == "column_renamed" else column)


def test_several_edits_are_told_one_by_one():
    sql = "with p as (select a, b * {} k from t where c > {}) select a {}, {}(k) s from p group by a"
    found = differences(sql.format(2, 1, "x", "sum"), sql.format(3, 9, "y", "max"))
    assert {each.summary for each in found} == {
        "`x` was renamed to `y`",
        "the filter `c > 1` became `c > 9`",
        "`s`: `SUM(k)` became `MAX(k)`",
        "`s`: `b * 2` became `b * 3`",
    }


def test_a_filter_that_crosses_a_limit_is_a_change():
    (found,) = differences(
        "select a from t where a > 1 limit 5", "select a from (select a from t limit 5) q where a > 1"
    )
    assert found.summary == "the filter `a > 1` now applies after `LIMIT 5`"


def test_a_star_that_passes_on_an_upstream_change_is_no_difference():
    wider = {"db.s.t": ["a", "b", "z"]}
    assert compare("select * from t", "select * from t", None, SCHEMAS, wider) == ()
    assert compare("select distinct * from t", "SELECT DISTINCT * FROM t -- all", None, SCHEMAS, wider) == ()


def test_a_star_spelt_out_without_one_column_drops_it():
    (found,) = differences("select * from t", "select a, b from t")
    assert (found.kind, found.column) == ("column_removed", "c")


def test_a_change_behind_an_unexpanded_star_may_affect_any_column():
    (found,) = differences("select * from t", "select * from t where a > 1", UNKNOWN)
    assert (found.kind, found.affected) == ("filter_changed", ())


def test_columns_inserted_by_position_may_not_change_places():
    assert differences("insert into w select a, b from t", "insert into w select b, a from t")


def test_a_long_expression_is_clipped_around_the_edit():
    sql = "select " + " + ".join(["a * b"] * 40) + " + {}(c) + " + " + ".join(["b"] * 40) + " as x from t"
    (found,) = differences(sql.format("abs"), sql.format("floor"))
    _, _, _, before, _, after, _ = found.summary.split("`")
    assert "ABS(c)" in before and "FLOOR(c)" in after
    assert len(before) <= 80 < len(found.before)
