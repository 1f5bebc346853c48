import pytest

from analysis.catalog.catalog import Catalog
from analysis.sql.results import UnreadableSqlError
from connectors.dbt.manifest import Macro, read_manifest
from connectors.dbt.placement import place
from connectors.dbt.project import ProjectState
from connectors.dbt.templates import Renderer
from tests.connectors.dbt.manifests import SCOPE, path


def test_every_model_renders_as_real_dbt_compiled_it():
    manifests = [read_manifest(path(name)) for name in ("prod_compiled", "same_parsed")]
    compiled, parsed = map(ProjectState, manifests, place(*manifests, Catalog([])))
    models = [urn for urn, node in parsed.nodes.items() if node.raw_code]
    assert len(models) == 10
    for urn in models:
        assert parsed.rendered(urn).split() == compiled.compiled(urn, parsed).split()


@pytest.mark.parametrize(
    ("template", "sql"),
    [
        ("{{ config(materialized='table') }}{{ ref('a') }} {{ ref('pkg', 'b', v=2) }}", '"a" "b"'),
        ("{{ source('raw', 'a') }} {{ source('raw', 'a').identifier }}", '"raw"."a" a'),
        ("{{ var('days', 7) + 1 }} {{ env_var('PATH', 'unread') }}", "8 unread"),
        (
            "{% set c=[] %}{% for n in range(3) %}{% do c.append('c'~n) %}{% endfor %}{{ c|join(',') }}",
            "c0,c1,c2",
        ),
        ("{% for c in 'ab' %}{{ c | upper }}{{ ', ' if not loop.last }}{% endfor %}", "A, B"),
        (
            "{{ '%s_%02d' % ('a', 3) }} {{ '{}-{}'.format(1, 2) }} {{ 'a b' | replace(' ', '_') }}",
            "a_03 1-2 a_b",
        ),
        ("{% set body %}a + b{% endset %}{{ body | trim }}{{ missing | default('!') }}", "a + b!"),
        ("{% if is_incremental() %}again{% else %}first{% endif %}", "first"),
    ],
)
def test_common_templates_need_no_project(template, sql):
    assert Renderer((), "", "").render(template, SCOPE) == sql


def test_dispatch_prefers_the_version_for_the_warehouse():
    bodies = {
        "now": "{{ return(adapter.dispatch('now', 'tools')()) }}",
        "default__now": "now()",
        "postgres__now": "{{ _clock() }}",
        "_clock": "getdate()",
    }
    macros = [
        Macro(name=name, package_name="tools", macro_sql=f"{{% macro {name}() %}}{body}{{% endmacro %}}")
        for name, body in bodies.items()
    ]
    rendered = [
        Renderer(macros, "shop", on).render("{{ tools.now() }}", SCOPE) for on in ("redshift", "duckdb")
    ]
    assert rendered == ["getdate()", "now()"]


def test_an_adapter_overrides_the_default_of_a_macro_built_into_dbt():
    macros = [
        Macro(name=name, package_name=package, macro_sql=f"{{% macro {name}() %}}{body}{{% endmacro %}}")
        for package, name, body in [
            ("dbt", "now", "{{ adapter.dispatch('now', 'dbt')() }}"),
            ("dbt", "default__now", "current_timestamp"),
            ("dbt_duckdb", "duckdb__now", "now()"),
        ]
    ]
    assert Renderer(macros, "shop", "duckdb").render("{{ dbt.now() }}", SCOPE) == "now()"


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{{ var('start') }}", "needs the variable start"),
        ("{{ adapter.get_columns_in_relation(this) }}", "needs the warehouse"),
        ("{% set rows = run_query('select 1') %}", "'run_query' is undefined"),
        ("select\n{% if %}", "line 2"),
        ("{{ ref.__globals__ }}", "unsafe"),
        ("{% include 'profiles.yml' %}", "no loader"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nested too deeply"),
        ("{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}", "limit"),
        (
            "{% set n = namespace(s='x') %}{% for _ in range(60) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
            "limit",
        ),
        ("{{ 'x' * 10**9 }}", "limit"),
        ("{{ 9 ** 999999999 }}", "limit"),
        ("{{ 'x' | center(999999999) }}", "limit"),
        ("{{ 'x'.ljust(999999999) }}", "limit"),
        ("{{ '{:999999999}'.format(1) }}", "limit"),
        ("{{ ('x' * 30000).replace('x', 'y' * 30000) }}", "limit"),
        ("x" * 500_001, "more than 500,000 characters"),
    ],
    ids=lambda value: value[:40],
)
def test_what_cannot_be_rendered_is_unreadable_with_a_reason(template, reason):
    with pytest.raises(UnreadableSqlError, match=reason):
        Renderer((), "", "").render(template, SCOPE)
