"""What the client makes of odd JSON, and of the events API."""

import json
from contextlib import contextmanager

import pytest
import requests
from starlette.responses import Response

from connectors.datahub.client import DataHub, DataHubOptions
from connectors.datahub.transport import ForbiddenError, NoSuchRouteError, UnavailableError
from sandbox.datahub import LocalDataHub
from sandbox.serving import serve

URN = "urn:li:dataset:(urn:li:dataPlatform:dbt,shop.orders,PROD)"


@contextmanager
def client_of(app, token=""):
    with serve(app) as url, requests.Session() as session:
        yield DataHub(DataHubOptions(url, token), session)


def answering(content):
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await Response(content)(scope, receive, send)

    return client_of(app)


def test_half_a_surrogate_pair_and_a_stray_byte_spoil_only_their_character():
    texts = rb'["a\ud83d", "\uDC3D\ud83d\ude42", "\\ud83d", "' + b'\xff"]'
    with answering(b'{"entities": [{"urn": "u", "a": {"value": %s}}]}' % texts) as datahub:
        [(_, aspects)] = datahub.scroll("dataset", ["a"])
    assert aspects["a"] == ["a\ufffd", "\ufffd🙂", "\\ud83d", "\ufffd"]


def test_events_are_read_from_an_offset_and_each_refusal_has_its_error():
    hub = LocalDataHub()
    with client_of(hub.app, hub.token) as datahub:
        start, events = datahub.poll_events(None, 0)
        assert events == []
        datahub.put(URN, "status", {"removed": False}, "-1")
        following, events = datahub.poll_events(start, 0)
        assert (URN, "status") in events
        assert datahub.poll_events(following, 0) == (following, [])
        refusals = {"forbidden": ForbiddenError, "absent": NoSuchRouteError, "disabled": UnavailableError}
        for hub.switches.events, error in refusals.items():
            with pytest.raises(error):
                datahub.poll_events(following, 0)


def test_restated_and_unreadable_events_are_skipped():
    good = {"entityUrn": {"string": URN}, "aspectName": "status", "changeType": "UPSERT"}
    logs = [{**good, "changeType": "RESTATE"}, {**good, "entityUrn": None}, {}, [], 7, good]
    events = [None, {}, {"value": "{"}, {"value": 1}, *({"value": json.dumps(log)} for log in logs)]
    with answering(json.dumps({"offsetId": "next", "events": events})) as datahub:
        assert datahub.poll_events("last", 0) == ("next", [(URN, "status")])
