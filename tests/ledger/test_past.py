"""What is kept in memory, or passed over, agrees with reading everything again."""

import random
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import create_engine, select, update

from analysis.catalog.catalog import ServingRules
from analysis.changes import Change, Kind
from analysis.changes.assess import assess_changes
from analysis.evidence import EvidenceOptions, Tier
from analysis.evidence.precedent import PastChange
from analysis.findings import State
from analysis.findings.concerns import STANDING, stands
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Decision
from analysis.findings.overview import timeline
from analysis.graph.names import Names, Target
from analysis.incidents.assess import assess_report
from analysis.status import findings as reasons
from analysis.status.lineage import Upstream
from headwater.features import stored_kinds
from jobs.reconcile import Reconciler
from jobs.watch import Round
from jobs.watches import changes as change_watch
from jobs.watches.changes import ChangeWatch
from jobs.watches.incidents import IncidentWatch
from ledger import change_log, checkpoints, decisions, findings, history, migrations, standing, tables
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.mirror import Mirror
from tests.catalogs import graph, model, t, table
from tests.released.releases import RELEASES
from tests.watched import empty_ledger

NAMES = Names(graph(table("a", "x"), table("b", "x", ["a"]), table("c", "x"), model("churn", "b")))
WATCHES = [ChangeWatch(), IncidentWatch(None)]


class Team:
    """Files and decides findings on a fixed catalog."""

    def __init__(self, database):
        self.database, self.now, self.loader = database, datetime(2026, 3, 2, tzinfo=UTC), ContextLoader()
        self.mirror = self
        self.stored = replace(Mirror(database, ServingRules()).snapshot(), generation=1, names=NAMES)

    def snapshot(self):
        return self.stored

    def context(self):
        return self.database.query(self.loader.load, NAMES, self.now)

    def change(self, name, state=State.OPEN):
        self.now += timedelta(seconds=1)
        change = Change(t(name), Kind.FILTER_CHANGED, None, str(self.now), "2", f"{name}: {self.now}")
        past = PastChange(0, f"sweep {self.now}", self.now, change)
        finding = assess_changes(NAMES.graph, [past], self.context())
        with self.database.write() as connection:
            number = findings.add(connection, finding, state, "" if state is State.OPEN else Unsent.RATED_LOW)
            history.add_changes(connection, [replace(past, finding_id=number)])
        return number

    def incident(self):
        self.now += timedelta(seconds=1)
        finding = assess_report(Target(t("b")), None, str(self.now), "U1", self.context())
        with self.database.write() as connection:
            number = findings.add(connection, replace(finding, plan=()), State.OPEN)
        self.decide(number, State.CONFIRMED, next((one.change_id for one in finding.facts.suspects), None))

    def decide(self, number, outcome, cause=None):
        with self.database.write() as connection:
            connection.execute(update(tables.writes).values(state="verified"))
            case = findings.by_id(connection, number)
            return decisions.decide(
                connection, case, Decision(outcome, "U1", "Ada", self.now, cause_id=cause)
            )

    def review(self):
        Reconciler(self.database, self, self.loader, WATCHES, "C1", lambda: self.now).review()

    def planned(self):
        current = Round(self.database, self.stored, self.loader, self.now)
        batches = [batch for watch in WATCHES for batch in list(watch.review(current))[:-1]]
        return [getattr(one, "finding", type(one)) for batch in batches for one in batch]

    def forget_reviews(self):
        with self.database.write() as connection:
            for watch in WATCHES:
                checkpoints.forget(connection, f"reviewed {watch.name}")

    def do_something(self, dice):
        cases = self.database.query(findings.in_state, *State)
        match dice.randrange(8) if cases else 0:
            case 0 | 1:
                self.change(dice.choice("abc"), dice.choice([State.OPEN, State.OPEN, State.QUIET]))
            case 2:
                self.incident()
            case 3 | 4:
                case = dice.choice(cases)
                self.decide(case.id, dice.choice(case.choices or [State.DISMISSED]))
            case 5:
                with self.database.write() as connection:
                    for case in findings.in_state(connection, State.OPEN)[:1]:
                        findings.withdraw(connection, case, "undone", self.now)
            case 6:
                with self.database.write() as connection:
                    connection.execute(
                        update(tables.findings).values(url=f"https://example.com/{dice.random()}")
                    )
            case _:
                self.now += timedelta(hours=dice.choice([-1, 1, 2]))


@pytest.fixture
def team(tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as file:
        empty_ledger().backup(file)
    return Team(Database(create_engine(f"sqlite:///{tmp_path}/ledger.db"), stored_kinds))


def test_the_short_ways_agree_with_the_long_ones_whatever_happens(database):
    team, dice, catalog = Team(database), random.Random(4), NAMES.graph.catalog
    team.loader, team.now = ContextLoader(EvidenceOptions(waiting_days=1 / 16)), team.now + timedelta(hours=6)
    upstream = Upstream(NAMES.graph, [Target(t("b"))])
    for _ in range(16 if database.engine.dialect.name == "sqlite" else 4):
        team.do_something(dice)
        since = team.now - timedelta(hours=1)
        with database.read() as connection:
            changes, every = history.past_changes(connection), findings.in_state(connection, *State)
            assert list(change_log.load(connection)) == changes
            some, incidents = history.of_asset(connection, [t("a")])
            whole = timeline(catalog, t("a"), changes, [], history.confirmed(connection))
            assert timeline(catalog, t("a"), some, [], incidents) == whole
            few = standing.for_status(connection, upstream.holds, since)
            assert list(reasons.against(upstream, few, since)) == list(
                reasons.against(upstream, every, since)
            )
        planned = team.planned()
        team.forget_reviews()
        assert planned == team.planned()
        team.review()


def test_a_review_weighs_only_what_was_touched_until_the_settings_or_the_precedent_change(team, monkeypatch):
    first, *_ = (team.change(name) for name in "aab")
    team.loader = ContextLoader(EvidenceOptions(waiting_days=1 / 24))
    for _ in range(2):
        team.review()
    weighed, reassess = [], change_watch.reassess_changes
    monkeypatch.setattr(
        change_watch,
        "reassess_changes",
        lambda one, *rest: weighed.append(one.subject) or reassess(one, *rest),
    )

    def reviewed():
        weighed.clear()
        team.planned()
        found = sorted(weighed)
        for _ in range(2):
            team.review()
        return found

    team.now += timedelta(minutes=10)
    assert reviewed() == []
    team.decide(first, State.DISMISSED)
    assert reviewed() == [t("a")]
    team.now += timedelta(hours=1)
    assert reviewed() == [t("a"), t("b")]
    team.loader = replace(team.loader, currency="€")
    assert reviewed() == [t("a"), t("b")]
    team.stored = replace(team.stored, generation=2)
    assert reviewed() == [t("a"), t("b")]
    assert reviewed() == []


def test_history_that_was_rolled_back_is_forgotten(team, tmp_path):
    team.change("a")
    with (
        closing(sqlite3.connect(tmp_path / "ledger.db")) as file,
        closing(sqlite3.connect(":memory:")) as backup,
    ):
        file.backup(backup)
        team.change("b")
        assert len(team.context().precedent.changes) == 2
        backup.backup(file)
    Team(Database(create_engine(team.database.engine.url), stored_kinds)).change("c")
    assert {past.change.urn for past in team.context().precedent.changes} == {t("a"), t("c")}


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.folder.name)
def test_a_released_database_gains_the_columns_that_its_bodies_imply(release, tmp_path):
    database = Database(create_engine(f"sqlite:///{release.unpack('headwater.db', tmp_path)}"), stored_kinds)
    migrations.migrate(database)
    with database.read() as connection:
        rows = {row.id: row for row in connection.execute(select(tables.findings))}
        for case in findings.in_state(connection, *State):
            assert rows[case.id].found_at == case.finding.found_at
            if case.facts.kind == "change":
                assert rows[case.id].is_proven == (case.facts.tier is Tier.PROVEN)
        every = findings.in_state(connection, *STANDING)
        assert list(filter(stands, standing.load(connection))) == list(filter(stands, every))
        assert list(change_log.load(connection)) == history.past_changes(connection)
