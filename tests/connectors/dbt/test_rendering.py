"""Macros that list columns, layout, and branches that the usual run does not take."""

import pytest

from analysis.gate import GateVerdict
from connectors.dbt.layout import same_template
from tests.connectors.dbt.projects import checked, kinds, project, summaries

STAGED, NO_TAX = (f"select id, amount{tax} from {{{{ ref('raw') }}}}" for tax in (", tax", ""))
FROM = " from {{ ref('stg') }}"
STAR = "select {{ dbt_utils.star(ref('stg')) }}" + FROM
QUERIED = "{% set rows = run_query('select 1') %}select id, tax" + FROM


def dropping_tax(tmp_path, **readers):
    return checked(tmp_path, project({}, stg=STAGED, **readers), project({}, stg=NO_TAX, **readers))


def reasons(result):
    return " ".join(reason.summary for reason in result.reasons)


@pytest.mark.parametrize(
    ("reader", "passed_on"),
    [
        (STAR, []),  # It is told where it began.
        ((STAR, 'select "id", "amount", "tax" from @stg'), []),
        (
            "select {{ dbt_utils.star(ref('stg'), 's', prefix='o_') }}" + FROM + " s",
            [("o_tax", "column_removed")],
        ),
        ("select {{ dbt_utils.star(from=ref('stg'), except=['tax']) }}" + FROM, []),
        ("{{ dbt_utils.union_relations([ref('stg'), ref('raw')]) }}", [("tax", "column_rewired")]),
    ],
)
def test_a_dropped_column_passes_through_a_macro_that_lists_columns(tmp_path, reader, passed_on):
    result = dropping_tax(tmp_path, a=reader)
    found = [
        (item.change.column, item.change.kind.value) for item in result.changes if item.asset.name == "a"
    ]
    assert (found, result.verdict) == (passed_on, GateVerdict.CLEAR)
    if reader == STAR:
        assert [(hit.asset.name, hit.columns) for hit in result.changes[0].impact.groups[0].hits] == [
            ("a", ("tax",))
        ]


@pytest.mark.parametrize(
    "readers",
    [
        {"a": STAR, "b": "select\nsum(tax) as tax from {{ ref('a') }}"},
        {"b": f"with listed as ({STAR})\nselect tax * 2 as doubled from listed"},
        {"b": "with u as ({{ dbt_utils.union_relations([ref('stg')]) }})\nselect tax from u"},
    ],
)
def test_what_names_the_column_behind_such_a_macro_is_blocked(tmp_path, readers):
    result = dropping_tax(tmp_path, **readers)
    assert result.verdict is GateVerdict.BLOCKED and "b will fail: line 2 of models/b.sql" in reasons(result)
    assert reasons(result).startswith("stg: ")


def test_a_star_over_unknown_columns_is_still_a_star(tmp_path):
    star = "select {{ dbt_utils.star(ref('raw'), except=['tax']) }} from {{ ref('raw') }}"
    result = checked(tmp_path, project({}, a=star), project({}, a=star + " where id > 0"), raw="")
    assert (result.verdict, kinds(result)) == (GateVerdict.CLEAR, [("a", "filter_changed")])


@pytest.mark.parametrize(
    ("addition", "reason"),
    [
        ("{{ run_query('select 1') }}", "needs the warehouse to answer a query"),
        ("{{ adapter.get_relation('a', 'b', 'c') }}", "needs the warehouse to tell whether c exists"),
        ("{{ adapter.list_schemas('a') }}", "needs the warehouse to be rendered (adapter.list_schemas)"),
        ("{{ graph.nodes }}", "uses `graph`, which only dbt can render"),
        ("{{ modules.re.sub('a', 'b', 'c') }}", "uses `re`, which only dbt can render"),
        ("limit {{ var('most') }}", "needs the variable most, which has no value here"),
        ("{% for c in var('more') %}{% endfor %}", "needs the variable more, which has no value here"),
    ],
)
def test_what_only_dbt_can_render_says_to_compile(tmp_path, addition, reason):
    result = checked(tmp_path, project({}, a=STAGED), project({}, a=f"{STAGED} {addition}"))
    assert reasons(result) == f"a: its SQL {reason}. Run `dbt compile` on both sides"


@pytest.mark.parametrize("function", ["fromyaml", "local_md5", "set"])
def test_dbts_functions_count_against_the_limit(tmp_path, function):
    work = "{% set text = '#' * 2000000 %}"
    work += f"{{% for _ in range(9999) %}}{{% do {function}(text) %}}{{% endfor %}}"
    assert "limit" in reasons(checked(tmp_path, project({}, a=STAGED), project({}, a=STAGED + work)))


def test_a_reader_that_cannot_be_rendered_is_still_a_reader(tmp_path):
    result = dropping_tax(tmp_path, a=QUERIED)
    assert result.verdict is GateVerdict.COULD_NOT_TELL and "a may fail" in reasons(result)
    assert any("Run `dbt compile`" in spot for spot in result.blind_spots)
    before = project(stg=STAGED, a=(QUERIED, "select id, tax from @stg"))
    assert checked(tmp_path, before, project({}, stg=NO_TAX, a=QUERIED)).verdict is GateVerdict.BLOCKED


def test_the_projects_own_version_of_a_packages_macro_goes_first(tmp_path):
    macros = {"default__star": "(from, relation_alias, except, prefix) %}id"}
    result = checked(tmp_path, project({}, stg=STAGED, a=STAR), project({}, macros, stg=STAGED, a=STAR))
    assert kinds(result) == [("a", "column_removed")] * 2


def test_an_edited_macro_is_named_with_its_file_and_its_comments_are_no_change(tmp_path):
    model = "select {{ euros('amount') }} as amount from {{ ref('raw') }}"
    old, new, same = (
        project({}, {"euros": body}, a=model)
        for body in ("(c) %}{{ c }} / 100", "(c) %}{{ c }} / 10", "( c ) -%}\n {# Cents. #} {{c}}/100\n")
    )
    [summary] = summaries(checked(tmp_path, old, new))
    assert summary.endswith("; it uses the edited macro `euros` in `macros/euros.sql`")
    assert summaries(checked(tmp_path, old, same)) == []


def test_an_edited_materialization_is_a_blind_spot(tmp_path):
    sides = (project({}, {"materialization_table_default": f"() %}}{n}"}, a=STAGED) for n in (1, 2))
    [spot] = checked(tmp_path, *sides).blind_spots
    assert spot.startswith("dbt itself calls the edited macro `materialization_table_default`")


TEMPLATE = """{{ config(materialized="table", tags=['a']) }}
select {{ dbt_utils.star(ref('stg'), except=['tax']) }} from {{ ref('stg') }}
where amount > {{ var('least', 1) }} {% if target.name == 'dev' %} and id is not null {% endif %}"""
RELAID = """{{
    config(
        tags = ["a",],
        materialized="table",
    )
}}
{#- All but tax. -#}
SELECT
    {{- ' ' }}{{ dbt_utils.star(ref("stg"), except = ["tax"],) }}
FROM {{ref("stg")}}  -- It's staged.
WHERE amount>{{ var("least", 1) }}
{%- if target.name=="dev" %}
    AND id IS NOT NULL
{%- endif -%}
-- The end."""


@pytest.mark.parametrize("compiled", ["", 'select "id", "amount" from @stg where amount > 1'])
@pytest.mark.parametrize("opening", ["", "{% do run_query('select 1') %}"])
def test_layout_is_no_change(tmp_path, compiled, opening):
    relaid = RELAID.replace("{{- ' ' }}", "") if opening else RELAID
    sides = (project(stg=STAGED, a=(opening + template, compiled)) for template in (TEMPLATE, relaid))
    assert summaries(checked(tmp_path, *sides)) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("'{{ a }} b'", "'{{ a }}  b'"),
        ("{{ a }}_b", "{{ a }} _b"),
        ("'Select'", "'select'"),
        ("payload:Date", "payload:date"),
        ("-- {% set a = 1 %}\n", "-- {% set a = 2 %}\n"),
        ("{% if a %}b{% endif %} c", "{% if a %}b c{% endif %}"),
        ("{{ f(1) }}", "{{ f('1') }}"),
        ("a -- b\n + c", "a -- b + c"),
    ],
)
def test_what_only_looks_like_layout_is_an_edit(old, new):
    assert not same_template(old, new)


@pytest.mark.parametrize(
    ("branch", "condition"),
    [
        ("{% if target.name == 'dev' %}HERE{% endif %}", "`target.name == 'dev'`"),
        ("{% set ci = target.name in ['ci'] %}{% if ci %}HERE{% endif %}", "`target.name == 'ci'`"),
        ("{% if var('strict', false) %}HERE{% endif %}", "`var('strict')`"),
        ("{% if var('days', 0) > 0 %}HERE{% endif %}", "`var('days') > 0`"),
        ("{% if env_var('CI', '') == '1' %}HERE{% endif %}", "`env_var('CI') == '1'`"),
        (
            "{% if var('a', 0) %}{% if not var('b', 1) %}HERE{% endif %}{% endif %}",
            "`var('a')` and not `var('b')`",
        ),
        ("{% if var('c', none) is not none %}HERE limit {{ var('c') }}{% endif %}", "not `var('c') is none`"),
        ("{% for c in var('more', []) %}HERE{% endfor %}", ""),
    ],
)
def test_an_edit_in_an_untaken_branch_is_read_there(tmp_path, branch, condition):
    sides = (project({}, a=f"{STAGED} {branch.replace('HERE', f'where id > {n}')}") for n in (1, 2))
    result = checked(tmp_path, *sides)
    assert (result.verdict, kinds(result)) == (GateVerdict.CLEAR, [("a", "threshold_changed")])
    assert summaries(result)[0].endswith(condition and f", when {condition}")


def test_edits_in_both_branches_are_each_told_once(tmp_path):
    model = "select id, amount * %d as amount from {{ ref('raw') }} "
    model += "{%% if var('a', false) %%} where id > %d {%% endif %%}"
    before = project({}, a=model % (1, 1))
    assert len(checked(tmp_path, before, project({}, a=model % (2, 1))).changes) == 1
    assert kinds(checked(tmp_path, before, project({}, a=model % (2, 2)))) == [
        ("a", "expression_changed"),
        ("a", "threshold_changed"),
    ]


def test_the_same_edit_to_a_first_and_a_later_run_is_told_for_each(tmp_path):
    model = '{{ config(materialized="incremental") }}' + STAGED
    model += " {% if is_incremental() %} where id > 5 {% else %} where amount > 5 {% endif %}"
    assert summaries(checked(tmp_path, project({}, a=model), project({}, a=model.replace("5", "6")))) == [
        "a: the filter `amount > 5` became `amount > 6`, when not `is_incremental()`",
        "a: the filter `id > 5` became `id > 6`",
    ]


def test_a_flipped_default_is_one_change(tmp_path):
    sides = (project({}, a=STAGED + f"{{% if var('a', {on}) %}} where id > 0 {{% endif %}}") for on in (0, 1))
    assert kinds(checked(tmp_path, *sides)) == [("a", "filter_changed")]


@pytest.mark.parametrize(
    ("test", "verdict"),
    [("target.name == 'live'", GateVerdict.COULD_NOT_TELL), ("var('a', 0)", GateVerdict.CLEAR)],
)
def test_a_column_lost_in_a_branch_that_production_may_take_is_a_doubt(tmp_path, test, verdict):
    model = f"select id {{% if {test} %}} MORE {{% endif %}} from {{{{ ref('raw') }}}}"
    result = checked(tmp_path, *(project({}, a=model.replace("MORE", more)) for more in (", tax", "")))
    assert (result.verdict, len(result.changes)) == (verdict, 1)


def test_an_edit_in_a_branch_that_cannot_be_rendered_is_never_clear(tmp_path):
    sides = (
        project({}, a=STAGED + f"{{% if var('a', 0) %}}{{{{ run_query({n}) }}}}{{% endif %}}") for n in (1, 2)
    )
    assert "may be edited in a branch" in reasons(checked(tmp_path, *sides))
