"""An edited var is seen, from the project's file or from compiled SQL, or else is named as a blind spot."""

import shutil

import pytest

from analysis.catalog.catalog import Catalog
from analysis.errors import HeadwaterError
from analysis.gate import GateVerdict
from analysis.gate.overlay import Cause
from headwater.cli.commands.check_report import markdown
from tests.connectors.dbt.projects import checked, edit_of, kinds, project, summaries, urn, written

RECENT = "select id from {{ ref('raw') }} where day >= '{{ var(\"start\") }}'"
INCREMENTAL = '{{ config(materialized="incremental") }}'


def with_start(value, **models):
    return project({"vars": {"start": value}}, **(models or {"recent": RECENT}))


def test_an_edited_var_is_named_in_each_model_that_it_changes(tmp_path):
    models = {
        "recent": RECENT,
        "through_macro": "select id from {{ ref('raw') }} where {{ since() }}",
        "through_var": "select id from {{ ref('raw') }} where day > '{{ var(\"copy\") }}'",
        "by_computed_name": "select id from {{ ref('raw') }} where day > '{{ var(\"st\" ~ \"art\") }}'",
        "other": "select id from {{ ref('raw') }} where amount > {{ var('least', 1) }}",
    }
    macros = {"since": "() %}day > '{{ var('start') }}'"}
    sides = (
        project({"vars": {"start": start, "copy": "{{ var('start') }}"}}, macros, **models)
        for start in ("2024-01-01", "2020-01-01")
    )
    result = checked(tmp_path, *sides)
    assert [name for name, _ in kinds(result)] == sorted(models.keys() - {"other"})
    assert all(
        "2020-01-01" in s and s.endswith("; it uses the edited var `start`") for s in summaries(result)
    )
    assert not any("var" in spot for spot in result.blind_spots)


@pytest.mark.parametrize(
    ("old", "new", "is_change"),
    [
        ({"n": 1, "shop": {"n": 5}}, {"n": 2, "shop": {"n": 5}}, False),
        ({"n": 1}, {"n": 1, "shop": {"n": 5}}, True),
        ({"n": 1}, {"n": 1, "other_package": {"n": 5}}, False),
        ({}, {"n": 9}, False),
        ({"n": 1}, {}, True),
        ({"n": 1}, {"n": "1"}, False),
    ],
)
def test_the_value_is_the_one_that_dbt_would_take(tmp_path, old, new, is_change):
    model = "select id from {{ ref('raw') }} where amount > {{ var('n', 9) }}"
    result = checked(tmp_path, project({"vars": old}, a=model), project({"vars": new}, a=model))
    assert kinds(result) == [("a", "threshold_changed")] * is_change


def test_a_packages_own_vars_and_a_vars_file_are_read(tmp_path):
    paths = tuple(written(tmp_path / side, project({}, recent=RECENT)) for side in "ab")
    for path, start in zip(paths, ("2024-01-01", "2020-01-01"), strict=True):
        path.write_text(path.read_text().replace('"package_name": "shop"', '"package_name": "kit"'))
        (kit := path.parents[1] / "dbt_packages/kit").mkdir(parents=True)
        (kit / "dbt_project.yml").write_text(f"name: kit\nvars: {{kit: {{start: {start}}}}}")
    assert edit_of(paths, Catalog([])).causes == {urn("recent"): Cause("the edited var `start`", True)}
    for side in "ab":
        (tmp_path / side / "vars.yml").write_text("vars: {start: 2022-01-01}")
    assert edit_of(paths, Catalog([])).after == {}


def test_without_the_project_file_a_var_is_a_blind_spot_and_other_edits_are_still_read(tmp_path):
    result = checked(tmp_path, project(recent=RECENT), project(recent=RECENT))
    assert result.verdict is GateVerdict.CLEAR
    report = markdown(result, "")
    assert (
        "no changes" not in report
        and "`start`" in report
        and "--before-project and --after-project" in report
    )
    result = checked(tmp_path, project(recent=RECENT), project(recent=RECENT + " and amount > 0"))
    assert (result.verdict, kinds(result)) == (GateVerdict.CLEAR, [("recent", "filter_changed")])


def test_a_manifest_that_was_copied_into_the_other_checkout_does_not_get_its_vars(tmp_path):
    before, after = written(tmp_path / "a", with_start("2024")), written(tmp_path / "b", with_start("2020"))
    (tmp_path / "b/state").mkdir()
    paths = shutil.copy(before, tmp_path / "b/state/manifest.json"), after
    [spot] = edit_of(paths, Catalog([])).blind_spots
    assert spot.endswith("with --before-project")
    for given in (tmp_path / "a", tmp_path / "a/dbt_project.yml"):
        edit = edit_of(paths, Catalog([]), (given, None))
        assert (edit.blind_spots, list(edit.causes)) == ((), [urn("recent")])


def test_another_projects_file_is_not_taken(tmp_path):
    paths = tuple(written(tmp_path / side, project({"name": "other"}, recent=RECENT)) for side in "ab")
    assert len(edit_of(paths, Catalog([])).blind_spots) == 1
    with pytest.raises(HeadwaterError, match="is the dbt project other"):
        edit_of(paths, Catalog([]), (tmp_path / "a", None))


@pytest.mark.parametrize(("text", "error"), [("vars: {a", "not valid YAML"), ("vars: &a [*a]", "more than")])
def test_a_project_file_that_cannot_be_used_is_an_error(tmp_path, text, error):
    paths = tuple(written(tmp_path / side, with_start("2024")) for side in "ab")
    (tmp_path / "b/dbt_project.yml").write_text(f"name: shop\n{text}")
    with pytest.raises(HeadwaterError, match=error):
        edit_of(paths, Catalog([]))


CLOCKED = INCREMENTAL + (
    "select id, '{{ run_started_at }}' as loaded, '{{ invocation_id }}' as run from {{ ref('raw') }} "
    "where day >= '{{ var(\"start\") }}' {% if var('strict', false) %} and tax > 0 {% endif %}"
    "{% if is_incremental() %} and day > (select max(day) from {{ this }}) {% endif %}"
)


def clocked(day, start, strict=False, is_later_run=True):
    sql = f"select id, '2025-03-{day} 08:00:00+00:00' as loaded, '{day}000000-0000-0000-0000-{0:012}' as run "
    sql += f"from @raw where day >= '{start}' " + " and tax > 0 " * strict
    sql += " and day > (select max(day) from @a) " * is_later_run
    return project(a=(CLOCKED, sql), at=f"2025-03-{day}T08:00:00Z")


@pytest.mark.parametrize("is_later_run", [True, False])
@pytest.mark.parametrize(
    ("start", "strict", "named"),
    [("2024-01-01", False, ""), ("2024-01-03", False, "start"), ("2024-01-01", True, "strict")],
)
def test_compiled_sql_tells_a_moving_clock_from_an_edited_value(tmp_path, is_later_run, start, strict, named):
    result = checked(tmp_path, clocked(10, "2024-01-01"), clocked(12, start, strict, is_later_run))
    assert [summary.rpartition("; ")[2] for summary in summaries(result)] == [
        f"it uses the edited var `{named}`"
    ] * bool(named)
    assert not any("var" in spot for spot in result.blind_spots)


@pytest.mark.parametrize(("start", "changes"), [("2024-01-01", 0), ("2020-01-01", 1)])
def test_productions_compiled_sql_is_compared_with_the_checkouts_file(tmp_path, start, changes):
    result = checked(tmp_path, clocked(10, "2024-01-01"), with_start(start, a=CLOCKED))
    assert len(result.changes) == changes and not any("var" in spot for spot in result.blind_spots)


@pytest.mark.parametrize(("cut_off", "changes"), [("2025-02-10", 0), ("2024-12-12", 1)])
def test_a_window_back_from_today_is_measured_against_the_time_of_each_run(tmp_path, cut_off, changes):
    since = "modules.datetime.date.today() - modules.datetime.timedelta(days=var('window'))"
    template, sql = (
        f"select id from {{{{ ref('raw') }}}} where day > '{{{{ {since} }}}}'",
        "select id from @raw where day > '%s'",
    )
    before = project(a=(template, sql % "2025-02-08"))
    result = checked(tmp_path, before, project(a=(template, sql % cut_off), at="2025-03-12T08:00:00Z"))
    assert ["`window`" in summary for summary in summaries(result)] == [True] * changes
    assert not any("var" in spot for spot in result.blind_spots)


def test_a_var_in_a_block_that_neither_run_compiled_is_a_blind_spot(tmp_path):
    template = (
        INCREMENTAL
        + "select id from {{ ref('raw') }} "
        + "{% if is_incremental() %} where day > now() - {{ var('back', 3) }} {% endif %}"
    )
    side = project(a=(template, "select id from @raw"))
    [spot] = checked(tmp_path, side, side).blind_spots
    assert "`back`" in spot


def test_an_item_added_to_a_list_shows_in_an_incremental_models_compiled_sql(tmp_path):
    block = " where day > (select max(day) from %s)"
    template = INCREMENTAL + "select id {% for c in var('more') %}, {{ c }}{% endfor %} from {{ ref('raw') }}"
    template += "{% if is_incremental() %}" + block % "{{ this }}" + "{% endif %}"
    sides = (
        project(a=(template, f"select id, {more} from @raw" + block % "@a")) for more in ("tax", "tax, day")
    )
    assert kinds(checked(tmp_path, *sides)) == [("a", "column_added")]


def test_a_hook_that_uses_an_edited_var_or_macro_is_a_change(tmp_path):
    model = "{{ config(post_hook=\"{{ purge(var('keep')) }}\") }} select id from {{ ref('raw') }}"
    before = project({"vars": {"keep": 30}}, {"purge": "(n) %}delete from t where age > {{ n }}"}, a=model)
    after = project({"vars": {"keep": 3}}, {"purge": "(n) %}delete from t where age >= {{ n }}"}, a=model)
    assert summaries(checked(tmp_path, before, after)) == [
        "a: the setting `post_hook` uses the edited var `keep` "
        "and the edited macro `purge` in `macros/purge.sql`"
    ]


def test_an_unreadable_model_that_computes_a_vars_name_is_a_blind_spot_and_no_change(tmp_path):
    model = "{% do run_query(var('a' ~ 'b', '')) %}select id from {{ ref('raw') }}"
    result = checked(tmp_path, with_start("2024", a=model), with_start("2020", a=model))
    assert (result.changes, len(result.blind_spots)) == ((), 1)


def test_a_template_that_alters_a_var_does_not_alter_it_for_others(tmp_path):
    model = "{% set all = var('more') %}{% do all.append('day') %}"
    model += "select {{ all | join(', ') }} from {{ ref('raw') }}"
    before = project({"vars": {"more": ["id"]}}, a=model)
    assert kinds(checked(tmp_path, before, project(a=model + " where id > 0"))) == [("a", "filter_changed")]
