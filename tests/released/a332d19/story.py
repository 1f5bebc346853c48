"""Plays the demo's five chapters, then whatever else it takes to leave every kind of finding in every state.

It is written against the release's source and is never brought up to date. `make.py` runs it.
"""

import json
import random
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from headwater.commands.records import propose_file
from keep import keep

from analysis.findings import State
from headwater import language
from ledger import findings
from sandbox.language_model import LocalLanguageModel
from sandbox.serving import serve
from sandbox.slack import APPROVER, CHANNEL, MEMBER, ML_CHANNEL, SECOND_APPROVER
from sandbox.story.fleet import robot
from sandbox.story.plot import shop_story
from sandbox.story.records import TEAM, dashboard, dbt_model, entity, feature_model, table
from sandbox.story.stage import Story
from tests.journeys.world import World

SIDE_TABLES = ("refunds", "returns", "coupons", "stock", "suppliers", "invoices", "reviews", "payouts")
SIDE_TABLES += ("carts", "ratings")
SIDE_METRICS = ("Visits", "Signups", "Searches")
LENDERS = ("loans", "rates", "limits")
SENTENCE = "The filter in stg_orders changed, which may affect churn_3."


def record(release, out):
    with (
        TemporaryDirectory() as folder,
        World(Path(folder)) as world,
        patch.object(Story, "clock", lambda _: world.now),
    ):
        play = Play(world)
        for part in (
            play.baseline,
            play.precedent,
            play.restricted_attributes,
            play.leakage,
            play.recalls,
            play.deploy,
            play.metric_verdicts,
            play.changes_in_every_state,
            play.snoozes_and_digest,
            play.undecided,
            play.unfinished_work,
        ):
            print(part.__name__, flush=True)
            part()
        keep(world, release, play.settings, play.named, out)


def side_table(name, smallest=1, total="total"):
    sql = f"select id, {total} as total from shop.main.raw_sales where total >= {smallest}"
    return dbt_model(name, {"id": "raw_sales.id", "total": "raw_sales.total"}, sql, TEAM)


def lender(name, *inputs):
    return feature_model(f"{name}_1", "production", f"{name}_features", ("id", *inputs))


def shortlist(number, stage, *inputs):
    inputs = ("schooling", "weekly_hours", *inputs)
    return feature_model(f"shortlist_{number}", stage, "workforce_features", inputs, number)


class Play:
    def __init__(self, world):
        self.world, self.named = world, {}
        self.story = shop_story(world.hub, world.folder, has_audit=True)
        self.story.import_file = lambda path: propose_file(world.configuration, path, None, world.now)
        chapters = [chapter.settings for chapter in self.story.chapters]
        settings = {name: section for chapter in chapters for name, section in chapter.items()}
        settings["metrics"] = [metric for chapter in chapters for metric in chapter.get("metrics", ())]
        settings["metrics"] += [
            {"name": name, "asset": "raw_customers", "file": f"{name.lower()}.csv", "delay_minutes": 0}
            for name in (*SIDE_METRICS, "Unreadable")
        ]
        settings["policy"]["packs"][0]["models"].append("shortlist")
        settings["policy"]["packs"].append({"pack": "ecoa", "models": list(LENDERS)})
        settings["proxies"].append({**settings["proxies"][0], "model": "shortlist"})
        settings["quiet"] = {"group_minutes": 0.01, "digest_from": "never"}
        settings["routes"] = [{"channel": ML_CHANNEL, "kinds": ["proxy"]}]
        settings["dbt"] = {"repository": "dbt"}
        self.settings = json.loads(json.dumps(settings).replace(f"{world.folder}/", ""))
        world.restart(**self.settings)

    def press(self, button):
        self.world.wait(minutes=1)
        next(step for step in self.story.steps if step.button == button).act()
        self.watch()

    def watch(self, records=None):
        self.world.sweep(records)
        self.world.bot.proxies.run()
        self.world.read_metrics()

    def cases(self):
        with self.world.database.read() as connection:
            return findings.in_state(connection, *State)

    def name(self, name, kind, title="", state=State.OPEN):
        """Gives the latest such finding the name by which the tests know it."""
        cases = self.cases()
        fitting = [
            case.id
            for case in cases
            if (case.finding.facts.kind, case.state) == (kind, state) and title in case.finding.title
        ]
        assert fitting, "\n".join([name, *(f"{c.id} {c.state} {c.finding.title} {c.note}" for c in cases)])
        self.named[name] = fitting[-1]
        return name

    def card(self, name):
        case = next(case for case in self.cases() if case.id == self.named[name])
        top = self.world.slack.messages(case.channel)
        replies = (self.world.slack.messages(case.channel, message["ts"]) for message in top)
        return next(message for group in (top, *replies) for message in group if message["ts"] == case.ts)

    def click(self, name, label, form=None, user=APPROVER):
        self.world.wait(seconds=10)
        self.world.click(user, self.card(name), label)
        if form is not None:
            assert not self.world.submit(user, form)

    def approve_twice(self, name):
        for user in (APPROVER, SECOND_APPROVER):
            self.click(name, "Approve", user=user)

    def confirm(self, name, cause):
        self.click(name, "Confirm")
        blocks = self.world.slack.modal(APPROVER)["blocks"]
        options = next(block for block in blocks if block.get("block_id") == "cause")["element"]["options"]
        chosen = next(option for option in options if cause in option["text"]["text"])
        assert not self.world.submit(APPROVER, {"cause": chosen["value"], "cost": "$1,200", "note": "Seen"})

    def write_side_metrics(self, fallen):
        for name in SIDE_METRICS:
            dice, today = random.Random(name), self.first_day
            rows = (
                f"{today + timedelta(days=n)},{dice.gauss(400 if fallen and n >= 0 else 1000, 10):.0f}"
                for n in range(-60, 2)
            )
            (self.world.folder / f"{name.lower()}.csv").write_text("\n".join(["day,count", *rows]))

    def baseline(self):
        self.first_day = self.world.now.date()
        self.write_side_metrics(fallen=False)
        records = dbt_model("people", {"id": "", "rac1p": ""}, tags={"rac1p": "race"})
        for name in LENDERS:
            records += dbt_model(f"{name}_features", {"id": "people.id", "segment": "people.rac1p"})
            records += lender(name, "segment")
        for name in (*SIDE_TABLES, "vouchers", "scratch"):
            records += side_table(name)
        records += dashboard("Operations", {name.title(): (name, ["total"]) for name in SIDE_TABLES})
        records += feature_model("fraud_1", "production", "vouchers", ["total"])
        self.watch([*records, *shortlist(1, "production")])
        self.world.bot.digest.run()
        self.name("baseline", "baseline", state=State.NOTICE)

    def precedent(self):
        self.press("Change the threshold")
        self.click(self.name("approved change", "change", "stg_payments"), "Approve")
        self.world.wait(days=2)
        self.press("Let two days pass")
        self.confirm(self.name("confirmed episode", "episode", "Daily revenue"), "stg_payments")
        self.press("Change another threshold")
        self.name("open change", "change", "stg_orders")
        self.press("Drop a column")
        self.press("Edit orders and import")
        self.click(self.name("approved backlog", "backlog"), "Approve")
        self.press("Edit parcels")
        self.world.command("incident orders")
        self.confirm(self.name("confirmed report", "report"), "ROUND")
        self.name("surfaced change", "change", "parcels")

    def restricted_attributes(self):
        self.click(self.name("approved summary", "exposure", "Already there"), "Approve")
        self.watch(lender("loans"))
        self.click(self.name("approved closing", "closing"), "Approve")
        self.watch(lender("rates"))
        self.name("open closing", "closing")
        self.watch(lender("loans", "segment"))
        self.watch(lender("loans"))
        self.name("withdrawn exposure", "exposure", state=State.WITHDRAWN)
        self.press("Add the flag")
        self.press("Retrain and promote")
        self.click(self.name("approved exposure", "exposure", "screening_2"), "Approve")
        self.click(self.name("approved proxy", "proxy", "screening_2"), "Approve")
        self.press("Roll back")
        self.watch([*shortlist(1, "archived"), *shortlist(2, "production", "public_coverage_flag")])
        self.name("open exposure", "exposure", "shortlist_2")
        self.name("open proxy", "proxy", "shortlist_2")

    def leakage(self):
        self.press("Train on repayments")
        self.click(self.name("approved leakage", "leakage", "credit_2"), "Approve")
        self.press("Add the guard and retrain")
        self.name("open leakage", "leakage", "credit_3")

    def recall(self, name, first, last):
        self.world.wait(seconds=10)
        self.world.command(f"recall dock_camera from {first} to {last}", MEMBER)
        return self.name(name, "recall")

    def erase_status(self, number):
        site = ("Leeds", "Lyon", "Porto")[number % 3]
        properties = {"status": "IN_SERVICE", "customProperties": {"site": site}}
        self.watch(entity(robot(number), mlModelDeploymentProperties=properties))
        self.watch()

    def recalls(self):
        self.press("Send the readings")
        self.confirm(self.name("confirmed camera episode", "episode", "Camera"), "Unknown")
        self.click("confirmed camera episode", "Start a recall")
        self.world.submit(APPROVER, {})
        self.world.wait(seconds=2)
        self.world.deliver()
        self.approve_twice(self.name("released recall", "recall"))
        self.press("Repair and redeploy")
        self.watch()
        self.click(self.name("approved release", "release"), "Approve")
        # Only the first version learned from this week, and seven robots run it.
        self.approve_twice(self.recall("holding recall", "2026-01-06", "2026-01-09"))
        self.erase_status(2)
        self.click(self.name("approved rewrite", "rewrite"), "Approve")
        self.erase_status(4)
        self.name("open rewrite", "rewrite")
        self.click("holding recall", "Propose a release", user=MEMBER)
        self.name("open release", "release")

    def deploy(self):
        self.press("Deploy the marts")
        self.click(self.name("shared card", "change", "region_012"), "Review all 12")
        modal = self.world.slack.modal(APPROVER)
        self.world.click(APPROVER, modal, "post_card")
        self.world.wait(seconds=10)
        self.world.deliver()
        [self.named["card in a thread"]] = [case.id for case in self.cases() if case.thread_ts]

    def metric_verdicts(self):
        self.write_side_metrics(fallen=True)
        self.watch()
        self.click(self.name("false alarm", "episode", "Visits"), "False alarm", {"reason": "A holiday"})
        form = {"verdict": "Just this once"}
        self.click(self.name("expected episode", "episode", "Searches"), "Expected", form)
        self.name("open episode", "episode", "Signups")

    def edit(self, name, side):
        self.watch(side_table(side, 10))
        return self.name(name, "change", side)

    def changes_in_every_state(self):
        world = self.world
        self.click(self.edit("resolved change", "refunds"), "Approve")
        self.click("resolved change", "Resolve")
        self.click(self.edit("undone change", "returns"), "Approve")
        self.click("undone change", "Undo", {"reason": "The wrong card"})
        self.click(self.edit("dismissed change", "coupons"), "Dismiss", {"reason": "Planned"})
        self.edit("failed write", "stock")
        world.hub.add_token(world.hub.token, world.hub.actor, read_only=True)
        self.click("failed write", "Approve")
        world.hub.add_token(world.hub.token, world.hub.actor)
        self.edit("withdrawn change", "suppliers")
        twins = (table("suppliers"), table("suppliers", "dbt"))
        self.watch([record for urn in twins for record in entity(urn, status={"removed": True})])
        self.watch()
        self.name("withdrawn change", "change", "suppliers", State.WITHDRAWN)
        self.watch(side_table("scratch", 10))
        self.name("unposted change", "change", "scratch", State.UNPOSTED)
        self.watch(side_table("ratings", total="total * 2"))
        self.name("quiet change", "change", "ratings", State.QUIET)
        self.edit("pending write", "payouts")

    def snoozes_and_digest(self):
        world = self.world
        world.command("snooze raw_orders for 1h: runs out")
        world.command("snooze raw_payments for 2 days: is ended")
        world.command("unmute raw_payments")
        self.click(self.edit("snoozed card", "invoices"), "Snooze", {"length": "168", "note": "Next week"})
        world.command("snooze vouchers for 7 days: a backfill")
        self.watch(dbt_model("vouchers", {"id": "raw_sales.id"}, "select id from shop.main.raw_sales", TEAM))
        self.name("held by a snooze", "change", "vouchers")
        self.settings["quiet"]["digest_from"] = "medium"
        world.restart(**self.settings)
        self.edit("digested change", "reviews")
        world.wait(hours=20)
        world.bot.digest.run()
        self.watch()

    def undecided(self):
        world = self.world
        world.command("incident customers: totals doubled")
        self.name("open report", "report")
        (world.folder / "older.csv").write_text("date,asset,kind,documented\n2025-01-06,orders,join,no")
        self.story.import_file(world.folder / "older.csv")
        self.watch()
        self.name("open backlog", "backlog")
        self.click(self.recall("endorsed recall", "2026-01-13", "2026-01-16"), "Approve")
        self.recall("open recall", "2026-01-20", "2026-01-23")
        self.watch()
        with serve(LocalLanguageModel(SENTENCE).app) as url:
            world.restart(language_model={"model": "made-up"})
            environment = world.configuration.environment.model_copy(update={"openai_base_url": f"{url}/v1"})
            configuration = replace(world.configuration, environment=environment)
            wording = language.card_wording(configuration, world.database, lambda: world.now)
            for _ in self.cases():  # The sentence is refused for all but the card that it is true of.
                wording.run()
        world.restart(language_model={})
        world.deliver()
        self.named["worded card"] = next(case.id for case in self.cases() if case.gloss and case.ts)

    def unfinished_work(self):
        """The bot stops with work in every queue."""
        world = self.world
        world.load(dbt_model("carts", {"id": "raw_sales.id"}, "select id from shop.main.raw_sales", TEAM))
        world.wait(minutes=10)
        with patch("jobs.watch_lineage.file_waiting"):
            world.bot.lineage.run()
        assert world.slack.click(APPROVER, self.card("pending write"), "Approve").ok
        assert world.slack.say_and_wait(MEMBER, "@Headwater reach stg_payments", CHANNEL)[1].ok
        world.bot.questions.answer_waiting()
        assert world.slack.say_and_wait(MEMBER, "@Headwater reach raw_sales", CHANNEL)[1].ok
