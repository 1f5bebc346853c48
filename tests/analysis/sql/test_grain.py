import pytest

from analysis.sql.compare import compare

SCHEMAS = {"t": ["a", "b", "c"], "u": ["a", "d", "e"]}
FORMS = [
    "select a{}, sum(c) s from t group by all",
    "select distinct a{} from t",
    "select a{0} from t union select a{0} from t where c > 1",
]


def found(sql, item):
    differences = compare(sql.format(""), sql.format(f", {item}"), "duckdb", SCHEMAS, SCHEMAS)
    undone = compare(sql.format(f", {item}"), sql.format(""), "duckdb", SCHEMAS, SCHEMAS)
    assert [each.kind.replace("removed", "added") for each in undone] == [each.kind for each in differences]
    return {each.kind: each.affected for each in differences}


@pytest.mark.parametrize("sql", FORMS)
@pytest.mark.parametrize("item", ["b x", "a + b x", "random() x", "unnest([a, 1]) x"])
def test_a_column_that_splits_the_groups_changes_the_grain(sql, item):
    kinds = found(sql, item)
    assert kinds["column_added"] == ("x",) and "a" in kinds["grouping_changed"]


@pytest.mark.parametrize("sql", FORMS)
@pytest.mark.parametrize(
    "item", ["1 x", "a x", "upper(a) || 'z' x", "current_date x", "(select max(d) from u) x"]
)
def test_a_constant_or_a_function_of_the_keys_does_not(sql, item):
    assert found(sql, item) == {"column_added": ("x",)}


@pytest.mark.parametrize(
    ("sql", "item"),
    [
        (FORMS[0], "max(b) x"),
        (FORMS[1], "sum(b) over (partition by a) x"),
        ("select distinct a{} from t group by a", "sum(b) x"),
        ("select a{0} from t union all select a{0} from t", "b x"),
    ],
)
def test_nor_does_an_aggregate_or_a_union_all(sql, item):
    assert found(sql, item) == {"column_added": ("x",)}


@pytest.mark.parametrize(
    ("sql", "item"),
    [
        (FORMS[1], "sum(b) over (partition by a order by c) x"),
        (FORMS[1], "(select max(d) from u where u.e = t.b) x"),
        ("select distinct a{} from t group by a, c", "sum(b) x"),
        ("select distinct t.a{} from t left join (select d, 1 one from u) p on b = d", "one x"),
    ],
)
def test_what_only_looks_like_one_does(sql, item):
    assert "grouping_changed" in found(sql, item)


def test_a_label_for_each_branch_of_a_union_stops_rows_from_merging():
    before, after = "select a from t union select a from u", "select a, 1 x from t union select a, 2 from u"
    assert "grouping_changed" in {each.kind for each in compare(before, after, None, SCHEMAS, SCHEMAS)}


def test_a_key_in_a_cte_changes_the_columns_made_from_it():
    sql = "with p as (select a{}, sum(c) s from t group by all) select max(s) top from p"
    assert found(sql, "b") == {"grouping_changed": ("top",)}
    assert found(sql, "a + 1 x") == {}


def test_a_column_that_leaves_the_keys_for_an_aggregate_is_one_edit():
    before, after = "select a, b from t group by a, b", "select a, max(b) as b from t group by a"
    [found] = compare(before, after, "duckdb", SCHEMAS, SCHEMAS)
    assert found.summary == "`GROUP BY a, b` became `GROUP BY a`, and it now takes the `MAX` of `b`"
    assert (found.affected, found.moves_rows) == (("a", "b"), True)
