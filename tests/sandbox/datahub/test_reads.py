import json
import time

import pytest

from analysis.catalog.urns import dataset_urn

A, B, C, D = (dataset_urn("s3", name) for name in ("a/100%2C raw", "b", "c", "d"))
EVENTS = "/openapi/v1/events/poll"
TOPIC = "MetadataChangeLog_Versioned_v1"


def test_scroll_has_short_and_empty_pages_before_the_cursor_ends(api):
    for urn in (A, B, C):
        api.upsert(urn, "status", {})
    api.upsert(D, "globalTags", {"tags": []})
    body, pages, cursor = {"entities": ["dataset"], "aspects": ["globalTags", "mistyped"]}, [], None
    while cursor or not pages:
        page = api.send("POST", "/openapi/v3/entity/scroll", body, count=2, scrollId=cursor).json()
        pages.append([entity["urn"] for entity in page["entities"]])
        cursor = page.get("scrollId")
    assert pages == [[], [D], []]


def test_scroll_gives_urns_without_aspects_and_everything_with_an_empty_list(api):
    api.upsert(B, "status", {})
    assert api.send("POST", "/openapi/v3/entity/scroll", {}).json()["entities"] == [{"urn": B}]
    [entity] = api.send("POST", "/openapi/v3/entity/scroll", {"aspects": []}).json()["entities"]
    assert entity["datasetKey"] == {
        "value": {"platform": "urn:li:dataPlatform:s3", "name": "b", "origin": "PROD"}
    }


def test_the_index_lags_while_values_and_batch_get_are_current(hub, api):
    api.upsert(A, "datasetProperties", {"name": "old"})
    hub.switches.index_delay = 60
    api.upsert(A, "datasetProperties", {"name": "new"})
    api.upsert(B, "status", {})
    [scrolled] = api.send("GET", "/openapi/v3/entity/dataset").json()["entities"]
    assert scrolled["datasetProperties"]["value"] == {"name": "new"}
    asked = [{"urn": urn, "status": {}} for urn in (A, B, C)]
    found = api.send("POST", "/openapi/v3/entity/dataset/batchGet", asked).json()
    assert found == [{"urn": B, "status": {"value": {}}}]
    api.upsert(C, "status", {}, {"X-DataHub-Sync-Index-Update": "true"})
    assert api.listed() == [A, C]
    hub.settle()
    assert api.listed() == [A, B, C]


def test_the_index_catches_up_by_itself(hub, api):
    hub.switches.index_delay = 0.05
    api.upsert(A, "status", {})
    time.sleep(0.06)
    assert api.listed() == [A]


def test_a_soft_deleted_entity_is_hidden_from_scroll_only(api):
    api.upsert(A, "status", {"removed": True})
    assert (api.listed(), api.listed(includeSoftDelete="true")) == ([], [A])
    assert api.read(A, "status")["value"] == {"removed": True}


def test_what_is_absent_is_an_empty_404(api):
    api.upsert(A, "status", {})
    assert api.send("HEAD", api.path(A, "status")).status_code == 204
    for path in (api.path(A, "ownership"), api.path(B)):
        response = api.send("GET", path)
        assert (response.status_code, response.content) == (404, b"")
        assert "Not-Found-Reason" in response.headers
    assert "error" in api.send("GET", "/openapi/v9").json()


@pytest.mark.parametrize(
    ("path", "body", "query"),
    [
        ("dataset/batchGet", [{"urn": "orders"}], {}),
        ("chart/batchGet", [{"urn": A}], {}),
        ("dataset/batchGet", {"urn": A}, {}),
        ("scroll", None, {}),
        ("scroll", {"entities": ["table"]}, {}),
        ("scroll", {}, {"scrollId": "x"}),
        ("scroll", {}, {"count": "-1"}),
    ],
)
def test_a_bad_read_is_a_400(api, path, body, query):
    response = api.send("POST", f"/openapi/v3/entity/{path}", body, **query)
    assert response.status_code == 400
    assert response.json()["error"]


def test_events_start_at_the_end_and_carry_old_and_new_values(api):
    api.upsert(A, "status", {"removed": False})
    start = api.send("GET", EVENTS, topic=TOPIC, pollTimeoutSeconds=0).json()
    assert start["events"] == []
    for removed in (False, True):
        api.upsert(A, "status", {"removed": removed})
    [event] = api.send("GET", EVENTS, topic=TOPIC, offsetId=start["offsetId"], limit=1).json()["events"]
    change = json.loads(event["value"])
    assert change["entityUrn"] == {"string": A}
    [[before], [after]] = change["previousAspectValue"].values(), change["aspect"].values()
    assert (before["value"], after["value"]) == ('{"removed": false}', '{"removed": true}')
    assert (
        api.send("GET", EVENTS, topic=TOPIC, pollTimeoutSeconds=0, lookbackWindowDays=1).json()["count"] == 3
    )


@pytest.mark.parametrize(("switch", "status"), [("forbidden", 403), ("absent", 404), ("disabled", 503)])
def test_events_can_be_unavailable(hub, api, switch, status):
    hub.switches.events = switch
    assert api.send("GET", EVENTS, topic=TOPIC).status_code == status


def test_graphql_fails_under_200(api):
    response = api.send("POST", "/api/graphql", {"query": "{ listDomains { total } }"})
    assert (response.status_code, response.json()["errors"][0]["extensions"]["code"]) == (200, 400)
