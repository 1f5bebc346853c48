import json
import os
import shutil
from pathlib import Path

import pytest

from tests.connectors.dbt import manifests
from tests.scans import GUARD, STAGING, Scanned, feature, guarded, project

PAIRS = """select d.decision_id, d.prediction_time, p.amount, p.available_at
from decisions d join {{ ref('stg_payments') }} p on p.customer_id = d.customer_id"""
TOTAL = "select decision_id, sum(amount) as f from {{ ref('pairs') }} %s group by 1"
BUILT = '"db"."main"."stg_payments"'


def test_the_model_that_joins_unguarded_is_blamed_and_its_readers_say_so(tmp_path):
    project(
        tmp_path, risky=feature(), fine=guarded(), wide="select * from {{ ref('risky') }}", other="select 1"
    )
    scanned = Scanned(tmp_path)
    assert scanned.verdicts == {
        **{"risky": "leak", "wide": "leak", "fine": "safe"},
        **{"stg_payments": "not_applicable", "other": "not_applicable"},
    }
    assert "risky" in scanned.files["wide"]["reason"]
    assert scanned.files["wide"]["faults"][0]["path"] == scanned.files["risky"]["path"]
    assert "dbt_ref" not in json.dumps(scanned.json)


def test_an_intermediate_is_blamed_unless_every_reader_guards(tmp_path):
    assert Scanned(project(tmp_path, pairs=PAIRS)).verdicts["pairs"] == "leak"
    scanned = Scanned(project(tmp_path, fine=TOTAL % "where available_at <= prediction_time"))
    assert (scanned.code, scanned.verdicts["pairs"], scanned.verdicts["fine"]) == (
        0,
        "not_applicable",
        "safe",
    )
    assert Scanned(tmp_path / "models/pairs.sql").code == 0
    assert Scanned(project(tmp_path, risky=TOTAL % "")).verdicts["risky"] == "leak"


def test_staging_that_joins_a_lookup_is_not_blamed(tmp_path):
    named = "select p.customer_id, p.amount, p.available_at, k.name from {{ ref('stg_payments') }} p"
    named += " left join kinds k on k.customer_id = p.customer_id"
    project(
        tmp_path, named=named, again="select * from {{ ref('named') }}", fine=guarded("{{ ref('again') }}")
    )
    assert Scanned(tmp_path).code == 0


def test_one_file_or_folder_is_judged_with_the_rest_of_its_project(tmp_path):
    project(tmp_path, {"models/marts/risky.sql": feature(), "analyses/look.sql": feature()})
    assert Scanned(tmp_path / "models/marts/risky.sql").verdicts == {"risky": "leak"}
    assert Scanned(tmp_path / "models/marts").verdicts == {"risky": "leak"}
    assert Scanned(tmp_path / "analyses").verdicts == {"look": "leak"}


def test_built_folders_are_skipped_but_a_project_may_live_under_one(tmp_path):
    stray = dict.fromkeys(
        ["target/run/a.sql", "dbt_packages/x/models/b.sql", "tests/c.sql"], feature("payments")
    )
    root = project(tmp_path / "target/shop", stray, fine=guarded())
    for path in (root, tmp_path):
        assert Scanned(path).verdicts == {"fine": "safe", "stg_payments": "not_applicable"}


def test_a_cte_does_not_hide_a_model_of_its_name(tmp_path):
    sql = f"with stg_payments as (select 1 as x) {feature()}"
    assert Scanned(project(tmp_path, risky=sql)).verdicts["risky"] == "leak"


def test_a_model_may_share_its_name_with_a_source(tmp_path):
    decisions = "select id as decision_id, customer_id, prediction_time from {{ source('raw', 'decisions') }}"
    renamed = STAGING.replace("available_at", "available_at as seen_at")
    fine = guarded("{{ ref('payments') }}").replace("available_at", "seen_at")
    project(
        tmp_path, decisions=decisions, payments=renamed, fine=fine, risky=feature("{{ ref('payments') }}")
    )
    for table in ("payments", "raw.payments"):
        verdicts = Scanned(tmp_path, table).verdicts
        assert (verdicts["fine"], verdicts["risky"], verdicts["payments"]) == (
            "safe",
            "leak",
            "not_applicable",
        )


def test_a_model_that_gives_its_source_the_availability_column_is_the_table_meant(tmp_path):
    built = STAGING.replace("available_at", "loaded_at as available_at")
    project(tmp_path, stg_payments="select 1", payments=built, fine=guarded("{{ ref('payments') }}"))
    assert Scanned(tmp_path).code == 0


def test_an_incremental_staging_model_may_consult_its_own_rows(tmp_path):
    newer = "{% if is_incremental() %} where available_at > (select max(available_at) from {{ this }})"
    newer += "{% endif %}"
    scanned = Scanned(project(tmp_path, stg_payments=STAGING + newer, fine=guarded()))
    assert scanned.verdicts == {"fine": "safe", "stg_payments": "not_applicable"}


def test_the_line_is_the_one_in_the_source(tmp_path):
    head = "{{ config(\n  materialized='table'\n) }}\n{#\n#}\n{%- set x = [\n1] -%}\n\n"
    project(tmp_path, risky=head + feature(), broken=head + "select 1\nfrom (")
    scanned = Scanned(tmp_path)
    assert scanned.files["risky"]["line"] == 11 and GUARD in scanned.files["risky"]["guard"]
    assert "line 10" in scanned.files["broken"]["reason"]


@pytest.mark.parametrize(
    ("guard", "verdict"),
    [
        ("{% if is_incremental() %} where G {% endif %}", "leak"),
        ("{% if not is_incremental() %} where G {% endif %}", "leak"),
        ("where G {% if is_incremental() %} and d.n > (select max(n) from {{ this }}) {% endif %}", "safe"),
        ("{% if target.name == 'prod' %} where G {% endif %}", "leak"),
        ("{% if var('unset') %} where G {% endif %}", "leak"),
        ("{% if var('strict', false) %} where G {% endif %}", "safe"),
        ("where G - interval '{{ var('days') }} days'", "safe"),
        ("where G + interval '{{ var('days') }} days'", "leak"),
        ("where G - interval {{ var('unset') }} day", "unchecked"),
        ("where G - interval '{{ var('unset') }} days'", "unchecked"),
        ("where {{ known('p') }}", "safe"),
        ("where {{ kit.known() }}", "safe"),
        ("where {{ absent.known() }}", "unchecked"),
        ("where p.available_at <= {{ dbt.dateadd('day', -1, 'd.prediction_time') }}", "safe"),
        ("where p.available_at <= {{ dbt.dateadd('day', 1, 'd.prediction_time') }}", "leak"),
        ("where {{ dbt.datediff('p.available_at', 'd.prediction_time', 'day') }} > 0", "safe"),
        ("where {{ dbt.datediff('d.prediction_time', 'p.available_at', 'day') }} > 0", "leak"),
    ],
)
def test_guards_made_by_jinja(tmp_path, guard, verdict):
    files = {
        "dbt_project.yml": "name: shop\nmacro-paths: [lib]\nvars: {strict: true, shop: {days: 2}}",
        "lib/time.sql": "{% macro known(t) %}{{ t }}.available_at <= d.prediction_time{% endmacro %}",
        "dbt_packages/kit/dbt_project.yml": "name: kit",
        "dbt_packages/kit/macros/m.sql": f"{{% macro known() %}}{GUARD}{{% endmacro %}}",
    }
    project(tmp_path, files, model=feature(guard=guard.replace("G", GUARD)))
    for dialect in (None, "postgres", "snowflake", "bigquery") if "dbt." in guard else (None,):
        assert Scanned(tmp_path, dialect=dialect).verdicts["model"] == verdict, dialect


def test_versions_aliases_snapshots_and_packages_are_followed(tmp_path):
    properties = """
sources: [{name: raw, tables: [{name: payments, identifier: PAY_RAW}]}]
models: [{name: pay, latest_version: 1, versions: [{v: 1, defined_in: pay_old}, {v: 2}]}]
snapshots: [{name: copied, relation: "ref('stg_payments')"}]
"""
    files = {
        "models/shop.yml": properties,
        "snapshots/s.sql": f"{{% snapshot one %}}select 1{{% endsnapshot %}}"
        f"{{% snapshot two %}}{STAGING}{{% endsnapshot %}}",
        "dbt_packages/kit/dbt_project.yml": "name: kit\nvars: {table: \"{{ ref('stg_payments') }}\"}",
        "dbt_packages/kit/models/kit_pay.sql": "select * from {{ var('table') }}",
    }
    reads = ["ref('pay')", "ref('pay', v=1)", "ref('two')", "ref('copied')", "ref('kit', 'kit_pay')"]
    risky = {f"risky{n}": feature(f"{{{{ {read} }}}}") for n, read in enumerate(reads)}
    project(
        tmp_path,
        files,
        pay_old="{{ config(alias='money') }}" + STAGING,
        pay_v2="select * from invoices",
        risky_by_name=feature("analytics.money"),
        other=feature("{{ ref('pay', version=2) }}"),
        **risky,
    )
    for table in ("payments", "db.raw.pay_raw"):
        leaks = {name for name, verdict in Scanned(tmp_path, table).verdicts.items() if verdict == "leak"}
        assert leaks == {*risky, "risky_by_name"}
    assert Scanned(tmp_path, "money").verdicts["risky1"] == "leak"


def test_a_reader_of_what_cannot_be_read_is_unchecked(tmp_path):
    readers = {"a": guarded("{{ ref('odd') }}"), "b": guarded("{{ ref('snake') }}"), "c": guarded()}
    verdicts = Scanned(project(tmp_path, {"models/snake.py": ""}, odd="{{ odd() }}", **readers)).verdicts
    assert [verdicts[name] for name in "abc"] == ["unchecked", "unchecked", "safe"]


def test_models_that_read_each_other_end(tmp_path):
    loop = {"a": PAIRS + " join {{ ref('b') }} b on true", "b": "select * from {{ ref('a') }}"}
    assert Scanned(project(tmp_path, **loop)).code in (2, 3)


def compiled(root, template, sql, where):
    project(root, model=template)
    node = {
        "unique_id": "model.shop.model",
        "resource_type": "model",
        "name": "model",
        "package_name": "shop",
    }
    node |= {"original_file_path": "models/model.sql", "raw_code": template.strip(), "compiled_code": sql}
    metadata = {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "duckdb"}
    manifest = json.dumps({"metadata": metadata, "nodes": {node["unique_id"]: node}})
    name, text = (
        ("manifest.json", manifest) if where == "manifest" else ("compiled/shop/models/model.sql", sql)
    )
    (root / "target" / name).parent.mkdir(parents=True)
    (root / "target" / name).write_text(text)
    return root


@pytest.mark.parametrize("where", ["manifest", "folder"])
@pytest.mark.parametrize(
    ("written", "built", "verdict"),
    [
        ("where {{ x.known() }}", f"where {GUARD}", "safe"),
        ("where {{ x.known() }}", "where true", "leak"),
        ("{% if is_incremental() %} where {{ x.known() }} {% endif %}", f"where {GUARD}", "leak"),
        ("where {{ x.known() }} {% if is_incremental() %} and d.n > 1 {% endif %}", f"where {GUARD}", "safe"),
        ("where {{ x.known() }} {% if is_incremental() %} or d.n > 1 {% endif %}", f"where {GUARD}", "leak"),
        (
            "where {{ x.known() }} {% if is_incremental() %} or {{ x.y() }} {% endif %}",
            f"where {GUARD}",
            "unchecked",
        ),
    ],
)
def test_compiled_sql_stands_in_for_what_cannot_be_rendered(tmp_path, where, written, built, verdict):
    compiled(tmp_path, "{#\n#}\n" + feature(guard=written), feature(BUILT, built), where)
    file = Scanned(tmp_path).files["model"]
    assert file["verdict"] == verdict and (verdict != "leak" or file["line"] == 5)


def test_one_compiled_branch_does_not_clear_a_macro_that_dispatches_to_another(tmp_path):
    macros = """{% macro known() %}{{ adapter.dispatch('known')() }}{% endmacro %}
    {% macro default__known() %}{{ x.all() if is_incremental() else x.known() }}{% endmacro %}"""
    project(tmp_path, {"macros/known.sql": macros})
    compiled(tmp_path, feature(guard="where {{ known() }}"), guarded(BUILT), "manifest")
    assert "one of its branches only" in Scanned(tmp_path).files["model"]["reason"]


def test_yaml_that_is_not_unicode_is_named_and_versions_go_by_their_files(tmp_path):
    files = {"models/shop.yml": "# Café\nmodels: [{name: pay, versions: [{v: 2}]}]".encode("cp1252")}
    scanned = Scanned(project(tmp_path, files, pay_v2=STAGING, risky=feature("{{ ref('pay', v=2) }}")))
    assert scanned.verdicts["risky"] == "leak"
    assert "shop.yml is not valid YAML (it is not UTF-8 text)" in scanned.json["remarks"][0]


SOURCE = "sources: [{name: raw, tables: [{name: money, identifier: payments}]}]"
READS_SOURCE = feature("{{ source('raw', 'money') }}")


@pytest.mark.parametrize("file", ["models/shop.yml", "seeds/shop.yaml", "dbt_packages/kit/models/shop.yml"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SOURCE[:-1], "is not valid YAML (line 1)"),
        (f"# Café\n{SOURCE}".encode("cp1252"), "is not valid YAML (it is not UTF-8 text)"),
        (f"- {SOURCE}", "does not hold `key: value` lines"),
        ("sources:\n  name: raw", "has `sources` that are not a list"),
        (SOURCE.replace("name: money", "nme: money"), "has `tables` that are not a list"),
    ],
)
def test_unreadable_properties_are_no_all_clear(tmp_path, file, content, cause):
    files = {file: SOURCE, "dbt_packages/kit/dbt_project.yml": "name: kit"}
    assert Scanned(project(tmp_path, files, fine=guarded(), risky=READS_SOURCE)).code == 3
    project(tmp_path, {file: content})
    for path in (tmp_path, tmp_path / "models/risky.sql"):
        scanned = Scanned(path)
        assert scanned.code == 2 and f"{tmp_path / file} {cause}" in scanned.json["remarks"][0]


def test_an_unreadable_macro_file_is_no_all_clear_as_it_may_override_ref(tmp_path):
    project(tmp_path, {"macros/ref.sql": ""}, fine=guarded())
    assert Scanned(tmp_path).code == 0
    (tmp_path / "macros/ref.sql").write_bytes(b"\x00\x01\x02\xff" * 50)
    scanned = Scanned(tmp_path)
    assert scanned.code == 2 and "its macros are not known" in scanned.json["remarks"][0]


def test_yaml_that_holds_no_properties_does_not_stop_an_all_clear(tmp_path):
    files = {"models/empty.yml": "# Later.", "models/bare.yml": "models:", "ci/broken.yml": "a: ["}
    assert Scanned(project(tmp_path, files, fine=guarded())).code == 0


@pytest.mark.parametrize("where", ["manifest", "folder"])
def test_stale_compiled_sql_is_not_used(tmp_path, where):
    compiled(tmp_path, feature(guard="where {{ x.known() }}"), guarded(BUILT), where)
    model = project(tmp_path, model=feature(guard="where {{ x.other() }}")) / "models/model.sql"
    os.utime(model, (model.stat().st_mtime + 5,) * 2)
    assert Scanned(tmp_path).verdicts["model"] == "unchecked"


@pytest.mark.parametrize("manifest", [None, "prod_parsed", "prod_compiled", "reworked_compiled"])
def test_a_project_that_dbt_built_is_read_whole(tmp_path, manifest):
    root = shutil.copytree(Path(manifests.__file__).with_name("shop"), tmp_path / "shop")
    (root / "target").mkdir()
    (root / "target/manifest.json").write_text(json.dumps(manifests.document(manifest)) if manifest else "{")
    scanned = Scanned(root, "raw.orders:ordered_on")
    assert len(scanned.verdicts) == 10 and "unchecked" not in scanned.verdicts.values()
    assert scanned.verdicts["stg_customers"] == scanned.verdicts["stg_orders"] == "not_applicable"
    assert scanned.verdicts["customers"] == scanned.verdicts["revenue"] == "leak"
