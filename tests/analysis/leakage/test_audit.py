from dataclasses import replace

import pytest

from analysis.catalog.assets import Asset, Edge, Sql
from analysis.leakage import FeatureVerdict, Rebuild, Rebuilt, TableFacts
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions
from connectors.dbt.variants import variants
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
