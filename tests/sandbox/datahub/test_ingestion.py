import json
import os
import subprocess

import pytest
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.config import DatahubClientConfig
from datahub.metadata import schema_classes as models

from analysis.catalog.urns import dataset_urn
from connectors.datahub.files import load_entities
from tests.commands import DATAHUB

CUSTOMERS = dataset_urn("duckdb", "jaffle_shop.main.customers")


@pytest.fixture
def catalogs(shared):
    return shared / "data/catalogs"


@pytest.fixture(params=[False, True], ids=["restli", "openapi"])
def graph(api, request):
    config = DatahubClientConfig(server=api.url, token="secret", openapi_ingestion=request.param)
    with DataHubGraph(config) as client:
        yield client


def test_datahub_ingest_fills_the_server_patches_included(hub, api, catalogs, tmp_path):
    paths = [catalogs / "jaffle/dbt_1_base.json", catalogs / "jaffle/mlflow_1_base.json"]
    records = tmp_path / "records.json"
    records.write_text(json.dumps([record for path in paths for record in json.loads(path.read_bytes())]))
    recipe = tmp_path / "recipe.yml"
    source = {"type": "file", "config": {"path": str(records)}}
    sink = {"type": "datahub-rest", "config": {"server": api.url, "token": "secret"}}
    recipe.write_text(json.dumps({"source": source, "sink": sink}))
    command = [*DATAHUB, "ingest", "-c", recipe]
    run = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "HOME": str(tmp_path)})
    assert run.returncode == 0, run.stdout + run.stderr
    assert hub.failed_in_queue == []
    expected = load_entities(paths)
    assert set(hub.urns("dataset")) >= {urn for urn in expected if urn.startswith("urn:li:dataset:")}
    assert len(hub.urns("mlModel")) == 4
    assert hub.aspect(CUSTOMERS, "upstreamLineage") == expected[CUSTOMERS]["upstreamLineage"]
    assert hub.aspect(CUSTOMERS, "siblings")["siblings"] == [dataset_urn("dbt", "jaffle_shop.main.customers")]


def test_the_sdk_reads_back_what_it_emits(graph):
    status = models.StatusClass(removed=False)
    graph.emit(MetadataChangeProposalWrapper(entityUrn=CUSTOMERS, aspect=status))
    assert graph.exists(CUSTOMERS)
    assert graph.get_aspect(CUSTOMERS, models.StatusClass) == status
    assert graph.get_aspect(CUSTOMERS, models.OwnershipClass) is None
    assert graph.get_entities("dataset", [CUSTOMERS], ["status"])[CUSTOMERS]["status"][0] == status
    assert graph.get_entity_semityped(CUSTOMERS)["status"] == status
    assert graph.get_latest_timeseries_value(CUSTOMERS, models.DatasetProfileClass, {}) is None
    graph.hard_delete_entity(CUSTOMERS)
    assert not graph.exists(CUSTOMERS)


def test_an_old_style_snapshot_is_stored_and_an_invalid_one_is_a_422(hub, api):
    def ingest(removed):
        snapshot = {"urn": CUSTOMERS, "aspects": [{"com.linkedin.common.Status": {"removed": removed}}]}
        body = {"entity": {"value": {"com.linkedin.metadata.snapshot.DatasetSnapshot": snapshot}}}
        return api.send("POST", "/entities", body, action="ingest").status_code

    assert (ingest(True), ingest("no")) == (200, 422)
    assert hub.aspect(CUSTOMERS, "status") == {"removed": True}


def test_load_drops_what_a_newer_server_added_even_on_a_strict_hub(hub, catalogs):
    hub.switches.unknown_aspects = hub.switches.unknown_fields = "refuse"
    assert hub.load(sorted((catalogs / "showcase_ecommerce").glob("*.json"))) == []
    assert len(hub.urns("dataset")) == 67
    assert hub.writes == []


def test_load_reports_a_refused_record_and_keeps_the_rest(hub, tmp_path):
    values = (("status", {"removed": "no"}), ("globalTags", {"tags": []}))
    records = [
        {"entityUrn": CUSTOMERS, "aspectName": name, "aspect": {"json": value}} for name, value in values
    ]
    (tmp_path / "mixed.json").write_text(json.dumps(records))
    [refused] = hub.load([tmp_path / "mixed.json"])
    assert "status.removed must be of type boolean" in refused
    assert hub.aspect(CUSTOMERS, "globalTags") == {"tags": []}


def test_a_rerun_moves_the_version_of_lineage_only_when_it_restamps(hub, api, catalogs):
    versions = []
    for name, restamp in (("dbt_1_base", False), ("dbt_2_rerun", False), ("dbt_2_rerun", True)):
        hub.load([catalogs / f"jaffle/{name}.json"], restamp=restamp)
        versions.append(int(api.read(CUSTOMERS, "upstreamLineage")["systemMetadata"]["version"]))
    assert versions[0] == versions[1] < versions[2]


def test_an_mlflow_rerun_erases_a_tag_added_to_a_model(hub, api, catalogs):
    hub.load([catalogs / "jaffle/mlflow_1_base.json"])
    model = hub.urns("mlModel")[0]
    ingested = hub.aspect(model, "globalTags")
    assert api.upsert(model, "globalTags", {"tags": [*ingested["tags"], {"tag": "urn:li:tag:ours"}]}).ok
    hub.load([catalogs / "jaffle/mlflow_2_rerun.json"])
    assert hub.aspect(model, "globalTags") == ingested
