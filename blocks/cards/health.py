"""The cards of a late table, of a load of the wrong size and of failing tests, and their notes."""

from abc import abstractmethod
from itertools import groupby
from typing import TypeVar

from analysis.evidence import Tier
from analysis.findings import State
from analysis.findings.finding import Case
from analysis.health import CheckKind, moment, words
from analysis.health.facts import FreshnessFacts, HealthFacts, TestsFacts, VolumeFacts
from analysis.wording import count, listed
from blocks import evidence, impact, kit
from blocks.cards.incidents import CandidateCard
from blocks.kit import Json, Part

SomeHealthFacts = TypeVar("SomeHealthFacts", bound=HealthFacts)


class HealthCard(CandidateCard[SomeHealthFacts]):
    plural = "tables have faults"
    followers_heading = "Affected because of it"

    @abstractmethod
    def seen(self, facts: SomeHealthFacts) -> list[Part]:
        """Says what was seen, after the table's name."""

    @abstractmethod
    def basis(self, facts: SomeHealthFacts) -> str:
        """Says what it was held against."""

    def symptom(self, case: Case[SomeHealthFacts]) -> list[Json]:
        return self._symptom(case, self.max_items)

    def details(self, case: Case[SomeHealthFacts], max_items: int) -> list[Json]:
        return [*self._symptom(case, max_items), *super().details(case, max_items)]

    def _symptom(self, case: Case[SomeHealthFacts], max_items: int) -> list[Json]:
        facts = case.facts
        lines = [kit.line(self.links.to(facts.asset), *self.seen(facts))]
        if facts.fault.ended and not case.ended_by_verdict:
            lines.append(kit.line(*_ending(facts)))
        lines.append(evidence.label(Tier.MEASURED, f"{self.basis(facts)}{_record(facts)}"))
        if facts.followers:
            tables = groupby(facts.followers, lambda one: one.table)
            said = [(table, ", ".join(one.said for one in faults)) for table, faults in tables]
            shown: list[list[Part]] = [
                [self.links.to(table), f" ({what})" * (what != "late")] for table, what in said[:max_items]
            ]
            heading = kit.bold(f"{self.followers_heading}: ")
            lines.append(kit.line(heading, *impact.names(shown, facts.followers_total)))
        return [kit.rich(line) for line in lines]

    def reach(self, case: Case[SomeHealthFacts], max_items: int) -> list[Json]:
        facts = case.facts
        if not (total := len(facts.metrics) + facts.hidden_metrics):
            return super().reach(case, max_items)
        names = impact.metric_names(facts.metrics, (), facts.hidden_metrics, max(max_items, 1))
        metrics = kit.paragraph(kit.bold(f"Can move {count(total, 'metric')}: "), names)
        return [metrics, *(super().reach(case, max_items) if facts.impact.groups else ())]


class FreshnessCard(HealthCard[FreshnessFacts]):
    followers_heading = "Stale because of it"

    def seen(self, facts: FreshnessFacts) -> list[Part]:
        fault = facts.fault
        due, last = kit.moment(moment(fault.began)), kit.moment(moment(fault.last_good))
        parts: list[Part] = [" was due to load ", due, ". The load before was ", last, "."]
        if fault.failed_run:
            parts += [" A run that should have loaded it failed ", kit.moment(moment(fault.failed_run)), "."]
        return parts

    def basis(self, facts: FreshnessFacts) -> str:
        fault, feed = facts.fault, facts.fault.feed
        allowed = words.length(fault.deadline - fault.began)
        said = f"Its {feed.signal} show a load {words.rhythm(fault.step)}. One is late after {allowed}."
        if facts.is_feed_quiet and not fault.ended:
            said += f" Nothing else has come from {feed.platform} since, so the ingestion may be down."
        return said

    def effect(self, outcome: State) -> str:
        return {
            State.EXPECTED: "This delay stays out of its rhythm, and another would alert.",
            State.FALSE_ALARM: "A delay of this length will no longer alert for this table.",
        }.get(outcome, "")


class VolumeCard(HealthCard[VolumeFacts]):
    def seen(self, facts: VolumeFacts) -> list[Part]:
        figures = words.figures(facts.fault.rows) if facts.fault.rows else ""
        return [" was counted ", kit.moment(moment(facts.fault.began)), f": {figures}."]

    def basis(self, facts: VolumeFacts) -> str:
        rows, signal = facts.fault.rows, facts.fault.feed.signal
        band = (
            f"By its {signal}, the normal band is {max(rows.low, 0):,} to {rows.high:,} rows." if rows else ""
        )
        return band + " It is inside that, but tables that are built from it are not." * facts.fault.is_faint


class TestsCard(HealthCard[TestsFacts]):
    def seen(self, facts: TestsFacts) -> list[Part]:
        names = impact.names([[kit.code(name)] for name in facts.tests[:5]], len(facts.fault.tests))
        return [" has failed ", *names, " since ", kit.moment(moment(facts.fault.began)), "."]

    def basis(self, facts: TestsFacts) -> str:
        return (
            f"The run before that passed, {words.length(facts.fault.began - facts.fault.last_good)} earlier."
        )

    def effect(self, outcome: State) -> str:
        quiet = "It stays quiet until the tests pass and fail again."
        return quiet if outcome in (State.EXPECTED, State.FALSE_ALARM) else ""


def recovery(facts: HealthFacts, can_resolve: bool) -> Json:
    hint = " Resolve, on the card, closes its incident in DataHub." if can_resolve else ""
    return kit.notice(*_ending(facts), hint * (not facts.fault.has_moved_again))


def _ending(facts: HealthFacts) -> list[Part]:
    """Says how it ended. Only what is whole again is green."""
    fault, name = facts.fault, facts.asset.name
    at = kit.moment(moment(fault.ended or fault.began))
    if fault.has_lapsed:
        return [
            kit.emoji("white_circle"),
            f" The tests on {name} have not run since ",
            at,
            ", when they failed.",
        ]
    if fault.has_moved_again:
        return [kit.emoji("warning"), f" {name} has not recovered, but went wrong in another way ", at, "."]
    if fault.kind is CheckKind.VOLUME and not fault.is_made_up:
        is_short = fault.rows and fault.rows.value < fault.rows.expected
        left = "missing rows were not seen to arrive" if is_short else "extra rows were not seen to go"
        return [kit.emoji("white_circle"), f" {name} has loaded as expected since ", at, f", but the {left}."]
    said = {CheckKind.FRESHNESS: "loaded", CheckKind.VOLUME: "had its usual rows again"}.get(
        fault.kind, "passed again"
    )
    return [kit.emoji("large_green_circle"), kit.bold(" Recovered: "), f"{name} {said} ", at, "."]


def _record(facts: HealthFacts) -> str:
    record = facts.record
    said = [f"{count(record.confirmed, 'confirmed incident')}"] * bool(record.confirmed)
    said += [f"{record.dismissed:,} that people dismissed"] * bool(record.dismissed)
    return f" Earlier alerts of this kind on it: {listed(said)}." if said else ""
