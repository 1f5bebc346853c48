import pytest
import sqlglot

from analysis.sql.results import UnreadableSqlError
from connectors.dbt.variants import Templates, variants
from tests.connectors.dbt.manifests import SCOPE


def texts(template, dialect=None):
    return {" ".join(text.split()) for text in variants(template, dialect)}


def test_plain_sql_is_its_own_only_variant():
    assert variants("select 1\n") == ("select 1\n",)


def test_both_branches_of_an_incremental_model_are_given_with_bare_names():
    template = """{{ config(materialized='incremental') }}
        select * from {{ ref('a', v=2) }}, {{ source('raw', 'b') }}
        {% if is_incremental() %} where x > (select max(x) from {{ this }}) {% endif %}"""
    assert texts(template) == {"select * from a, b", "select * from a, b where x > (select max(x) from this)"}


@pytest.mark.parametrize(
    "condition",
    [
        "target.name == 'prod'",
        "target.name != 'prod'",
        "target['name'] == 'prod'",
        "target.name in ('prod', 'ci')",
        "'prod' in target.name",
        "target.name.startswith('prod')",
        "target.name | upper == 'PROD'",
        "(target.name ~ '_x') == 'prod_x'",
        "(target.name ~ '_x').startswith('prod')",
        "(target.name ~ '') is eq('prod')",
        "{'prod': true}[target.name] | default(false)",
        "target.type == 'snowflake'",
        "target.threads > 4",
        "var('strict')",
        "var('strict', true)",
        "var('days') | int - 1 >= 3",
        "var('strict') is none",
        "env_var('STAGE', 'dev') == 'prod'",
        "env_var('STRICT', '') | as_bool",
        "flags.FULL_REFRESH",
        "config.get('materialized') == 'table'",
        "adapter.get_relation('a', 'b', 'c') is not none",
        "some_package.is_strict()",
    ],
)
def test_what_only_a_run_can_tell_is_taken_both_ways(condition):
    assert texts(f"{{% if {condition} %}} yes {{% else %}} no {{% endif %}}") == {"yes", "no"}
    assert texts(f"{{% set it = {condition} %}} {{{{ 'yes' if it else 'no' }}}}") == {"yes", "no"}


def test_one_rendering_gives_one_answer_to_each_question():
    template = """{% if target.name == 'a' %} a {% endif %} {% if target.name == 'b' %} b {% endif %}
        {% if target.name != 'a' %} not_a {% endif %}"""
    assert texts(template) == {"a", "b not_a", "not_a"}


def test_a_branch_that_stops_dbt_builds_nothing():
    assert texts("{% if var('x') %}{{ exceptions.raise_compiler_error('no') }}{% endif %} a") == {"a"}


def test_an_import_cte_may_have_the_name_of_its_table():
    assert texts("with a as (from {{ ref('a') }}) from a", "duckdb") == {"with a as (from a) from a"}


def test_a_bare_name_does_not_turn_a_union_into_recursion():
    template = "with a as (select x from b union all select x from {{ ref('a') }}) select x from a"
    assert variants(template, "postgres")
    with pytest.raises(UnreadableSqlError, match="both a table and a CTE named a"):
        variants(template, "snowflake")


def test_defaults_are_printed():
    assert texts("{{ var('a', 3) + 1 }} {{ env_var('B', '5') | int * 2 }}") == {"4 10"}


def test_an_unknown_value_is_harmless_in_a_string_a_comment_or_a_schema():
    assert variants("select '{{ var('a') }}' from {{ target.schema }}.t -- {{ run_started_at }}")


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("select * from {{ payment_relation() }}", "needs `payment_relation()`"),
        ("select * from raw.{{ var('table') }}", "needs `var('table')`"),
        ("select * from identifier('{{ var('table') }}')", "needs `var('table')`"),
        ("select * from {{ ref('pay_' ~ target.name) }}", "names a table by a value"),
        ("select 1 {% if is_incremental() %} {{ more() }} {% endif %}", "needs `more()`"),
        ("{% for c in run_query('x').columns %} {{ c }} {% endfor %}", "loops over `run_query('x').columns`"),
        ("{% for n in range(9) %}{% if var(n) %} a {% endif %}{% endfor %}", "more than 64 ways"),
        ("{{ dbt_utils.star(ref('a'), prefix='p_') }}", "needs `renamed_star("),
        ("with a as (select 1) select * from a, {{ ref('a') }} b", "both a table and a CTE named a"),
        ("{% if %}", "could not be rendered (line 1"),
        ("{{ ''.__class__.__mro__ }}", "could not be rendered"),
    ],
)
def test_what_cannot_be_told_is_unreadable(template, reason):
    with pytest.raises(UnreadableSqlError) as raised:
        variants(template)
    assert reason in str(raised.value)


@pytest.mark.parametrize("dialect", [None, "duckdb", "postgres", "snowflake", "bigquery"])
def test_common_macros_need_no_package(dialect):
    [sql] = variants(
        """select {{ dbt_utils.star(from=ref('a'), relation_alias='a', except=['x']) }},
            {{ dbt_utils.generate_surrogate_key(['a.k', 'a.j']) }}, {{ dbt.dateadd('day', -3, 'a.t') }},
            {{ dbt.dateadd('day', 'a.n', 'a.t') }}, {{ dbt.datediff('a.s', 'a.t', 'day') }},
            {{ dbt.date_trunc('day', 'a.t') }}, cast(1 as {{ dbt.type_string() }}),
            {{ dbt_utils.pivot('a.kind', ['x', 'y']) }}, {{ dbt_utils.safe_add(['a.n', 'a.m']) }}
        from ({{ dbt_utils.union_relations([ref('a'), ref('b')]) }}) a,
            ({{ dbt_utils.deduplicate(ref('c'), 'k', 't desc') }}) c {{ dbt_utils.group_by(2) }}""",
        dialect,
    )
    assert "(a.t - interval '3' day)" in sql
    assert {table.name for table in sqlglot.parse_one(sql, dialect).find_all(sqlglot.exp.Table)} == set("abc")


def test_each_line_of_sql_knows_its_line_in_the_template():
    template = (
        "{{ config(\n  alias='x'\n) }}\n{# a\nb #}\n{% set items %}one,\ntwo,{% endset -%}\n\n"
        "select\n{{ items }}\n{% for n in 'ab' -%}\n  {{ n }},\n{% endfor %}\nlast"
    )
    rendered = Templates(None).render(template, SCOPE)
    [(sql, lines)] = rendered.finished()[0].items()
    found = {text.strip(): line for text, line in zip(sql.split("\n"), lines, strict=True) if text.strip()}
    assert found == {"select": 9, "one,": 10, "two,": 10, "a,": 12, "b,": 12, "last": 14}
    assert rendered.alias == "x"
