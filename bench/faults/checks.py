"""The guarantees, each judged from Slack's and DataHub's side against the exported ledger."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from bench.faults.people import UNAPPROVED, Card, Json, Steward, Team, Warehouse
from sandbox.datahub import LocalDataHub
from sandbox.slack import APPROVER, SECOND_APPROVER


@dataclass
class Outcome:
    team: Team
    warehouse: Warehouse
    steward: Steward
    hub: LocalDataHub
    entries: list[Json]
    verdict: Json
    premature: list[str]  # Incidents that arrived while the ledger had no decision for them.

    @cached_property
    def cards(self) -> list[Card]:
        return self.team.cards()

    @cached_property
    def decisions(self) -> list[tuple[int, Json]]:
        made = (entry for entry in self.entries if entry["kind"] == "decision")
        return [(entry["finding_id"], json.loads(entry["payload"])) for entry in made]

    @cached_property
    def approved(self) -> dict[int, Card]:
        decided = {finding for finding, _ in self.decisions}
        return {card.finding: card for card in self.cards if card.finding in decided}

    @cached_property
    def incidents(self) -> Counter[str]:
        held = (self.hub.aspect(urn, "incidentInfo") or {} for urn in self.hub.urns("incident"))
        return Counter(urn for incident in held for urn in incident["entities"])

    @property
    def duplicate_posts(self) -> int:
        answers = map(self.team.answers, self.team.questions)
        repeats = sum(len(keys) - len(set(keys)) for keys in answers)
        return repeats + len(self.cards) - len({card.finding for card in self.cards})

    def violations(self) -> dict[str, list[str]]:
        return {
            "acknowledged decisions lost": list(self._lost()),
            "decisions without an approver's click": list(self._unclicked()),
            "writes without a decision": [*self.premature, *self._unapproved()],
            "duplicate incidents": list(self._duplicated()),
            "human edits overwritten": list(self._overwritten()),
            "faults in the chain": [] if self.verdict["ok"] else [self.verdict["problem"]],
            "approvals not written, or not shown so": list(self._unwritten()),
            "questions unanswered, or answered twice": list(self._misanswered()),
        }

    def _lost(self) -> Iterator[str]:
        recorded = {(finding, decision["user_id"]) for finding, decision in self.decisions}
        for finding in self.team.clicks:
            for click in self.team.accepted(finding):
                if (finding, click.user) not in recorded:
                    yield f"{click.user} on finding {finding}"

    def _unclicked(self) -> Iterator[str]:
        for finding, decision in self.decisions:
            clickers = {click.user for click in self.team.clicks.get(finding, ())}
            if decision["user_id"] not in clickers & {APPROVER, SECOND_APPROVER}:
                yield f"{decision['user_id']} on finding {finding}"

    def _unapproved(self) -> Iterator[str]:
        steps = [step for _, decision in self.decisions for step in decision["plan"]]
        planned = {step.get("urn") or step["asset"]["urn"] for step in steps}
        for write in self.hub.writes:
            if write.actor == self.hub.actor and (write.urn not in planned or UNAPPROVED in write.urn):
                yield f"{write.aspect} of {write.urn}"

    def _duplicated(self) -> Iterator[str]:
        for name, deploys in self.warehouse.deploys.items():
            if (held := self.incidents[self.warehouse.urn(name)]) > deploys:
                yield f"{name} has {held} for {deploys} changes"

    def _overwritten(self) -> Iterator[str]:
        for urn, aspect, word in self.steward.edits:
            if word not in json.dumps(self.hub.aspect(urn, aspect)):
                yield f"{aspect} of {urn}"

    def _unwritten(self) -> Iterator[str]:
        for card in self.approved.values():
            urn = self.warehouse.urn(card.table)
            links = json.dumps(self.hub.aspect(urn, "institutionalMemory"))
            tags = json.dumps(
                [self.hub.aspect(urn, aspect) for aspect in ("globalTags", "editableSchemaMetadata")]
            )
            if card.message["ts"].replace(".", "") not in links or "headwater_flagged" not in tags:
                yield f"finding {card.finding} lacks its link or its tag"
            if not card.is_written:
                yield f"the card of finding {card.finding} is out of date"
        for name, approvals in Counter(card.table for card in self.approved.values()).items():
            if self.incidents[self.warehouse.urn(name)] < approvals:
                yield f"{name} lacks an incident"

    def _misanswered(self) -> Iterator[str]:
        for question, is_acknowledged in self.team.questions.items():
            if not is_acknowledged <= (answers := len(set(self.team.answers(question)))) <= 1:
                yield f"{question} has {answers} answers"
