from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from analysis.catalog.urns import dataset_urn

TABLE = dataset_urn("snowflake", "shop.orders")
DBT = dataset_urn("dbt", "shop.orders")
MODEL = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn,PROD)"
INCIDENT = "urn:li:incident:one"
TIER = "urn:li:structuredProperty:tier"
DEFINITION = {
    "qualifiedName": "tier",
    "valueType": "urn:li:dataType:datahub.string",
    "entityTypes": ["urn:li:entityType:datahub.dataset"],
    "allowedValues": [{"value": {"string": "gold"}}, {"value": {"string": "tin"}}],
}
BATCH = "/openapi/v3/entity/dataset?async=false"


def test_only_a_different_value_moves_the_version_and_the_editor(hub, api):
    hub.add_token("ana", "urn:li:corpuser:ana")
    seen = []
    for name, token in (("a", "secret"), ("a", "ana"), ("b", "ana")):
        api.upsert(TABLE, "datasetProperties", {"name": name}, token=token)
        metadata = api.read(TABLE, "datasetProperties")["systemMetadata"]
        seen.append((metadata["version"], metadata["aspectModified"]["actor"]))
    assert seen == [("1", hub.actor), ("1", hub.actor), ("2", "urn:li:corpuser:ana")]


def test_twenty_versions_are_kept(api):
    for version in range(1, 23):
        api.upsert(TABLE, "datasetProperties", {"name": str(version)})
    assert api.read(TABLE, "datasetProperties", version=3)["value"] == {"name": "3"}
    assert api.send("GET", api.path(TABLE, "datasetProperties"), version=2).status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"If-Version-Match": "1"}, 200),
        ({"If-Version-Match": "2"}, 412),
        ({"If-Version-Match": "-1"}, 412),
        ({"If-Version-Match": 1}, 400),
        ({"If-Unmodified-Since": "2001-01-01T00:00:00Z"}, 412),
        ({"If-Modified-Since": "2001-01-01T00:00:00Z"}, 200),
        ({"If-Modified-Since": "yesterday"}, 400),
    ],
)
def test_a_conditional_write_lands_only_when_its_condition_holds(hub, api, headers, status):
    api.upsert(TABLE, "status", {"removed": False}, {"If-Version-Match": "-1"})
    assert api.upsert(TABLE, "status", {"removed": True}, headers).status_code == status
    assert hub.aspect(TABLE, "status") == {"removed": status == 200}


def test_one_of_many_racing_creators_wins(api):
    def create(name):
        aspect = {"value": {"name": name}, "headers": {"If-Version-Match": "-1"}}
        body = [{"urn": TABLE, "datasetProperties": aspect}]
        return requests.post(
            api.url + BATCH, json=body, headers={"Authorization": "Bearer secret"}
        ).status_code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(create, "abcdefgh")) == [200] + [412] * 7


def test_one_failed_item_undoes_the_whole_batch(hub, api):
    stale = {"value": {}, "headers": {"If-Version-Match": "4"}}
    body = [{"urn": TABLE, "status": {"value": {}}}, {"urn": DBT, "status": stale}]
    assert api.send("POST", BATCH, body).status_code == 412
    assert hub.urns("dataset") == []


def test_a_batch_is_queued_by_default_and_its_later_failure_is_silent(hub, api):
    hub.switches.async_delay = 60
    assert api.upsert(TABLE, "status", {}, queued=True).status_code == 202
    assert api.upsert(DBT, "status", {}, {"If-Version-Match": "4"}, queued=True).status_code == 202
    assert hub.urns("dataset") == []
    hub.settle()
    assert hub.urns("dataset") == [TABLE]
    assert "Expected version 4" in hub.failed_in_queue[0]


def test_a_single_aspect_write_is_create_only_by_default(hub, api):
    path, removed = api.path(TABLE, "status"), {"value": {"removed": True}}
    assert api.send("POST", path, {"value": {}}).status_code == 200
    assert api.send("POST", path, removed).status_code == 400
    assert api.send("POST", path, {**removed, "headers": {"If-None-Match": "*"}}).status_code == 200
    assert hub.aspect(TABLE, "status") == {}
    api.send("POST", path, removed, createIfNotExists="false")
    assert hub.aspect(TABLE, "status") == {"removed": True}


@pytest.mark.parametrize(("switch", "status", "stored"), [("drop", 200, {}), ("refuse", 400, None)])
def test_unknown_aspects_and_fields_are_dropped_or_refused(hub, api, switch, status, stored):
    hub.switches.unknown_aspects = hub.switches.unknown_fields = switch
    assert api.upsert(MODEL, "upstreamLineage", {"upstreams": []}).status_code == status
    assert api.upsert(TABLE, "status", {"gone": True}).status_code == status
    assert (hub.urns("mlModel"), hub.aspect(TABLE, "status")) == ([], stored)


def test_a_patch_merges_and_an_older_server_needs_a_template(hub, api):
    api.upsert(TABLE, "globalTags", {"tags": [{"tag": "urn:li:tag:a"}]})
    add = {"patch": [{"op": "add", "path": "/tags/urn:li:tag:b", "value": {"tag": "urn:li:tag:b"}}]}
    hub.switches.generic_patch = False
    api.upsert(TABLE, "globalTags", add, method="PATCH")
    assert len(hub.aspect(TABLE, "globalTags")["tags"]) == 2
    rename = {"patch": [{"op": "add", "path": "/name", "value": "churn"}]}
    assert api.upsert(MODEL, "mlModelProperties", rename, method="PATCH").status_code == 400
    hub.switches.generic_patch = True
    assert api.upsert(MODEL, "mlModelProperties", rename, method="PATCH").status_code == 200


def test_a_delete_takes_an_aspect_or_the_entity(hub, api):
    api.upsert(TABLE, "status", {"removed": True})
    api.send("DELETE", api.path(TABLE, "status"))
    assert api.listed() == [TABLE]
    api.send("DELETE", api.path(TABLE))
    assert api.send("POST", "/openapi/v3/entity/scroll", {}).json()["entities"] == hub.urns("dataset") == []


def test_a_model_is_an_incident_target_only_on_a_newer_server(hub, api, incident):
    assert api.upsert(INCIDENT, "incidentInfo", incident(TABLE, MODEL)).status_code == 400
    hub.switches.incident_targets = "1.7"
    assert api.upsert(INCIDENT, "incidentInfo", incident(TABLE, MODEL)).status_code == 200
    assert api.upsert(INCIDENT, "incidentInfo", incident(TABLE, type="CUSTOM")).status_code == 400


def test_the_incident_summary_trails_the_incident(hub, api, incident):
    hub.switches.index_delay = 60
    api.upsert(INCIDENT, "incidentInfo", incident(TABLE))
    assert hub.aspect(TABLE, "incidentsSummary") is None
    hub.switches.index_delay = 0
    assert hub.aspect(TABLE, "incidentsSummary")["activeIncidentDetails"][0]["urn"] == INCIDENT
    api.upsert(INCIDENT, "incidentInfo", incident(TABLE, state="RESOLVED"))
    summary = hub.aspect(TABLE, "incidentsSummary")
    assert (len(summary["activeIncidentDetails"]), len(summary["resolvedIncidentDetails"])) == (0, 1)
    api.send("DELETE", api.path(INCIDENT))
    assert not any(hub.aspect(TABLE, "incidentsSummary").values())


def test_twins_are_paired_later_with_dbt_as_primary(hub, api):
    hub.switches.index_delay = 60
    api.upsert(TABLE, "upstreamLineage", {"upstreams": [{"dataset": DBT, "type": "COPY"}]})
    assert hub.aspect(TABLE, "siblings") is None
    hub.settle()
    assert hub.aspect(TABLE, "siblings") == {"siblings": [DBT], "primary": False}
    assert hub.aspect(DBT, "siblings") == {"siblings": [TABLE], "primary": True}


def test_a_dbt_node_is_the_twin_of_its_upstream_only_if_it_is_a_source(hub, api):
    api.upsert(DBT, "upstreamLineage", {"upstreams": [{"dataset": TABLE, "type": "COPY"}]})
    assert hub.aspect(DBT, "siblings") is None
    api.upsert(DBT, "subTypes", {"typeNames": ["Source"]})
    assert hub.aspect(DBT, "siblings")["siblings"] == [TABLE]


def test_a_column_listed_twice_is_refused(api):
    twice = {"editableSchemaFieldInfo": [{"fieldPath": "id"}] * 2}
    assert "Duplicate" in api.upsert(TABLE, "editableSchemaMetadata", twice).json()["message"]


def test_a_structured_property_must_fit_its_definition(api):
    def assign(*values):
        value = {"properties": [{"propertyUrn": TIER, "values": values}]}
        return api.upsert(TABLE, "structuredProperties", value)

    assert "no definition" in assign({"string": "gold"}).text
    api.upsert(TIER, "propertyDefinition", DEFINITION)
    assert assign({"string": "gold"}).status_code == 200
    assert "does not allow" in assign({"string": "lead"}).text
    assert "takes" in assign({"double": 1}).text
    assert "SINGLE" in assign({"string": "gold"}, {"string": "tin"}).text
    narrowed = {**DEFINITION, "allowedValues": DEFINITION["allowedValues"][:1]}
    assert "only widen" in api.upsert(TIER, "propertyDefinition", narrowed).text
    api.upsert(TIER, "status", {"removed": True})
    assert "soft-deleted" in assign({"string": "tin"}).text
