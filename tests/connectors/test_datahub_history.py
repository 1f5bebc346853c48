import json
from datetime import UTC, datetime, timedelta

import pytest
import requests

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.changes import Kind
from analysis.graph import Graph
from connectors.datahub import history
from connectors.datahub.client import DataHub, DataHubOptions, UnauthorizedError, UnavailableError
from connectors.datahub.history import read_history
from connectors.datahub.sweep import sweep
from sandbox.datahub import LocalDataHub, store
from sandbox.serving import serve
from tests.catalogs import t

START = datetime(2026, 1, 1, tzinfo=UTC)
ANA = "urn:li:corpuser:ana"


def day(number):
    return START + timedelta(days=number)


def ms(number):
    return int(day(number).timestamp() * 1000)


class Site:
    """A local DataHub whose clock is the day of the latest ingestion."""

    def __init__(self, hub, url, session, folder):
        self.hub, self.folder, self.today, self.requests = hub, folder, 0, []
        session.hooks["response"].append(lambda response, **_: self.requests.append(response.request))
        self.client = DataHub(DataHubOptions(url, hub.token), session)

    def load(self, when, *paths, **options):
        self.today = when
        assert self.hub.load(paths, **options) == []
        self.hub.settle()

    def write(self, when, *records, run=None, **options):
        proposals = [
            {
                "entityType": urns.entity_type(urn),
                "entityUrn": urn,
                "changeType": "UPSERT",
                "aspectName": aspect,
                "aspect": {"json": value},
                **({"systemMetadata": {"runId": run}} if run else {}),
            }
            for urn, aspect, value in records
        ]
        path = self.folder / "records.json"
        path.write_text(json.dumps(proposals))
        self.load(when, path, **options)

    def graph(self):
        return Graph(Catalog(sweep(self.client, {}).changed.values()))

    def history(self, graph=None):
        graph = graph or self.graph()
        self.requests.clear()
        return read_history(self.client, graph, day(100))


@pytest.fixture
def site(monkeypatch, tmp_path):
    hub = LocalDataHub()
    with serve(hub.app) as url, requests.Session() as session:
        site = Site(hub, url, session, tmp_path)
        monkeypatch.setattr(store, "now_ms", lambda: ms(site.today))
        yield site


def schema(name, columns, platform="snowflake"):
    text = {"type": {"com.linkedin.schema.StringType": {}}}
    value = {
        "schemaName": name,
        "platform": f"urn:li:dataPlatform:{platform}",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [{"fieldPath": path, "nativeDataType": "text", "type": text} for path in columns.split()],
    }
    return t(name, platform), "schemaMetadata", value


def view(name, sql, platform="snowflake"):
    return (
        t(name, platform),
        "viewProperties",
        {"materialized": False, "viewLogic": sql, "viewLanguage": "SQL"},
    )


def limit(name, amount):
    return view(name, f"select id from db.main.raw where amount > {amount}")


def lineage(name, *upstreams, stamp=0):
    audit = {"time": stamp, "actor": "urn:li:corpuser:_ingestion"}
    edges = [{"dataset": up, "type": "TRANSFORMED", "auditStamp": audit} for up in upstreams]
    return t(name), "upstreamLineage", {"upstreams": edges}


def incident(name, when, *entities, stage="TRIAGE", **more):
    stamp = {"time": ms(when), "actor": ANA}
    status = {"state": "ACTIVE", "stage": stage, "lastUpdated": stamp}
    value = {"type": "VOLUME", "title": name, "entities": entities, "status": status, "created": stamp}
    return f"urn:li:incident:{name}", "incidentInfo", value | more


def told(backlog):
    return [(old.at, old.deploy, old.change.kind, old.change.column) for old in backlog.changes]


def test_jaffle_ingestions_give_each_edit_once_and_nothing_for_a_rerun(site, shared):
    for number, path in enumerate(sorted((shared / "data/catalogs/jaffle").glob("dbt_*.json"))):
        site.load(number, path, restamp=True)
    backlog = site.history()
    assert told(backlog) == [
        (day(2), 0, Kind.COLUMN_ADDED, "full_name"),
        (day(3), 1, Kind.FILTER_CHANGED, None),
        (day(4), 2, Kind.THRESHOLD_CHANGED, "amount"),
        (day(5), 3, Kind.COLUMN_REMOVED, "last_name"),
        (day(5), 3, Kind.COLUMN_REWIRED, "number_of_orders"),
    ]
    tables = [old.change.summary.partition(":")[0] for old in backlog.changes]
    assert tables == ["customers", "stg_payments", "stg_payments", "customers", "customers"]
    assert {old.author for old in backlog.changes} == {""}
    assert "only 20 versions" in backlog.remarks[0]


def test_a_change_is_dated_by_its_first_version_despite_restamps_and_reformatting(site):
    site.write(0, limit("a", 1), lineage("a", t("raw")))
    site.write(
        1, view("a", "SELECT id\nFROM db.main.raw -- all\nWHERE amount > 1"), lineage("a", t("raw"), stamp=1)
    )
    for when in (2, 3, 4):
        site.write(when, lineage("a", t("raw"), t("rates"), stamp=when))
    assert told(site.history()) == [(day(2), 0, Kind.UPSTREAM_ADDED, None)]


def test_a_warehouse_table_catching_up_with_its_dbt_twin_is_no_second_change(site):
    model = t("a", "dbt")
    site.write(0, view("a", "select id, note from raw", "dbt"), schema("a", "id note"), lineage("a", model))
    site.write(1, view("a", "select id from raw", "dbt"))
    site.write(2, schema("a", "id"))
    backlog = site.history()
    assert told(backlog) == [(day(1), 0, Kind.COLUMN_REMOVED, "note")]
    assert backlog.changes[0].change.urn == model


def test_one_slow_run_is_one_deploy_and_a_later_run_is_another(site):
    site.write(0, view("a", "select id, note from raw"), schema("a", "id note"), limit("b", 1), run="first")
    site.write(1, view("a", "select id from raw"), run="second")
    site.write(1.125, schema("a", "id"), limit("b", 2), run="second")
    site.write(1.25, limit("b", 3), run="third")
    assert [(at, deploy) for at, deploy, *_ in told(site.history())] == [
        (day(1), 0),
        (day(1.125), 0),
        (day(1.25), 1),
    ]


def test_a_rerun_that_stamps_its_id_on_older_changes_does_not_join_them(site):
    site.write(0, limit("a", 1), limit("b", 1), run="first")
    site.write(1, limit("a", 2), run="second")
    site.write(1.25, limit("a", 2), limit("b", 2), run="third")
    assert [old.deploy for old in site.history().changes] == [0, 1]


def test_only_a_person_who_wrote_outside_an_ingestion_is_an_author(site):
    site.write(0, limit("a", 0), (ANA, "corpUserInfo", {"active": True, "displayName": "Ana Alvarez"}))
    site.write(1, limit("a", 1), actor=ANA)
    site.write(2, limit("a", 2), actor="urn:li:corpuser:__datahub_system")
    site.write(3, limit("a", 3), actor=ANA, run="nightly")
    site.write(4, limit("a", 4), (ANA, "status", {"removed": True}))
    authors = [(old.author, old.author_left) for old in site.history().changes]
    assert authors == [(ANA, True), ("", False), ("", False), ("", False)]


def test_history_begins_at_the_oldest_retained_version(site):
    for when in range(25):
        site.write(when, limit("a", when))
    assert [old.at for old in site.history().changes] == [day(when) for when in range(6, 25)]


def test_requests_go_by_the_hundred_and_only_for_aspects_with_a_past(site):
    site.write(0, *(schema(f"t{n}", "id note") for n in range(250)))
    site.write(1, *(schema(f"t{n}", "id") for n in range(120)))
    assert len(site.history().changes) == 120
    batches = [len(json.loads(request.body)) for request in site.requests if "batchGet" in request.url]
    assert batches == [100, 100, 50, 100, 20]


def test_past_the_limit_the_newest_changes_stay_and_no_cause_is_guessed_across_the_cut(site, monkeypatch):
    monkeypatch.setattr(history, "MOST_CHANGES", 2)
    for when, amount in ((0, 0), (1, 1), (2, 2), (3, 3), (30, 4)):
        site.write(when, limit("a", amount))
    site.write(31, incident("early", 4, t("a")), incident("late", 31, t("a")))
    backlog = site.history()
    assert [(old.at, old.deploy) for old in backlog.changes] == [(day(3), 0), (day(30), 1)]
    assert [item.cause for item in backlog.incidents] == [None, 1]
    assert "Only the newest 2 changes were read." in backlog.remarks


def test_a_cause_is_guessed_only_where_one_recent_deploy_reaches_the_asset(site):
    site.write(0, limit("a", 0), limit("apart", 0), lineage("b", t("a")))
    for when, name in ((10, "a"), (11, "apart"), (40, "a"), (41, "a")):
        site.write(when, limit(name, when))
    site.write(
        50,
        incident("before", 9, t("b")),
        incident("one", 50, urns.field_urn(t("b"), "id"), startedAt=ms(12)),
        incident("stale", 25, t("b")),
        incident("two", 42, t("b")),
    )
    backlog = site.history()
    assert [(i.title, i.at, i.asset, i.cause, i.cause_is_guess) for i in backlog.incidents] == [
        ("before", day(9), t("b"), None, False),
        ("one", day(12), t("b"), 0, True),
        ("stale", day(25), t("b"), None, False),
        ("two", day(42), t("b"), None, False),
    ]
    assert "Guessed for 1 incident," in backlog.remarks[-1]
    assert "none for 3 incidents" in backlog.remarks[-1]


def test_a_change_to_a_column_that_the_asset_does_not_read_is_no_suspect(site):
    def defined(when, fee, tax):
        sql = f"select amount * {fee} as fee, amount * {tax} as tax from db.main.raw"
        site.write(when, view("a", sql), schema("a", "fee tax"), lineage("a", t("raw")))

    defined(0, 1, 1)
    defined(1, 1, 2)
    defined(2, 2, 2)
    site.write(3, view("b", "select fee from db.main.a"), lineage("b", t("a")), incident("fees", 3, t("b")))
    backlog = site.history()
    assert backlog.changes[backlog.incidents[0].cause].change.column == "fee"


def test_own_deleted_and_dismissed_incidents_are_left_out(site, monkeypatch):
    scroll = site.client.scroll

    # The installed SDK's model, which the sandbox enforces, gives an incident no status aspect.
    def with_status(*arguments):
        for urn, aspects in scroll(*arguments):
            yield urn, aspects | {"status": {"removed": urn.endswith(":deleted")}}

    monkeypatch.setattr(site.client, "scroll", with_status)
    site.write(
        1,
        *(incident(name, 1, t("a")) for name in ("real", "headwater-1", "deleted")),
        incident("noise", 1, t("a"), stage="NO_ACTION_REQUIRED"),
    )
    backlog = site.history()
    assert [item.title for item in backlog.incidents] == ["real"]
    assert "Left out: 1 incident closed as needing no action." in backlog.remarks


@pytest.mark.parametrize(("status", "why"), [(400, "400"), (403, "privilege"), (404, "does not offer")])
def test_a_refused_part_is_a_remark_and_the_other_part_is_read(site, status, why):
    site.write(0, limit("a", 0))
    site.write(1, limit("a", 1), incident("real", 1, t("a")))
    graph = site.graph()
    for path, part, counts in (("batchGet", "older versions", (0, 1)), ("scroll", "incidents", (1, 0))):
        site.hub.fail(path, status)
        backlog = site.history(graph)
        assert (len(backlog.changes), len(backlog.incidents)) == counts
        assert any(remark.startswith(f"No {part}") and why in remark for remark in backlog.remarks)


@pytest.mark.parametrize(("status", "error"), [(503, UnavailableError), (401, UnauthorizedError)])
def test_an_outage_or_a_bad_token_raises(site, status, error):
    site.write(0, limit("a", 0))
    graph = site.graph()
    site.hub.fail("batchGet", status, times=3, retry_after=0)
    with pytest.raises(error):
        site.history(graph)
