"""The client against a DataHub that trickles, goes in circles, asks to wait, refuses, or is old."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import pairwise

import pytest
import requests

from analysis.catalog.urns import dataset_urn
from connectors.datahub import client, measures, transport
from connectors.datahub.client import DataHub, DataHubError, DataHubOptions, ForbiddenError, UnavailableError
from connectors.datahub.cooldown import Cooldown, Cooldowns, retry_after
from connectors.datahub.release import Release
from connectors.datahub.sweep import sweep
from sandbox.datahub import LocalDataHub
from sandbox.datahub.access import AccessPolicy
from sandbox.datahub.trickle import relay
from sandbox.serving import serve
from sandbox.story.records import entity, model, save

TABLES = [dataset_urn("dbt", f"shop.table_{n:02}") for n in range(50)]
KEY = ["datasetKey"]


class Site(ExitStack):
    """A local DataHub with 50 tables, and a clock that only the client's sleeps and the test move."""

    def __init__(self, folder):
        super().__init__()
        self.hub, self.folder = LocalDataHub(), folder
        self.url = self.enter_context(serve(self.hub.app))
        self.now, self.slept, self.replies = datetime(2026, 3, 2, tzinfo=UTC), 0, []
        self.progress_at = []  # In seconds slept.
        self.load([record for urn in TABLES for record in entity(urn, status={"removed": False})])

    def load(self, records):
        assert self.hub.load([save(records, self.folder / "records.json")]) == []

    def client(self, url=None, **options):
        session = self.enter_context(requests.Session())
        session.hooks["response"].append(lambda reply, **_: self.replies.append(reply.status_code))
        options = DataHubOptions(url or self.url, self.hub.token, **options)
        cooldowns = Cooldowns(lambda _: Cooldown(clock=lambda: self.now))
        return DataHub(options, session, cooldowns, lambda: self.progress_at.append(self.slept))

    def sleep(self, seconds):
        self.slept += seconds
        self.now += timedelta(seconds=seconds)


@pytest.fixture
def site(tmp_path, monkeypatch):
    with Site(tmp_path) as site:
        monkeypatch.setattr(transport, "time", site)
        yield site


@pytest.mark.parametrize("part", ["headers", "body"])
def test_a_reply_that_trickles_ends_at_the_deadline(site, part):
    url = site.enter_context(relay(site.url, site.hub.switches))
    # Each byte comes well within the timeout, and the whole reply would be right if it were waited for.
    site.hub.switches.trickle, site.hub.switches.trickle_seconds = part, 0.02
    hurried = site.client(url, timeout_seconds=0.3)
    with pytest.raises(UnavailableError, match="timed out"):
        list(hurried.scroll("dataset", KEY))
    with pytest.raises(UnavailableError, match="timed out"):
        hurried.put(TABLES[0], "globalTags", {"tags": []}, "-1")
    assert site.progress_at == []
    site.hub.switches.trickle_seconds = 0.0001
    assert site.client(url).get(TABLES[0], "status")["status"].value == {"removed": False}


def test_the_deadline_holds_through_a_proxy(site, monkeypatch):
    monkeypatch.setenv("http_proxy", site.enter_context(relay(site.url, site.hub.switches)))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    site.hub.switches.trickle, site.hub.switches.trickle_seconds = "headers", 0.02
    with pytest.raises(UnavailableError, match="timed out"):
        site.client(timeout_seconds=0.3).check()


@pytest.mark.parametrize(
    ("fault", "period"),
    [("cycle", 1), ("cycle", 2), ("cycle", 97), ("endless_empty", 0), ("endless_repeat", 0)],
)
def test_a_scroll_that_leads_nowhere_ends(site, fault, period):
    site.hub.switches.scroll, site.hub.switches.cycle_length = fault, period
    with pytest.raises(UnavailableError, match="scroll"):
        for _ in site.client(page_size=5).scroll("dataset", KEY):
            assert len(site.replies) < 100


def test_many_empty_pages_are_no_fault_while_the_cursor_moves(site):
    site.load(entity(TABLES[-1], globalTags={"tags": []}))
    assert [urn for urn, _ in site.client(page_size=1).scroll("dataset", ["globalTags"])] == TABLES[-1:]


def test_an_empty_catalog_is_empty_by_scroll_and_by_urn_and_comes_back(site):
    datahub = site.client()
    for site.hub.switches.empty_catalog, tables in ((True, 0), (False, 50)):
        assert len(list(datahub.scroll("dataset", KEY))) == tables
        assert len(list(datahub.get_many("dataset", TABLES, KEY))) == tables
        assert datahub.is_empty() == (not tables)


CALLS = {
    "scroll": lambda datahub: list(datahub.scroll("dataset", KEY)),
    "dataset/batchGet": lambda datahub: datahub.get(TABLES[0], "status"),
    "mlModel/batchGet": lambda datahub: datahub.get(model("churn_3"), "status"),
    "events/poll": lambda datahub: datahub.poll_events(None, 0),
    "dataset?async": lambda datahub: datahub.put(TABLES[0], "globalTags", {"tags": []}, "-1"),
    "getTimeseries": lambda datahub: datahub.timeseries(TABLES[0], "datasetProfile"),
}


@pytest.mark.parametrize(("endpoint", "as_date"), [*((name, False) for name in CALLS), ("scroll", True)])
def test_a_long_retry_after_holds_its_own_endpoint_and_no_other_and_nobody_sleeps(site, endpoint, as_date):
    hour = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True) if as_date else 3600
    site.hub.fail(endpoint, 429, retry_after=hour)
    datahub = site.client()
    for _ in range(2):
        with pytest.raises(UnavailableError, match="to wait") as refusal:
            CALLS[endpoint](datahub)
        assert refusal.value.retry_after > 20 * 60
        site.now += timedelta(minutes=25)
    for other in CALLS.keys() - {endpoint}:
        CALLS[other](datahub)
    site.now += timedelta(minutes=11)
    CALLS[endpoint](datahub)
    assert (site.replies, site.slept) == ([429] + [200] * len(CALLS), 0)


def test_a_server_error_is_waited_out_for_five_minutes_at_most(site):
    site.hub.fail("scroll", 503, retry_after=86_400)
    datahub = site.client()
    for seconds_left in (300, 150):
        with pytest.raises(UnavailableError) as refusal:
            CALLS["scroll"](datahub)
        assert refusal.value.retry_after == seconds_left
        site.now += timedelta(seconds=150)
    assert len(CALLS["scroll"](datahub)) == len(TABLES) and site.replies == [503, 200]


def test_a_scroll_sits_out_the_rate_limiters_minute_and_keeps_its_place(site):
    site.hub.fail("scroll", 429, skip=1, retry_after=60)
    assert [urn for urn, _ in site.client(page_size=30).scroll("dataset", KEY)] == TABLES
    assert (site.replies, site.slept) == ([200, 429, 200], 60)
    moments = [0, *site.progress_at]
    assert moments[-1] == 60 and max(later - earlier for earlier, later in pairwise(moments)) <= 1


def test_every_read_of_a_watch_sits_out_that_minute_and_the_interlocks_does_not(site):
    datahub = site.client()
    known = sweep(datahub, {}).changed
    deleted = dataset_urn("dbt", "shop.deleted")
    known[deleted] = replace(known[TABLES[0]], urn=deleted, digest=1)
    site.hub.fail("batchGet", 429, retry_after=60)
    assert sweep(datahub, known).gone == {deleted}
    site.hub.fail("batchGet", 429, retry_after=60)
    assert len(list(datahub.get_versions("dataset", {TABLES[0]: {"status": 0}}))) == 1
    site.hub.fail("getTimeseries", 429, retry_after=60)
    assert CALLS["getTimeseries"](datahub) == []
    site.hub.fail("batchGet", 429, retry_after=60)
    with pytest.raises(UnavailableError):
        datahub.get(TABLES[0], "status")
    assert site.slept == 180


def test_a_scroll_that_always_lists_something_new_ends(site, monkeypatch):
    monkeypatch.setattr(client, "_MAX_SCROLLED", 30)
    with pytest.raises(UnavailableError, match="goes on past 30 entities"):
        list(site.client(page_size=5).scroll("dataset", KEY))


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        (" 90 ", 90),
        ("1.5", 1.5),
        ("9" * 400, 86_400),
        ("Mon, 02 Mar 2026 12:10:00 GMT", 600),
        ("Mon Mar  2 12:10:00 2026", 600),
        ("Mon, 02 Mar 2026 11:00:00 GMT", 0),
        *((odd, None) for odd in ("", "-5", "nan", "soon", "²", "Mon, 99 Mar 2026 12:10:00 GMT")),
    ],
)
def test_retry_after_is_read_against_the_servers_own_clock(text, seconds):
    assert retry_after({"Retry-After": text, "Date": "Mon, 02 Mar 2026 12:00:00 GMT"}) == seconds


def test_a_refused_write_keeps_its_reason_though_the_item_is_long_and_says_msg_too(site):
    column = {"fieldPath": "amount", "description": "msg=not this " * 100}
    with pytest.raises(DataHubError) as refusal:
        site.client().put(
            TABLES[0], "editableSchemaMetadata", {"editableSchemaFieldInfo": [column] * 2}, "-1"
        )
    assert str(refusal.value) == "DataHub refused the request with 400 (Duplicate field path amount)."


def test_a_refusal_names_the_type_and_the_privilege(site):
    site.hub.add_token(
        site.hub.token, site.hub.actor, policies=[AccessPolicy(("VIEW_ENTITY_PAGE",), ("dataset",))]
    )
    datahub = site.client()
    for needs, call in {
        "VIEW_ENTITY_PAGE.* mlModel": lambda: list(datahub.scroll("mlModel", ["mlModelKey"])),
        "VIEW_ENTITY_PAGE.* incident": lambda: datahub.get("urn:li:incident:a", "incidentInfo"),
        "GET_TIMESERIES_ASPECT_PRIVILEGE.* dataset": lambda: datahub.timeseries(TABLES[0], "datasetProfile"),
        "GET_METADATA_CHANGE_LOG_EVENTS": lambda: datahub.poll_events(None, 0),
        "EDIT_ENTITY.* dataset": lambda: datahub.put(TABLES[0], "status", {}, "1"),
        "MANAGE_STRUCTURED_PROPERTIES.* structuredProperty": lambda: datahub.put(
            "urn:li:structuredProperty:a", "status", {}, "-1"
        ),
    }.items():
        with pytest.raises(ForbiddenError, match=needs):
            call()


@pytest.mark.parametrize("column", ["größe", "金額", "prix_€", "Ã©", "📦"])
def test_the_profile_of_a_column_with_a_non_ascii_name_is_found(site, column):
    fields = [{"fieldPath": column, "nullProportion": 0.25}]
    site.load(entity(TABLES[0], datasetProfile={"timestampMillis": 1000, "fieldProfiles": fields}))
    assert [reading.value for reading in measures.null_rates(site.client(), TABLES[:1], column)] == [25]


def test_only_a_server_that_is_too_old_to_work_is_refused(site):
    datahub = site.client()
    for site.hub.switches.version in ("v0.15.0", "v1.3.0", "null", "8f3a2c1", "v0.3.12"):
        datahub.check()
    site.hub.switches.version = "v0.14.1"
    with pytest.raises(DataHubError, match=r"v0\.14\.1 is too old: Headwater needs 0\.15\.0"):
        datahub.check()
    site.hub.switches.version = "v1.3.0"
    with pytest.raises(DataHubError, match=r"no documents\. They came with 1\.4\.0"):
        datahub.get("urn:li:document:a", "documentInfo")


@pytest.mark.parametrize(
    ("version", "environment", "number"),
    [
        ("v1.5.0.6", "core", (1, 5, 0)),
        ("v1.4.0rc2", "core", (1, 4, 0)),
        ("v0.13.3", None, (0, 13, 3)),
        ("v1.0.2", "cloud", None),
        ("v0.3.8.2", None, None),
        ("v0.14.0-SNAPSHOT", "core", None),
        (None, "core", None),
    ],
)
def test_only_an_open_source_release_has_a_number_to_compare(version, environment, number):
    config = {"versions": {"acryldata/datahub": {"version": version}}, "datahub": {"serverEnv": environment}}
    assert Release.from_config(config).number == number
