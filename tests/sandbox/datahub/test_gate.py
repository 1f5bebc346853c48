import pytest

from analysis.catalog.urns import dataset_urn

TABLE = dataset_urn("snowflake", "shop.orders")


@pytest.mark.parametrize("token", [None, "wrong", "expired"])
@pytest.mark.parametrize("path", ["/config", "/openapi/v3/entity/dataset", f"/aspects/{TABLE}"])
def test_a_bad_token_gets_a_401_that_is_not_json(hub, api, token, path):
    hub.add_token("expired", "urn:li:corpuser:ana")
    hub.revoke_token("expired")
    response = api.send("GET", path, token=token)
    assert (response.status_code, response.text[:6]) == (401, "<html>")


def test_config_can_be_open_to_all(hub, api):
    hub.switches.open_config = True
    assert api.send("GET", "/config", token=None).json()["noCode"] == "true"


def test_refused_writes_are_on_record_and_reads_are_not(hub, api):
    hub.add_token("viewer", "urn:li:corpuser:ana", read_only=True)
    assert api.send("POST", "/openapi/v3/entity/scroll", {}, "viewer").status_code == 200
    assert api.upsert(TABLE, "status", {}, token="viewer").status_code == 403
    hub.revoke_token("viewer")
    assert api.upsert(TABLE, "status", {}, token="viewer").status_code == 401
    assert api.send("POST", "/openapi/v3/entity/dataset", "nonsense").status_code == 400
    assert [(write.actor, write.urn, write.aspect) for write in hub.writes] == [
        ("urn:li:corpuser:ana", TABLE, "status"),
        ("urn:li:corpuser:ana", TABLE, "status"),
        (hub.actor, "", ""),
    ]
    assert hub.urns("dataset") == []


def test_a_fault_skips_then_strikes_then_passes(hub, api):
    hub.fail("/entity/dataset", 429, skip=1, times=2, retry_after=3)
    responses = [api.send("GET", "/openapi/v3/entity/dataset") for _ in range(4)]
    assert [response.status_code for response in responses] == [200, 429, 429, 200]
    assert responses[1].headers["Retry-After"] == "3"


@pytest.mark.parametrize(("after_commit", "stored"), [(False, None), (True, {})])
def test_a_503_may_follow_a_write_that_landed(hub, api, after_commit, stored):
    hub.fail("async=false", 503, after_commit=after_commit)
    assert api.upsert(TABLE, "status", {}).status_code == 503
    assert hub.aspect(TABLE, "status") == stored


def test_a_fault_can_be_kept_to_one_method_and_called_off(hub, api):
    hub.fail("/entity/", 500, times=99, method="POST")
    assert api.listed() == []
    assert api.upsert(TABLE, "status", {}).status_code == 500
    hub.clear_faults()
    assert api.upsert(TABLE, "status", {}).status_code == 200
