"""Comparing queries over tables that have no schema."""

import pytest

from analysis.sql.compare import compare


def told(before, after):
    return [each.summary for each in compare(before, after, "duckdb", {}, {})]


@pytest.mark.parametrize(
    "sql",
    [
        "select *{0} from t",
        "with c as (select *{0} from t) select * from c",
        "select *{0} from t union all select *{0} from u",
        "select *{0} from t union all select id, amount from u",
    ],
)
def test_a_column_that_a_star_leaves_out_is_named(sql):
    whole, without = sql.format(""), sql.format(" exclude (tax)")
    assert (told(whole, without), told(without, whole)) == (["`tax` was removed"], ["`tax` was added"])


@pytest.mark.parametrize(
    "after", ["select distinct * exclude (tax) from t", "select distinct * exclude (tax) from u"]
)
def test_it_does_not_hide_what_else_happens_to_the_rows(after):
    found = told("select distinct * from t", after)
    assert "`tax` was removed" in found and len(found) > 1


def test_a_subquery_does_not_read_an_item_of_the_select_around_it():
    sql = "select {} as day from t where ts > (select max(day) from earlier)"
    assert told(sql.format("ts"), sql.format("ts + 1")) == ["`day`: `ts` became `ts + 1`"]


def test_a_file_and_a_table_function_go_by_their_names():
    found = told("select id from '../data/games/scores.csv'", "select id from read_parquet('scores')")
    assert found[0].startswith("it now reads `READ_PARQUET(…)`, not `games/scores.csv`")


def test_a_join_that_turns_round_and_becomes_outer_says_both():
    found = told("select t.a from t join u on t.id = u.id", "select t.a from u left join t on t.id = u.id")
    assert found == ["the order of its joins `t, u` became `u, t`, and `INNER` became `LEFT`"]


def test_two_edits_that_read_alike_when_clipped_stay_two():
    join = " left join u as {0} on t.a_column_with_a_long_name = t.another_column_with_a_long_name + {0}.id"
    assert len(told("select t.a from t", "select t.a from t" + join.format("x") + join.format("y"))) == 2
