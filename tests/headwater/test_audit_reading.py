"""`audit` reads a part of DataHub, and finds in it what it would find in the whole."""

import pytest
import requests

from analysis.catalog.catalog import Catalog, ServingRules
from analysis.catalog.models import version_of
from analysis.catalog.urns import field_urn
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions
from connectors.datahub.client import DataHub, DataHubOptions
from connectors.datahub.sweep import sweep
from connectors.dbt.variants import variants
from headwater.cli.commands.audit_reading import read_for_audit
from sandbox.datahub import LocalDataHub
from sandbox.serving import serve
from sandbox.story.lending import Lending
from sandbox.story.records import dbt_model, entity, feature_model, mlflow_model, save, schema, table

JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,scores,prod),load)"
RUN = "urn:li:dataProcessInstance:nightly"


def tagged(name):
    return {"tags": [{"tag": f"urn:li:tag:{name}"}]}


def learning_from(name, columns, sql=""):
    return [*dbt_model(name, columns, sql), *feature_model(f"{name}_1", "staging", name, list(columns))]


CATALOG = [
    *Lending(False, versions=2).catalog(),
    *dbt_model("unrelated", {"n": "raw_repayments.days_late never_ingested.n"}),
    *dbt_model("arrears", {"n": "stg_repayments.days_late"}),
    *learning_from("apart", {"income": "raw_applications.income"}),
    *learning_from("hidden", {"n": "raw_applications.id"}, "select n from raw_applications, arrears"),
    *learning_from("loaded", {"n": ""}),
    *entity(
        JOB, dataJobInputOutput={"inputDatasets": [table("arrears")], "outputDatasets": [table("loaded")]}
    ),
    *learning_from("ran", {"n": ""}),
    *entity(
        RUN,
        dataProcessInstanceInput={"inputs": [table("claims")]},
        dataProcessInstanceOutput={"outputs": [table("ran")]},
    ),
    # Its tag is known by name only, and its column's is on an entity of its own.
    *entity(table("claims"), schemaMetadata=schema("duckdb", ["n", "seen"]), globalTags=tagged("t1")),
    *entity("urn:li:tag:t1", tagProperties={"name": "Post outcome"}),
    *entity(field_urn(table("claims"), "seen"), globalTags=tagged("available_at")),
    *mlflow_model("logged_1", "production", "credit_features", ["worst_days_late"]),
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    hub = LocalDataHub()
    assert hub.load([save(CATALOG, tmp_path_factory.mktemp("audit") / "catalog.json")]) == []
    hub.settle()
    with serve(hub.app) as url, requests.Session() as session:
        datahub = DataHub(DataHubOptions(url, hub.token), session)
        yield hub, datahub, Names(Graph(Catalog(sweep(datahub, {}).changed.values())))


def compared(served, name, declared=()):
    """Checks that the two audits agree. Returns the verdict, and whether the unrelated table was read."""
    _, datahub, whole = served
    part = read_for_audit(datahub, name, declared, ServingRules())
    options = LeakageOptions(dict.fromkeys(declared, "recorded_at"))
    ours, full = (
        Auditor(names.graph, options, variants).audit(version_of(names.graph.catalog, names.one(name).urn))
        for names in (part, whole)
    )
    assert ours == full
    return ours.standing, bool(part.graph.catalog.columns(table("unrelated")))


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("credit_1", "clear_for_release"),
        ("credit", "confirmed"),
        ("logged_1", "confirmed"),
        ("apart_1", "clear_for_release"),
        ("hidden_1", "insufficient_metadata"),
        ("loaded_1", "insufficient_metadata"),
        ("ran_1", "insufficient_metadata"),
    ],
)
def test_the_audit_is_that_of_the_whole_catalog_and_leaves_other_tables_unread(served, name, verdict):
    assert compared(served, name) == (verdict, False)


def test_only_a_declared_table_that_is_not_listed_takes_a_sweep(served):
    assert compared(served, "apart_1", ["arrears"]) == ("clear_for_release", False)
    assert compared(served, "apart_1", ["never_ingested"]) == ("clear_for_release", True)


def test_a_refused_batch_takes_a_sweep(served):
    served[0].fail("batchGet", 400, times=1)
    assert compared(served, "credit") == ("confirmed", True)
