"""Whether an asset can be trusted, how a metric is doing, and the four lists."""

import json
from datetime import date, timedelta

import pytest

from analysis.questions import Ask, Intent
from analysis.status.listing import Topic
from headwater.cli.commands.catalogs import CatalogSource
from headwater.mcp.standing import StandingTools
from headwater.mcp.tools import Tools
from headwater.standing import watch_settings
from ledger import mirror
from ledger.inbox import Question
from ledger.outbox import Address
from queries.lists import ListQuery
from sandbox.slack import APPROVER, FINANCE_CHANNEL, MEMBER
from sandbox.story.fleet import Fleet
from sandbox.story.lending import Lending
from sandbox.story.records import dbt_model, feature_model, operation, save
from tests.commands import headwater
from tests.journeys.asking import context_of
from tests.journeys.test_metric_episode import REVENUE
from tests.journeys.test_policy import PEOPLE, features, version
from tests.journeys.test_private_channels import BOT
from tests.journeys.test_recall import LENIENT, approve, propose, take_back
from tests.journeys.test_table_health import DAY, HOUR, NIGHT
from tests.journeys.world import World, words

RAW = dbt_model("raw", dict.fromkeys("ab", ""))
LEFT = dbt_model("left_side", {"a": "raw.a"}, "select a from shop.main.raw")


def mart(b="b"):
    columns = {"a": "raw.a"} | ({"b": "raw.b"} if b else {})
    return dbt_model("mart", columns, f"select a{f', {b} as b' * bool(b)} from shop.main.raw")


def nightly(*tables, nights=14):
    return [one for name in tables for ago in range(nights) for one in operation(name, NIGHT - ago * DAY)]


def said(world, question, user=APPROVER):
    return words(world.command(question, user))


def trust(world, name, user=APPROVER):
    first = said(world, f"status {name}", user).splitlines()[0]
    endings = {"cannot be trusted right now.": "no", "is unknown.": "unknown", "Headwater checks.": "yes"}
    assert name.removeprefix("main.") in first
    return next(answer for ending, answer in endings.items() if first.endswith(ending))


def late(world):
    settings = watch_settings(world.configuration, world.bot.policy)
    return ListQuery(Topic.LATE, None, settings).answer(context_of(world)).summary


def status_in(world, card):
    """Returns the answer to "can I trust this?" in the card's thread."""
    question = Question("", Address(card["channel"], card["ts"]), APPROVER, ask=Ask(Intent.STATUS))
    return words(world.bot.questions.replies(question)[0].message)


def small_world(make_world, **settings):
    world = make_world(**settings)
    above = dbt_model("above", {"a": "mart.a"}, "select a from shop.main.mart")
    models = [
        *feature_model("m_1", "production", "mart", ["b"]),
        *feature_model("n_1", "production", "above", ["a"]),
    ]
    world.sweep([*RAW, *mart(), *above, *LEFT, *models])
    return world


def test_yes_needs_watched_tables_a_fresh_sweep_and_whole_lineage(make_world):
    world = small_world(make_world)
    assert trust(world, "m_1") == "unknown" and "raw is not watched" in said(world, "status m_1")
    assert late(world) == "Whether any table is late is unknown. That could not be told for 3 of 3 tables."
    world.watch_health([*nightly("raw", "mart"), *nightly("above", nights=2)])
    assert trust(world, "m_1") == "yes" and "2 tables loaded on time" in said(world, "status m_1")
    assert trust(world, "n_1") == "unknown" and "above is warming up" in said(world, "status n_1")
    assert trust(world, "left_side") == "unknown"
    assert "mart is not late: it last loaded at 2026-03-02 03:00 UTC." in said(world, "late mart")
    assert "No table upstream of m_1 is late: 2 tables checked." in said(world, "late m_1")
    assert "no table is declared as post-outcome" in said(world, "leaking")
    assert "is unknown. Restricted attributes are not checked" in said(world, "restricted")

    with world.database.write() as connection:
        mirror.mark_incomplete(connection, "DataHub timed out.")
    assert trust(world, "m_1") == "unknown" and "is unknown. The latest sweep" in said(world, "late m_1")
    world.sweep()
    world.wait(hours=2)
    assert trust(world, "m_1") == "unknown" and "last swept 2 hours ago" in said(world, "status m_1")
    world.sweep(feature_model("lost_1", "production", "never_seen", ["a"]))
    assert "Whether mart is late is unknown. Tables were last checked at" in said(world, "late mart")
    assert "never_seen is named in lineage but was never ingested" in said(world, "status lost_1")

    world.now = NIGHT + DAY + 8 * HOUR
    world.sweep()
    [card] = world.watch_health(operation("above", NIGHT + DAY))
    assert trust(world, "m_1") == "no" and late(world).startswith("2 tables are late: mart and raw.")
    assert "raw is late: it last loaded at" in world.ask_in(card, "late raw")


def test_a_healthy_project_gets_a_yes_though_its_seeds_never_load(make_world):
    sql = "select a, rate, kind from shop.main.raw, shop.main.rates, shop.main.kinds"
    columns = {"a": "raw.a", "rate": "rates.rate", "kind": "kinds.kind"}
    records = [
        *RAW,
        *dbt_model("rates", {"rate": ""}, materialization="seed"),
        *dbt_model("kinds", {"kind": ""}, "select 1 as kind union all select 2", materialization="table"),
        *dbt_model("joined", columns, sql, materialization="view"),
        *dbt_model("wide", {"a": "joined.a"}, "select a from shop.main.joined", materialization="table"),
        *dbt_model("clock", {"day": ""}, "select current_date as day", materialization="table"),
        *dbt_model("part", {"a": "raw.a"}, "select a from shop.main.raw join shop.main.clock on a = day"),
    ]
    for name, source, column in (("m_1", "wide", "a"), ("n_1", "clock", "day"), ("p_1", "part", "a")):
        records += feature_model(name, "production", source, [column])
    world = make_world()
    world.sweep(records)
    world.watch_health(nightly("raw", "wide", "part"))
    assert [trust(world, name) for name in ("m_1", "n_1", "p_1")] == ["yes", "unknown", "unknown"]
    assert "Not covered: Loads of seeds and other static tables: kinds and rates" in said(world, "status m_1")
    assert "No table upstream of m_1 is late" in said(world, "late m_1")
    assert "reads shop.main.clock, which its lineage lacks" in said(world, "status p_1")


def test_an_open_incident_counts_against_the_table_on_which_it_was_filed(make_world):
    world = make_world(policy={"packs": ["ecoa"]})
    cards = world.sweep([*PEOPLE, *features("segment"), *version(1, "segment")])
    world.watch_health(nightly("people", "features"))
    world.click(APPROVER, cards[-1], "Approve")
    assert [trust(world, name) for name in ("loans_1", "main.features", "people")] == ["no", "no", "yes"]
    assert trust(world, "main.features.id") == "yes"
    world.sweep(version(1))
    assert "its incident is still open" in said(world, "status main.features")
    world.click(APPROVER, world.current(cards[-1]), "Resolve")
    world.watch_health()
    assert trust(world, "main.features") == "yes"


def test_a_held_deployment_stays_recalled_when_it_moves_to_a_clean_model(make_world):
    world = make_world(recall=LENIENT)
    world.sweep((fleet := Fleet(world.now.date())).catalog())
    approve(world, propose(world))
    world.sweep(fleet.retrained([0]))
    assert not world.bot.interlock.ask("robot-00").allowed and trust(world, "robot-00") == "no"
    assert "robot-00 is stopped by the recall over dock_camera" in said(world, "recalled robot-00")


def test_a_finding_counts_where_it_reaches_and_nowhere_else(make_world):
    world = small_world(make_world)
    world.watch_health(nightly("raw", "mart", "above"))

    def verdicts():
        world.watch_health()
        return [trust(world, name) for name in ("m_1", "mart", "main.mart.b", "main.mart.a", "above", "raw")]

    [card] = world.sweep(mart("b * 100"))
    assert verdicts() == ["no", "no", "no", "yes", "yes", "yes"]
    assert card["ts"].replace(".", "") in json.dumps(world.command("status m_1"))
    assert "mart cannot be trusted" in status_in(world, card)
    world.click(APPROVER, card, "Snooze")
    world.submit(APPROVER, {})
    assert trust(world, "m_1") == "no" and "snoozed" in said(world, "status m_1")
    world.sweep(mart())
    assert set(verdicts()) == {"yes"}

    world.sweep(mart(""))
    world.watch_health()
    assert [trust(world, name) for name in ("m_1", "mart", "above")] == ["no", "no", "yes"]
    world.command("incident raw.a: it is doubled")
    assert trust(world, "above") == "no" and "it is doubled" in said(world, "why n_1")
    world.sweep(dbt_model("left_side", {"a": "raw.a"}, "select a + 1 as a from shop.main.raw"))
    assert "not posted" in said(world, "status left_side")


def test_a_metric_is_told_with_its_band_and_chart_to_those_who_may_see_it(make_world):
    by_kind = {
        **REVENUE,
        "name": "Split",
        "sql": "select order_date, 'secret' || (amount > 20) as size, sum(amount) from orders group by 1, 2",
        "segment_column": "size",
    }
    routes = [{"channel": FINANCE_CHANNEL, "kinds": ["metric"]}]
    world = make_world(metrics=[REVENUE, by_kind], routes=routes)
    world.slack.make_private(FINANCE_CHANNEL, (APPROVER, BOT))
    world.sweep(world.shop.catalog())
    assert said(world, "status revenue").startswith("Revenue has no reading yet.")
    for ago in range(45, 0, -1):
        world.shop.trade(date(2026, 3, 2) - timedelta(days=ago))
    world.read_metrics()
    assert "on 2026-03-01, within its expected band of $" in said(world, "status Revenue")
    assert "Split has 2 segments" in (split := said(world, "status Split")) and "secret" in split
    with CatalogSource(world.configuration) as source:
        told = StandingTools(Tools(source)).status("Split").structured_content
        ends = [Tools(source).path(one, "Revenue").structured_content for one in ("orders", "customers")]
    assert [(one["verdict"], one["end"]["type"]) for one in ends] == [("yes", "metric"), ("no", "metric")]
    assert len(told["series"]) == 2 and "secret" not in json.dumps(told)

    world.shop.smallest_payment = 50
    world.shop.trade(date(2026, 3, 2))
    world.wait(days=1)
    world.read_metrics()
    answer = world.command("status Revenue")
    assert "below its expected band" in words(answer) and "An episode is open" in words(answer)
    world.click(APPROVER, answer, "Chart")
    assert world.slack.files[-1].name == "Revenue.png"
    replies = {status_in(world, card)[:10] for card in world.slack.messages(FINANCE_CHANNEL)}
    assert replies == {"Revenue wa", "Split has "}
    assert "$" not in said(world, "status Revenue", MEMBER) + said(world, "status orders", MEMBER)
    assert [trust(world, "orders", user) for user in (APPROVER, MEMBER)] == ["no", "unknown"]
    assert "private channel" in said(world, "status orders", MEMBER)
    world.wait(days=3)
    assert "That reading is stale" in said(world, "status Revenue")

    world.shop.smallest_payment = 1
    for day in range(3, 8):
        world.shop.trade(date(2026, 3, day))
    world.wait(days=2)
    world.read_metrics()
    assert "That has ended (" in said(world, "status orders.amount")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    policy = {"packs": [{"pack": "ecoa", "models": ["loans*", "credit*"]}]}
    routes = [{"channel": FINANCE_CHANNEL, "kinds": ["leakage", "policy"]}]
    with World(tmp_path_factory.mktemp("lists"), policy=policy, recall=LENIENT, routes=routes) as world:
        world.slack.make_private(FINANCE_CHANNEL, (APPROVER, BOT))
        lending, loans = (
            Lending(False, versions=2).catalog(),
            [*PEOPLE, *features("segment"), *version(1, "segment")],
        )
        world.sweep([*Fleet(world.now.date()).catalog(), *lending, *loans])
        yield world


@pytest.mark.parametrize(
    ("question", "opening"),
    [
        ("leaking", "1 model leaks its target: credit_2."),
        ("leaking credit_1", "credit_1 is clear of target leakage."),
        ("leaking credit", "1 model in credit leaks its target: credit_2."),
        ("leaking raw_repayments", "1 model fed by raw_repayments leaks its target: credit_2."),
        ("leaking people", "No model fed by people leaks its target: 1 model checked."),
        ("restricted", "1 model uses a restricted attribute or a proxy: loans_1. For 2 other models it is"),
        ("restricted loans_1", "Race reaches loans_1 as `segment`: prohibited under"),
        ("restricted credit_1", "No restricted attribute is known to reach credit_1."),
        (
            "restricted picker_1",
            "Whether picker_1 uses a restricted attribute or a proxy is unknown. No policy",
        ),
        ("status credit_2", "credit_2 cannot be trusted right now. credit_2 leaks its target"),
    ],
)
def test_a_list_opens_with_its_answer(models, question, opening):
    assert models.command(question)["text"].startswith(opening)


def test_a_private_finding_is_neither_told_nor_an_all_clear(models):
    for question in ("leaking", "leaking credit_2", "status credit_2", "restricted loans_1"):
        answer = said(models, question, MEMBER)
        assert "is unknown" in answer and "private channel" in answer, question
        assert "worst_days_late" not in answer and "Race" not in answer


def test_a_model_is_recalled_from_the_approval_until_that_is_taken_back(models):
    assert "No model is recalled: 5 models checked." in said(models, "recalled")
    card = propose(models)
    assert "picker_2 is not recalled yet" in said(models, "recalled picker_2")
    assert "a recall leaves picker_2 in doubt" in said(models, "recalled")
    approve(models, card)
    assert "picker_2 is recalled, over the data of dock_camera" in said(models, "recalled picker_2")
    assert "picker_1 is not recalled." in said(models, "recalled picker_1")
    assert "1 model fed by dock_camera is recalled: picker_2." in said(models, "recalled dock_camera")
    assert [trust(models, name) for name in ("picker_2", "robot-00", "picker_1")] == ["no", "no", "unknown"]
    with CatalogSource(models.configuration) as source:
        told = StandingTools(Tools(source)).list_assets("recalled").structured_content
    assert told["outcome"] == "found" and told["found"][0]["asset"]["name"] == "picker_2"
    take_back(models, card)
    assert "picker_2 is not recalled." in said(models, "recalled picker_2")


def test_from_files_a_leak_is_found_and_nothing_is_a_plain_yes(tmp_path):
    save(Lending(False, versions=2).catalog(), tmp_path / "catalog.json")
    flags = ("--catalog", "catalog.json")
    found = json.loads(headwater("list", "leaking", "--json", *flags, cwd=tmp_path).stdout)
    assert (found["outcome"], found["counts"]) == ("found", {"found": 1, "unknown": 0, "clear": 1})
    told = headwater("status", "credit_1", *flags, cwd=tmp_path).stdout
    assert told.startswith("Whether credit_1 can be trusted") and "hold no findings" in told
