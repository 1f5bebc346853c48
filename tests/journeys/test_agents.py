"""An agent's way: the SDK's client, `headwater mcp` in its own process, and the bot that posts the cards."""

import json
import re
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.types import Implementation
from sqlalchemy import text

from analysis.errors import HeadwaterError
from analysis.evidence import Tier
from connectors.packs import shipped
from headwater.cli.commands import audit, owners, path, reach, recall, records, upstream, why
from headwater.cli.commands.catalogs import CatalogSource
from headwater.mcp.bounds import MOST_CHARACTERS, as_text, bounded
from ledger import chain, mirror
from queries.proposals import MOST_AN_HOUR, MOST_WAITING, ReportIncident
from sandbox.slack import APPROVER, SECOND_APPROVER
from sandbox.story.fleet import Fleet
from sandbox.story.records import dbt_model, save
from sandbox.story.shop import Shop
from tests.commands import BIN, headwater
from tests.journeys.world import World, words

SKILL = Path(__file__).parents[2] / "skills" / "headwater" / "SKILL.md"


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def ask(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def refused(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert result.is_error
        return result.content[0].text


@contextmanager
def connected(folder, *flags, mode="auto"):
    """The server gets no token, and no address of Slack or DataHub."""
    server = StdioServerParameters(command=str(BIN / "headwater"), args=["mcp", *flags], cwd=folder)
    named = Implementation(name="<!scout>", version="1")
    client = Client(server, client_info=named, mode=mode, read_timeout_seconds=60)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Agent(portal, client)


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("agents")) as world:
        # The server runs on the wall clock.
        world.now = datetime.now(UTC) - timedelta(hours=3, minutes=20)
        world.fleet = Fleet(world.now.date())
        world.sweep(world.shop.catalog() + world.fleet.catalog())
        world.shop.smallest_payment = 50
        world.sweep(world.shop.catalog())
        yield world


@pytest.fixture(scope="module")
def agent(shared_world):
    (shared_world.folder / "lenient.toml").write_text("[recall]\nmax_site_share = 1\n")
    with connected(shared_world.folder, "--config", "lenient.toml") as agent:
        yield agent


def posted(world):
    seen = len(world.slack.messages())
    world.now = max(world.now, datetime.now(UTC)) + timedelta(seconds=1)
    world.deliver()
    return world.slack.messages()[seen:]


def entered(world):
    with world.database.read() as connection:
        return [entry.kind for entry in chain.read(connection)]


def rounded(answer):
    """A chance moves a little from one second to the next."""
    return json.loads(json.dumps(answer), parse_float=lambda number: round(float(number), 3))


def test_the_skill_names_exactly_the_servers_tools_and_arguments(agent):
    tools = agent.tools()
    _, front, body = SKILL.read_text().split("---\n", 2)
    front = yaml.safe_load(front)
    assert front["name"] == SKILL.parent.name and 0 < len(front["description"]) <= 1024
    assert set(front) == {"name", "description", "user-invocable", "allowed-tools"}
    taught = dict(re.findall(r"^\| `(\w+)\((.*?)\)`", body, re.MULTILINE))
    assert taught == {
        name: ", ".join(
            argument + "?" * (argument not in tool.input_schema.get("required", ()))
            for argument in tool.input_schema["properties"]
        )
        for name, tool in tools.items()
    }
    reading = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
    assert reading == set(tools) - {"propose"}
    assert set(front["allowed-tools"].split(", ")) == {f"mcp__headwater__{name}" for name in reading}
    assert all(f"| {tier} " in body for tier in Tier)


def test_questions_answer_as_the_commands_do_and_leave_no_trace(agent, shared_world, capsys, monkeypatch):
    monkeypatch.chdir(shared_world.folder)
    before, start = entered(shared_world), str(shared_world.fleet.bad_from)
    for tool, arguments, command in (
        ("reach", {"asset": "orders.amount"}, lambda: reach.run("orders.amount", None, [], [], None, True)),
        ("why", {"subject": "orders"}, lambda: why.run("orders", [], None, None, True)),
        ("upstream", {"asset": "orders.amount"}, lambda: upstream.run("orders.amount", None, [], None, True)),
        ("owners", {"asset": "orders"}, lambda: owners.run("orders", None, [], None, True)),
        (
            "path",
            {"source": "orders", "end": "churn_3"},
            lambda: path.run("orders", "churn_3", [], None, True),
        ),
        ("risk", {}, lambda: records.risk(None, True)),
        ("history", {"asset": "stg_payments"}, lambda: records.show_history("stg_payments", None, True)),
        ("audit", {"model": "churn_3"}, lambda: audit.run("churn_3", [], False, None, True)),
        (
            "recall_preview",
            {"asset": "dock_camera", "start": start},
            lambda: recall.run("dock_camera", start, None, [], None, True),
        ),
    ):
        answer = agent.ask(tool, **arguments)
        assert (answer.pop("mirror")["age"], answer.pop("left_out")) == ("3 hours", {})
        command()
        assert rounded(answer) == rounded(json.loads(capsys.readouterr().out)), tool
    assert entered(shared_world) == before and posted(shared_world) == []


def test_a_short_answer_keeps_the_serving_models_and_counts_the_rest(agent):
    for asset in ("raw_payments", "dock_camera"):
        whole, short = (agent.ask("reach", asset=asset, limit=limit) for limit in (200, 1))
        [first] = short["reached"]
        assert (first["type"], first["serving"]) == ("mlModel", True)
        assert short["left_out"]["reached"] == len(whole["reached"]) - 1


def test_a_huge_answer_shrinks_to_fit_and_history_keeps_its_end():
    events = [{"n": n, "columns": ["c" * 9000] * 60} for n in range(30)]
    answer = bounded({"events": events}, 5)
    [last] = answer["events"]
    assert len(as_text(answer)) <= MOST_CHARACTERS and last["n"] == 29
    assert answer["left_out"]["events"] == 29
    assert answer["left_out"]["events[].columns"] == 60 - len(last["columns"])
    assert as_text(bounded({"name": "a\ud800"}, 1)).encode() == b'{"name":"a?","left_out":{}}'


def test_mistakes_are_tool_errors_that_name_the_fix(agent, shared_world):
    before, incident = entered(shared_world), {"kind": "incident", "asset": "orders"}
    camera = {"kind": "recall", "asset": "dock_camera"}
    for tool, arguments, said in (
        ("reach", {"asset": "ordrs"}, "Did you mean orders"),
        ("reach", {"asset": "order_id"}, "Use one of:"),
        ("reach", {"asset": "orders", "limit": 0}, "limit"),
        ("reach", {"asset": "orders", "policy": "catalog.json"}, "a shipped pack's id"),
        ("recall_preview", {"asset": "dock_camera", "start": "soon"}, "is no date"),
        ("propose", {**incident, "note": " "}, "needs a note"),
        ("propose", {**incident, "note": "x", "start": "2999-01-01"}, "not in the recent past"),
        ("propose", {**incident, "note": "x", "end": "2020-01-01"}, "takes no `end`"),
        ("propose", camera, "needs `start`"),
        ("propose", {**camera, "start": "2999-01-01"}, "in the future"),
        ("propose", {**camera, "start": "2001-01-01", "end": "2001-01-02"}, "would stop nothing"),
    ):
        assert said in agent.refused(tool, **arguments)
    assert entered(shared_world) == before


def test_the_server_outlives_a_database_that_fails(agent, shared_world):
    def rename(old, new):
        with shared_world.database.write() as connection:
            connection.execute(text(f"ALTER TABLE {old} RENAME TO {new}"))

    rename("mirror", "away")
    try:
        assert "Cannot use the database" in agent.refused("risk")
    finally:
        rename("away", "mirror")
    assert agent.ask("risk")["models"]


def test_the_mirror_is_kept_between_questions_and_a_failed_sweep_is_told(agent, shared_world):
    with CatalogSource(shared_world.configuration) as source:
        assert source.view().names is source.view().names
        swept_at = source.view().swept_at
    with shared_world.database.write() as connection:
        mirror.mark_incomplete(connection, "DataHub is down.")
    assert agent.ask("audit", model="churn_3")["mirror"]["sweep_error"] == "DataHub is down."
    with shared_world.database.write() as connection:
        mirror.mark_swept(connection, swept_at)


def test_a_proposed_incident_is_one_card_that_names_the_agent(agent, shared_world):
    world, before = shared_world, entered(shared_world)
    proposal = {"kind": "incident", "asset": "orders.amount", "note": "refunds count twice"}
    first, again = agent.ask("propose", **proposal), agent.ask("propose", **proposal)
    assert (first["new"], again["new"], again["id"], again["state"]) == (True, False, first["id"], "open")
    assert entered(world) == [*before, "finding_created"]
    [card] = posted(world)
    assert "by an agent (scout)" in words(card) and "refunds count twice" in words(card)
    plan = json.dumps(world.entries("finding_created")[-1]["finding"]["plan"])
    assert "Proposed by an agent (scout)" in plan and "in Slack" not in plan
    assert world.incidents == []


def test_a_proposed_recall_stops_nothing_until_the_bots_two_approvers_agree(agent, shared_world):
    world, start = shared_world, str(shared_world.fleet.bad_from)
    proposal = {"kind": "recall", "asset": "dock_camera", "start": start, "note": "out of focus"}
    assert [agent.ask("propose", **proposal)["new"] for _ in range(2)] == [True, False]
    [card] = posted(world)
    assert "Proposed by an agent (scout)" in words(card) and "out of focus" in words(card)
    assert world.entries("decision") == [] and world.bot.interlock.ask("robot-00").allowed

    world.click(APPROVER, world.current(card), "Approve")
    assert world.bot.interlock.ask("robot-00").allowed
    world.click(SECOND_APPROVER, world.current(card), "Approve")
    assert not world.bot.interlock.ask("robot-00").allowed
    [document] = [world.hub.aspect(urn, "documentInfo") for urn in world.hub.urns("document")]
    assert "set by an agent (scout)" in document["contents"]["text"].replace("\\", "")
    again = agent.ask("propose", **proposal)
    assert (again["new"], again["state"]) == (False, "approved")


def test_looping_agents_are_held_to_a_few_cards_whatever_their_names(world):
    def propose(number):
        with CatalogSource(world.configuration) as source:
            context = replace(source.view(), now=world.now)
            return ReportIncident(context.names.one("orders"), "", f"try {number}", f"agent:{number}").answer(
                context
            )

    for number in range(MOST_WAITING):
        if number == MOST_AN_HOUR:
            with pytest.raises(HeadwaterError, match="next is taken in 1 hour"):
                propose(number)
            world.wait(days=1)
        assert propose(number).is_new
    world.wait(days=1)
    with pytest.raises(HeadwaterError, match="waiting in Slack"):
        propose(MOST_WAITING)
    assert not propose(0).is_new


def test_with_files_the_tools_that_need_the_database_say_so(tmp_path):
    save(Shop(tmp_path / "warehouse.db").catalog(), tmp_path / "shop.json")
    save(dbt_model("refunds", {"amount": "orders.amount"}), tmp_path / "more.json")
    with connected(tmp_path, "--catalog", "shop.json", "--catalog", "more.json", mode="legacy") as agent:
        answer = agent.ask("reach", asset="orders", policy=shipped()[0])
        assert answer["mirror"] is None and answer["policy"]["packs"]
        assert "refunds" in [item["name"] for item in answer["reached"]]
        assert agent.ask("why", subject="churn_4")["moved"] and agent.ask("audit", model="churn_3")["verdict"]
        assert agent.ask("recall_preview", asset="orders", start="2026-01-01")["window"]
        for tool, arguments in (
            ("risk", {}),
            ("history", {"asset": "orders"}),
            ("propose", {"kind": "incident", "asset": "orders", "note": "x"}),
        ):
            assert "without --catalog" in agent.refused(tool, **arguments)
    assert not (tmp_path / "headwater.db").exists()


def test_help_does_not_load_the_sdk():
    done = headwater("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "mcp" in done.stdout and "typer" in done.stderr and "mcp" not in done.stderr
