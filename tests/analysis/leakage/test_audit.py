from dataclasses import replace

import pytest

from analysis.catalog.assets import Asset, Edge, Sql
from analysis.leakage import FeatureVerdict, Rebuild, Rebuilt, TableFacts
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions
from blocks.cards.leakage import answer
from connectors.datahub.constraints import constraints
from connectors.dbt.variants import variants
from headwater.settings.watching import LeakageSettings
from ledger.mirror_parts import pack_assets, unpack_assets
from tests.catalogs import graph, m, model, reading, t, table

OPTIONS = LeakageOptions(
    {"payments": "available_at"}, labels=("defaulted",), facts=(TableFacts("decisions", keys=(("id",),)),)
)
SOURCES = [table("decisions", "id prediction_time income"), table("payments", "id amount available_at")]
JOIN = """select d.id, d.income, sum(p.amount) as paid
from decisions d left join payments p on p.id = d.id {} group by 1, 2"""
GUARD = "and p.available_at <= d.prediction_time"


def features(sql, **more):
    return table(
        "features", "id income paid", ["decisions", "payments"], {"paid": "payments.amount"}, sql=sql, **more
    )


def verdict(*assets, reads=("income", "paid"), options=OPTIONS, rebuilt=None):
    learner = reading("m", "features", *reads) if reads else [model("m", "features")]
    rebuild = rebuilt and Rebuild((Rebuilt("paid", rebuilt, "It was rebuilt."),))
    audit = Auditor(graph(*SOURCES, *assets, *learner), options, variants).audit(m("m"), rebuild)
    return f"{audit.standing} by {audit.route}"


@pytest.mark.parametrize(
    ("sql", "reads", "expected"),
    [
        (JOIN.format(GUARD), ("paid",), "clear_for_release by sql_proof"),
        (JOIN.format(""), ("paid",), "confirmed by sql_proof"),
        (JOIN.format(""), ("income",), "clear_for_release by sql_proof"),
        (JOIN.format("").replace("left join", "join"), ("income",), "confirmed by sql_proof"),
        (JOIN.format(""), (), "high_confidence by sql_proof"),
        (JOIN.format("").replace("as paid", "as defaulted"), (), "clear_for_release by sql_proof"),
        ("select * from (((", ("paid",), "needs_review by sql_proof"),
        ("select 1 as paid from elsewhere", ("paid",), "needs_review by lineage"),
        (None, ("paid",), "high_confidence by lineage"),
        (None, ("income",), "needs_review by lineage"),
    ],
)
def test_the_verdict_follows_the_sql_and_what_the_model_reads(sql, reads, expected):
    assert verdict(features(sql), reads=reads) == expected


@pytest.mark.parametrize(
    "options",
    [
        LeakageOptions(),
        LeakageOptions({"payment": "available_at"}),
        LeakageOptions({"payments": "no_such_column"}),
        replace(OPTIONS, decision_columns=("no_such_column",)),
    ],
)
def test_what_is_not_declared_is_never_clear(options):
    assert verdict(features(JOIN.format(GUARD)), options=options) == "insufficient_metadata by metadata"


def test_no_path_is_clear_only_where_there_is_lineage_to_follow():
    assert verdict(table("features", "income paid", ["decisions"])) == "clear_for_release by no_path"
    assert verdict(table("features", "income paid")) == "insufficient_metadata by metadata"


def test_a_guard_in_the_compiled_branch_of_an_incremental_model_is_not_enough():
    template = JOIN.format("{% if is_incremental() %}" + GUARD + "{% endif %}")
    assert (
        verdict(replace(features(None), sql=(Sql(JOIN.format(GUARD), template),))) == "confirmed by sql_proof"
    )


def test_a_hop_with_no_sql_is_not_vouched_for_by_a_guard_below_it():
    staged = table("staged", "id amount available_at", ["payments"])
    below = table(
        "features",
        "id income paid",
        ["decisions", "staged"],
        sql=JOIN.format(GUARD).replace("payments", "staged"),
    )
    assert verdict(staged, below) == "needs_review by lineage"


def test_the_sql_of_the_job_that_writes_the_table_is_proved():
    job = "urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,prod),build)"
    edges = (Edge(t("decisions"), job), Edge(t("payments"), job), Edge(job, t("features")))
    built = Asset(job, edges=edges, sql=(Sql(f"insert into features {JOIN.format('')}"),))
    assert verdict(table("features", "id income paid"), built) == "confirmed by sql_proof"


@pytest.mark.parametrize(
    ("sql", "rebuilt", "expected"),
    [
        (None, FeatureVerdict.CONFIRMED, "confirmed by rebuild"),
        (None, FeatureVerdict.NEEDS_REVIEW, "high_confidence by rebuild"),
        (None, FeatureVerdict.CLEAR_FOR_RELEASE, "clear_for_release by rebuild"),
        (None, FeatureVerdict.INSUFFICIENT_METADATA, "high_confidence by lineage"),
        (JOIN.format(""), FeatureVerdict.CLEAR_FOR_RELEASE, "confirmed by sql_proof"),
        (JOIN.format(GUARD), FeatureVerdict.CONFIRMED, "clear_for_release by sql_proof"),
    ],
)
def test_a_rebuild_settles_what_sql_could_not_and_overrules_no_proof(sql, rebuilt, expected):
    assert verdict(features(sql), reads=("paid",), rebuilt=rebuilt) == expected


def test_sql_that_reads_post_outcome_rows_by_an_unrecorded_edge_is_not_clear():
    unlinked = table("features", "id income paid", ["decisions"], sql=JOIN.format(""))
    assert verdict(unlinked) == "insufficient_metadata by metadata"


def test_a_label_among_the_listed_features_is_not_clear():
    assert (
        verdict(features(JOIN.format("")), options=replace(OPTIONS, labels=("paid",)))
        == "needs_review by lineage"
    )


def described(asset, **aspects):
    """Gives an asset the constraints that DataHub's aspects state."""
    keys, not_null = constraints(aspects)
    return replace(asset, keys=keys, not_null=not_null)


def with_sources(sources, *assets):
    catalog = graph(*sources, *assets, *reading("m", "features", "paid"))
    return Auditor(catalog, replace(OPTIONS, facts=()), variants).audit(m("m")).standing


def test_a_key_in_the_schema_or_a_dbt_test_shows_that_a_group_is_one_decision():
    built = features(JOIN.format(GUARD))
    keyed = described(SOURCES[0], schemaMetadata={"primaryKeys": ["ID"], "fields": []})
    unique = {
        "fields": [f"urn:li:schemaField:({t('decisions')},id)"],
        "aggregation": "UNIQUE_PROPOTION",
        "operator": "EQUAL_TO",
        "parameters": {"value": {"value": "1.0"}},
    }
    test = Asset("urn:li:assertion:a", subject=t("decisions"))
    test = described(test, assertionInfo={"customAssertion": unique})
    assert with_sources(SOURCES, built) == "needs_review"
    assert with_sources([keyed, SOURCES[1]], built) == "clear_for_release"
    assert with_sources(SOURCES, built, test) == "clear_for_release"
    assert [*unpack_assets(pack_assets([keyed, test]))] == [keyed, test]


@pytest.mark.parametrize(("is_reported", "expected"), [(True, "clear_for_release"), (False, "needs_review")])
def test_nullability_counts_only_where_the_source_reports_it(is_reported, expected):
    sql = """select d.id, d.prediction_time, sum(if(p.available_at <= d.prediction_time, p.amount, 0)) as paid
        from decisions d left join payments p on p.id = d.id group by 1, 2"""
    fields = [{"fieldPath": "amount", "nullable": False}, {"fieldPath": "id", "nullable": is_reported}]
    payments = described(SOURCES[1], schemaMetadata={"fields": fields})
    assert with_sources([SOURCES[0], payments], features(sql)) == expected


@pytest.mark.parametrize(
    ("kind", "config", "condition", "expected"),
    [
        ("incremental", "materialized='incremental'", "", "needs_review"),
        ("incremental", "materialized='incremental', incremental_strategy='append'", "", "clear_for_release"),
        ("incremental", "incremental_strategy='microbatch', unique_key=none", "", "needs_review"),
        ("incremental", "materialized='incremental', unique_key='id'", "", "needs_review"),
        ("incremental", "", "", "needs_review"),
        ("snapshot", "unique_key='id'", "", "clear_for_release"),
        ("snapshot", "unique_key='id'", "and p.dbt_valid_to is null", "confirmed"),
    ],
)
def test_the_materialisation_says_whether_stored_rows_change(kind, config, condition, expected):
    sql = "select id, amount, available_at from payments"
    kept = table("kept", "id amount available_at", ["payments"])
    written = Sql(sql, f"{{{{ config({config}) }}}} {sql}")
    kept = replace(kept, sql=(written,), properties=(("materialization", kind),))
    reader = JOIN.format(f"{GUARD} {condition}").replace("payments", "kept")
    built = table("features", "id income paid", ["decisions", "kept"], sql=reader)
    assert verdict(kept, built).startswith(expected)


def test_a_key_that_only_yaml_may_set_is_a_doubt_whose_card_says_what_settles_it():
    written = Sql("select 1", "{{ config(materialized='incremental') }} select 1")
    payments = replace(SOURCES[1], sql=(written,), properties=(("materialization", "incremental"),))
    catalog = graph(SOURCES[0], payments, features(JOIN.format(GUARD)), *reading("m", "features", "paid"))
    card = str(answer(Auditor(catalog, OPTIONS, variants).audit(m("m")), False, "From DataHub."))
    assert all(said in card for said in ("needs_review", "incremental_strategy=", "append_only"))
    declared = replace(OPTIONS, facts=(*OPTIONS.facts, TableFacts("payments", append_only=True)))
    assert Auditor(catalog, declared, variants).audit(m("m")).standing == "clear_for_release"


def test_the_schema_says_which_columns_an_insert_fills():
    load = Sql("insert into kept select id, amount, available_at from payments")
    reader = JOIN.format(GUARD).replace("payments", "kept")
    built = table("features", "id income paid", ["decisions", "kept"], sql=reader)
    for columns, expected in (("id amount available_at", "clear"), ("id available_at amount", "confirmed")):
        assert verdict(replace(table("kept", columns, ["payments"]), sql=(load,)), built).startswith(expected)


def test_a_post_outcome_table_that_a_merge_overwrites_needs_review():
    merge = "merge into payments p using feed f on p.id = f.id when matched then update set amount = f.amount"
    sql = JOIN.format(GUARD).replace("d.income", "d.prediction_time")
    assert with_sources(SOURCES, features(sql)) == "clear_for_release"
    assert with_sources([SOURCES[0], replace(SOURCES[1], sql=(Sql(merge),))], features(sql)) == "needs_review"


def test_the_settings_take_one_key_or_several():
    keys = LeakageSettings.model_validate({"keys": {"a": ["id", "day"], "b": [["id"], ["code"]]}}).keys
    assert keys == {"a": (("id", "day"),), "b": (("id",), ("code",))}
