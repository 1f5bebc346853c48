from urllib.parse import quote

from analysis.catalog.urns import dataset_urn

TABLE = dataset_urn("s3", "lake/orders")
PATH = f"/dataset/{quote(TABLE, safe='')}"
STAMP = {"time": 5, "actor": "urn:li:corpuser:ana"}


def test_a_page_shows_tags_incidents_and_links_escaped_and_needs_no_token(api, incident):
    column = {"fieldPath": "<i>email", "globalTags": {"tags": [{"tag": "urn:li:tag:<i>pii"}]}}
    links = [
        {"url": url, "description": "<i>Runbook", "createStamp": STAMP}
        for url in ('http://127.0.0.1/"a', "javascript:void(0)")
    ]
    api.upsert(TABLE, "datasetProperties", {"name": "<i>Orders"})
    api.upsert(TABLE, "editableSchemaMetadata", {"editableSchemaFieldInfo": [column]})
    api.upsert(TABLE, "institutionalMemory", {"elements": links})
    api.upsert("urn:li:incident:1", "incidentInfo", incident(TABLE, title="<i>Late"))
    page = api.send("GET", PATH + "/Incidents", token=None).text
    for text in ("Orders", "email", "pii", "Runbook", "Late"):
        assert f"&lt;i&gt;{text}" in page
    assert 'href="http://127.0.0.1/&quot;a"' in page
    assert "<i>" not in page
    assert "javascript:" not in page


def test_a_warehouse_table_shows_the_columns_of_its_dbt_twin(hub, api, shared):
    hub.load([shared / "data/catalogs/jaffle/dbt_1_base.json"])
    table = dataset_urn("duckdb", "jaffle_shop.main.customers")
    assert "<td>first_name</td>" in api.send("GET", f"/dataset/{quote(table)}", token=None).text


def test_an_unknown_entity_has_a_404_page(api):
    response = api.send("GET", "/mlModels/%3Ci%3E", token=None)
    assert response.status_code == 404
    assert "<i>" not in response.text
