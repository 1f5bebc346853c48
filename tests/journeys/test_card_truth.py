"""Whatever people deploy and decide, each unaccepted change has one open finding, and every card is true."""

import json
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from analysis.changes.facts import ChangeFacts
from analysis.changes.flaps import Flips
from analysis.findings import State
from analysis.findings.plans import TAG, RaiseIncident
from ledger import findings, snoozes
from sandbox.slack import APPROVER
from sandbox.story.records import dbt_model, feature_model, table
from tests.journeys.test_undo import edit
from tests.journeys.world import World, buttons, words

# Three conditions of one model's WHERE clause, each with the values that it can take.
VALUES = {
    "amount": ("amount >= 1", "amount >= 50", "amount >= 51", "amount >= 50 OR amount < 0"),
    "items": ("items <= 500", "items <= 20", "items <= 21"),
    "status": ("", "status <> 'test'", "status <> 'paid'"),
}
PICK = st.integers(0, 5)


@dataclass
class Condition:
    """What people have made of one condition, worked out with none of the product's code."""

    live: str
    accepted: str
    is_approved: bool = False  # Its live value has an open incident.
    repair: str | None = None  # The value from before a change whose incident was resolved while it was live.
    decided: list[tuple[int, str, str | None]] = field(
        default_factory=list
    )  # A finding, and what it replaced.

    def deploy(self, value):
        self.live, self.is_approved = value, False
        if value == self.repair:
            self.accepted, self.repair = value, None

    @property
    def net(self):
        if self.is_approved or self.live == self.accepted:
            return None
        if self.accepted and self.live:
            return f"the filter `{self.accepted}` became `{self.live}`"
        return f"the filter `{self.live or self.accepted}` was {'added' if self.live else 'removed'}"


class Deploys(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.world = World(Path(self.folder.name))
        self.conditions = {name: Condition(values[0], values[0]) for name, values in VALUES.items()}
        raw = dbt_model("raw_sales", dict.fromkeys(VALUES, ""))
        self.world.sweep(
            [*raw, *self.model(), *feature_model("pricing_1", "production", "sales", ["amount"])]
        )

    def teardown(self):
        self.world.close()
        self.folder.cleanup()

    def model(self):
        where = " and ".join(
            f"({condition.live})" for condition in self.conditions.values() if condition.live
        )
        return dbt_model(
            "sales", {"amount": "raw_sales.amount"}, f"select amount from raw_sales where {where}"
        )

    def cases(self, *states):
        with self.world.database.read() as connection:
            return [case for case in findings.of_kind(connection, ChangeFacts, *states) if case.ts]

    def card(self, case):
        return self.world.current({"channel": case.channel, "ts": case.ts})

    def about(self, case):
        return [
            self.conditions[name] for name in VALUES for c in case.facts.changes if f"`{name} " in c.summary
        ]

    def click(self, case, label, form=None):
        self.world.wait(minutes=1)
        self.world.click(APPROVER, self.card(case), label)
        if form is not None:
            self.world.submit(APPROVER, form)

    def incidents(self, case):
        filed = (step.urn for step in case.standing_steps if isinstance(step, RaiseIncident))
        return {urn: self.world.hub.aspect(urn, "incidentInfo")["status"]["state"] for urn in filed}

    def resolvable(self):
        return [case for case in self.cases(State.APPROVED) if "ACTIVE" in self.incidents(case).values()]

    def undoable(self):
        """Those whose conditions have no later decision, unless it and all since are dismissals."""
        decided = {case.id: case for case in self.cases(State.APPROVED, State.DISMISSED, State.RESOLVED)}

        def is_last(case, condition):
            since = list(dropwhile(lambda number: number != case.id, (made[0] for made in condition.decided)))
            return since == [case.id] or (since and all(decided[n].state is State.DISMISSED for n in since))

        return [case for case in decided.values() if all(is_last(case, one) for one in self.about(case))]

    @rule(edits=st.dictionaries(st.sampled_from(list(VALUES)), st.integers(0, 3), min_size=1))
    def deploy(self, edits):
        for name, number in edits.items():
            if (value := VALUES[name][number % len(VALUES[name])]) != self.conditions[name].live:
                self.conditions[name].deploy(value)
        self.world.sweep(self.model())

    @precondition(lambda self: any(one.live != one.accepted for one in self.conditions.values()))
    @rule(pick=PICK)
    def revert(self, pick):
        edited = [one for one in self.conditions.values() if one.live != one.accepted]
        edited[pick % len(edited)].deploy(edited[pick % len(edited)].accepted)
        self.world.sweep(self.model())

    @rule()
    def revert_everything(self):
        for condition in self.conditions.values():
            if condition.live != condition.accepted:
                condition.deploy(condition.accepted)
        self.world.sweep(self.model())

    @precondition(lambda self: self.cases(State.OPEN))
    @rule(pick=PICK, approves=st.booleans())
    def decide(self, pick, approves):
        case = (cases := self.cases(State.OPEN))[pick % len(cases)]
        for condition in self.about(case):
            condition.decided.append((case.id, condition.accepted, condition.repair))
            if approves:
                condition.is_approved = True
            else:
                condition.accepted, condition.repair = condition.live, None
        self.click(case, *(["Approve"] if approves else ["Dismiss", {"reason": "Planned"}]))

    @precondition(lambda self: self.resolvable())
    @rule(pick=PICK, in_datahub=st.booleans())
    def resolve(self, pick, in_datahub):
        case = (cases := self.resolvable())[pick % len(cases)]
        for condition in self.about(case):
            if condition.is_approved and condition.decided[-1][0] == case.id:
                condition.repair, condition.accepted = condition.accepted, condition.live
                condition.is_approved = False
        if in_datahub:
            [urn] = self.incidents(case)
            edit(
                self.world, urn, "incidentInfo", lambda incident: incident["status"].update(state="RESOLVED")
            )
            self.world.sweep()
        else:
            self.click(case, "Resolve")

    @precondition(lambda self: self.undoable())
    @rule(pick=PICK)
    def undo(self, pick):
        case = (cases := self.undoable())[pick % len(cases)]
        for condition in self.about(case):
            number = None
            while number != case.id:
                number, condition.accepted, condition.repair = condition.decided.pop()
            condition.is_approved = False
        self.click(case, "Correct" if case.state is State.DISMISSED else "Undo", {"reason": "A wrong click"})

    @precondition(lambda self: self.cases(State.OPEN))
    @rule(pick=PICK)
    def snooze_or_end_it(self, pick):
        case = (cases := self.cases(State.OPEN))[pick % len(cases)]
        self.click(case, *(["End snooze"] if case.snooze else ["Snooze", {}]))

    @invariant()
    def each_unaccepted_change_has_one_open_finding_with_its_net_change(self):
        shown = [
            c.summary.removeprefix("sales: ") for case in self.cases(State.OPEN) for c in case.facts.changes
        ]
        assert sorted(shown) == sorted(filter(None, (one.net for one in self.conditions.values())))

    @invariant()
    def every_card_is_true_of_the_ledger_and_of_datahub(self):
        with self.world.database.read() as connection:
            snoozed = {snooze.finding_id for snooze in snoozes.standing(connection)}
        for case in self.cases(*State):
            said, offered, incidents = words(self.card(case)), buttons(self.card(case)), self.incidents(case)
            assert case.facts.changes[0].summary.replace("`", "") in said
            assert ("Approve" in offered) == (case.state is State.OPEN)
            assert ("Resolve" in offered) == ("ACTIVE" in incidents.values())
            assert ("read back: an incident" in said) == bool(incidents)
            assert (
                ("Snoozed" in said)
                == ("End snooze" in offered)
                == (case.id in snoozed and "Approve" in offered)
            )
            assert not ("Written to DataHub" in said and "Nothing was written." in said)
        active = [incident for incident in self.world.incidents if incident["status"]["state"] == "ACTIVE"]
        assert len(active) == len(self.resolvable())
        tags = [
            self.world.hub.aspect(table("sales", "dbt"), name)
            for name in ("globalTags", "editableSchemaMetadata")
        ]
        assert (TAG in json.dumps(tags)) == bool(self.cases(State.APPROVED))


@pytest.fixture(autouse=True)
def nothing_flaps(monkeypatch):
    """A card about flapping stands for every later flip, which test_flapping.py follows."""
    monkeypatch.setattr(Flips, "flapping", lambda flips, steps: None)


TestDeploys = Deploys.TestCase
TestDeploys.settings = settings(
    max_examples=8, stateful_step_count=20, suppress_health_check=list(HealthCheck)
)
