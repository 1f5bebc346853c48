"""Edits whose effect lies outside the query's text: in stored rows, or in SQL that is written from data."""

import pytest

from analysis.gate import GateVerdict
from tests.connectors.dbt.projects import checked, kinds, project, summaries

RAW = " from {{ ref('raw') }}"
CODES = "code,country\nDE,Germany\nFR,France\n"
VALUES = {"values_of": "(table) %}{{ return(run_query('select code from ' ~ table).columns[0]) }}"}
PIVOT = "select {% for code in values_of(ref('codes')) %}1 as in_{{ code }}, {% endfor %}id" + RAW
CAPTURED = "{% set q %}select code from {{ ref('codes') }}{% endset %}select {{ run_query(q)[0][0] }} as c"
JOINED = "select {{ values_of(ref('raw'))[0] }} as c from {{ ref('codes') }}"


def seed_edited(tmp_path, text, reader):
    sides = (project({}, VALUES, codes_csv=csv, wide=reader) for csv in (CODES, text))
    return checked(tmp_path, *sides, codes="code country")


@pytest.mark.parametrize("reader", [PIVOT, CAPTURED, (PIVOT, "select 1 as in_DE, 1 as in_FR, id from @raw")])
def test_a_value_lost_from_a_seed_may_take_a_column_that_is_named_after_it(tmp_path, reader):
    result = seed_edited(tmp_path, CODES.replace("DE", "GER"), reader)
    assert result.verdict is GateVerdict.COULD_NOT_TELL
    assert result.reasons[0].summary.startswith(
        "wide: its SQL is written from the rows of the edited seed codes"
    )


def test_a_row_added_to_such_a_seed_is_a_warning(tmp_path):
    result = seed_edited(tmp_path, CODES + "IT,Italy", PIVOT)
    assert result.verdict is GateVerdict.CLEAR
    assert "wide: its SQL is written from the rows of the edited seed codes" in summaries(result)


def test_a_seed_that_is_only_selected_from_writes_no_sql(tmp_path):
    result = seed_edited(tmp_path, CODES.replace("DE", "GER"), JOINED)
    assert (result.verdict, kinds(result)) == (GateVerdict.CLEAR, [("codes", "sql_changed")])


def leaving_out(tmp_path, names, reader, rest="", **tables):
    star = "select {{{{ dbt_utils.star(ref('raw'), except={}) }}}}{}"
    before = project({}, a=star.format([], RAW), b=reader)
    after = project({}, a=star.format(names, rest or RAW), b=reader)
    return checked(tmp_path, before, after, raw="", **tables)


@pytest.mark.parametrize("held", ["", "id", "id tax"])
def test_a_column_that_a_star_over_unknown_columns_now_leaves_out_is_removed(tmp_path, held):
    result = leaving_out(tmp_path, ["tax"], "select id from {{ ref('a') }}", a=held)
    assert (result.verdict, summaries(result)) == (GateVerdict.CLEAR, ["a: column `tax` was removed"])


@pytest.mark.parametrize("held", ["", "id", "id tax"])
@pytest.mark.parametrize("rest", [RAW, RAW + " where id > 0"])
def test_what_still_reads_it_is_blocked(tmp_path, rest, held):
    result = leaving_out(tmp_path, ["tax"], "select sum(tax) as tax from {{ ref('a') }}", rest, a=held)
    assert result.verdict is GateVerdict.BLOCKED


def test_a_column_that_is_left_out_and_computed_anew_is_not_lost(tmp_path):
    result = leaving_out(tmp_path, ["tax"], "select tax from {{ ref('a') }}", ", abs(tax) as tax" + RAW)
    assert result.verdict is GateVerdict.CLEAR and result.changes


@pytest.mark.parametrize(("materialized", "reached"), [("incremental", ["total"]), ("table", [])])
def test_other_values_of_the_unique_key_reach_every_reader(tmp_path, materialized, reached):
    model = (
        f'{{{{ config(materialized="{materialized}", unique_key="key") }}}}select md5(@) as key, amount' + RAW
    )
    total = "select sum(amount) as amount from {{ ref('a') }}"
    sides = (project({}, a=model.replace("@", key), total=total) for key in ("id || day", "id"))
    [item] = checked(tmp_path, *sides).changes
    assert [hit.asset.name for group in item.impact.groups for hit in group.hits] == reached
    assert ("`key` is in its `unique_key`" in item.change.summary) is bool(reached)


def test_a_materialization_is_one_edit_with_its_settings(tmp_path):
    table, incremental = 'materialized="table"', 'materialized="incremental", unique_key="id"'
    sides = (project({}, a=f"{{{{ config({each}) }}}}select id{RAW}") for each in (table, incremental))
    assert summaries(checked(tmp_path, *sides)) == [
        "a: the setting `materialized` went from `table` to `incremental`, with `unique_key` `id`"
    ]


def test_a_model_that_cannot_be_rendered_has_one_line(tmp_path):
    model = "{% set rows = run_query('select 1') %}select id from {{ ref('@') }}"
    before = project({}, stg="select id" + RAW, a=model.replace("@", "raw"))
    after = project({}, stg="select id" + RAW, a=model.replace("@", "stg"), b=model.replace("@", "raw"))
    result = checked(tmp_path, before, after)
    assert [summary.partition("; its SQL needs the warehouse")[0] for summary in summaries(result)] == [
        "a: now reads stg and no longer reads raw",
        "b: new in the catalog",
    ]
    assert (result.verdict, result.blind_spots) == (GateVerdict.COULD_NOT_TELL, ())


def test_no_logic_moves_into_a_model_whose_macro_lists_other_columns(tmp_path):
    both = "{{ dbt_utils.union_relations([ref('a'), ref('b')]) }}"
    before = project({}, a="select id, true as x" + RAW, b="select id, true as y" + RAW, both=both)
    after = project(
        {}, a="select id, true as x, false as y" + RAW, b="select id, true as y, false as x" + RAW, both=both
    )
    result = checked(tmp_path, before, after)
    assert {("a", "column_added"), ("b", "column_added")} <= set(kinds(result))
    assert summaries(result)[2:] == [
        "both: its macro now finds other columns upstream, which changes `x` and `y`"
    ]


@pytest.mark.parametrize(
    ("section", "key"),
    [("meta", "external_location"), ("source_meta", "external_location"), ("external", "location")],
)
def test_a_source_that_names_other_files_is_a_warning(tmp_path, section, key):
    def reading(path):
        source = {"unique_id": "source.shop.lake.files", "resource_type": "source", "name": "files"}
        source |= {"database": "shop", "schema": "main", section: {key: path}}
        return project({}, sections={"sources": {source["unique_id"]: source}})

    assert summaries(checked(tmp_path, reading("old.csv"), reading("old.csv"), files="id")) == []
    result = checked(tmp_path, reading("old.csv"), reading("new.csv"), files="id")
    assert (result.verdict, summaries(result)) == (
        GateVerdict.CLEAR,
        ["files: its external location changed"],
    )
