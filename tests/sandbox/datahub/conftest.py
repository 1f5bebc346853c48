from urllib.parse import quote

import pytest
import requests

from analysis.catalog.urns import entity_type
from sandbox.datahub import LocalDataHub
from sandbox.datahub.access import ADMIN
from sandbox.serving import serve


class Client:
    """Speaks to the local DataHub over HTTP."""

    def __init__(self, url, session):
        self.url = url
        self.session = session

    def send(self, method, path, body=None, token="secret", **query):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self.session.request(
            method, self.url + path, json=body, params=query, headers=headers, timeout=9
        )

    def path(self, urn, aspect=None):
        entity = f"/openapi/v3/entity/{entity_type(urn)}/{quote(urn, safe='')}"
        return f"{entity}/{aspect}" if aspect else entity

    def upsert(self, urn, aspect, value, headers=None, method="POST", queued=False, token="secret"):
        body = [{"urn": urn, aspect: {"value": value, "headers": headers}}]
        query = {} if queued else {"async": "false"}
        return self.send(method, f"/openapi/v3/entity/{entity_type(urn)}", body, token, **query)

    def read(self, urn, aspect, **query):
        return self.send("GET", self.path(urn, aspect), systemMetadata="true", **query).json()

    def listed(self, **query):
        page = self.send("GET", "/openapi/v3/entity/dataset", count=100, **query).json()
        return [entity["urn"] for entity in page["entities"]]


@pytest.fixture(scope="session")
def hub_server():
    """One listener for all tests, since stopping one takes longer than most tests do."""
    apps = []

    async def latest(scope, receive, send):
        if scope["type"] == "http":
            await apps[-1](scope, receive, send)

    with serve(latest) as url:
        yield url, apps


@pytest.fixture
def hub():
    hub = LocalDataHub(token="secret")
    hub.add_token(hub.token, hub.actor, policies=ADMIN)
    return hub


@pytest.fixture
def api(hub, hub_server):
    url, apps = hub_server
    apps[:] = [hub.app]
    with requests.Session() as session:
        yield Client(url, session)


@pytest.fixture
def incident():
    def build(*entities, state="ACTIVE", **more):
        stamp = {"time": 5, "actor": "urn:li:corpuser:ana"}
        status = {"state": state, "lastUpdated": stamp}
        return {"type": "OPERATIONAL", "entities": list(entities), "status": status, "created": stamp, **more}

    return build
