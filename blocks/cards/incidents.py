"""The cards of a candidate incident, of a reported one, and of an imported past."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Collection

from analysis.catalog import urns
from analysis.findings import State
from analysis.findings.finding import Case
from analysis.incidents.assess import SomeCandidate
from analysis.incidents.facts import BacklogFacts, Candidate, ReportFacts
from analysis.incidents.suspects import Suspect
from analysis.measuring import Standing
from analysis.measuring.verdicts import conclusion
from analysis.measuring.words import revert_words
from analysis.wording import count, listed, span
from blocks import impact, kit, measured
from blocks.actions import Action
from blocks.card import Card, owners_line, planned_incidents, with_icon, with_severity
from blocks.impact import MODELS
from blocks.kit import Json
from blocks.plans import in_words

_ON_A_CAUSE = (
    "If you name a cause, its table also gets a link and a risk pattern: how often similar "
    "changes led to an incident. The form shows the figures."
)


class CandidateCard(Card[SomeCandidate]):
    @abstractmethod
    def symptom(self, case: Case[SomeCandidate]) -> list[Json]:
        """Draws what was seen, which comes before the suspects."""

    def summary(self, case: Case[SomeCandidate]) -> str:
        facts = case.facts
        proved = conclusion(facts.suspects, facts.proof, facts.move).replace("`", "")
        return f"{super().summary(case)} {proved}".strip()

    def headline(self, case: Case[SomeCandidate]) -> Json:
        return with_severity(case, kit.bold(case.finding.title))

    def body(self, case: Case[SomeCandidate], max_items: int) -> list[Json]:
        facts, seen = case.facts, self.symptom(case)
        chart = next((place for place, block in enumerate(seen) if block["type"] == "image"), len(seen))
        return [
            *seen[:chart],
            *_proof(facts),
            *seen[chart:],
            *_suspects(facts, max_items),
            *self.reach(case, max_items),
            owners_line(case, facts.owners),
        ]

    def reach(self, case: Case[SomeCandidate], max_items: int) -> list[Json]:
        return [impact.brief(case.facts.impact, self.links, max_items)] if case.facts.asset.urn else []

    def details(self, case: Case[SomeCandidate], max_items: int) -> list[Json]:
        reached = impact.full(case.facts.impact, self.links, max_items)
        return [*_proof(case.facts), *_suspects(case.facts, max_items), *reached, *planned_incidents(case)]

    def terms(self, case: Case[SomeCandidate]) -> list[Json]:
        facts, lines = case.facts, super().terms(case)
        if any(facts.writes_on_cause(suspect.change_id, "") for suspect in facts.suspects):
            lines.append(kit.line(_ON_A_CAUSE))
        return lines

    def buttons(self, case: Case[SomeCandidate]) -> Collection[Action]:
        can_recall = case.state in (State.CONFIRMED, State.RESOLVED) and case.facts.impact.hits(*MODELS)
        can_retry = case.state is State.OPEN and case.facts.proof and case.facts.proof.can_retry
        return [*[Action.RECALL] * bool(can_recall), *[Action.MEASURE] * bool(can_retry), Action.DETAILS]

    def causes(self, case: Case[SomeCandidate]) -> list[tuple[Json, Json]]:
        causes = [
            (kit.option(fault.summary, fault.key, fault.place), kit.line(f"“{fault.summary}” adds nothing."))
            for fault in case.facts.faults
        ]
        for number, suspect in enumerate(case.facts.suspects, 1):
            label = f"{number}. {suspect.change.summary.replace('`', '')}"
            writes = in_words(case.facts.writes_on_cause(suspect.change_id, case.finding.title))
            option = kit.option(label, str(suspect.change_id), _remark(suspect, case.facts))
            causes.append((option, kit.line(f"Cause {number} adds {writes or 'nothing'}.")))
        return causes


class ReportCard(CandidateCard[ReportFacts]):
    def symptom(self, case: Case[ReportFacts]) -> list[Json]:
        facts = case.facts
        asset, began = self.links.to_column(facts.asset, facts.column), kit.moment(facts.began)
        return [kit.paragraph("Reported by ", kit.user(facts.reporter), ", on ", *asset, ", from ", began)]


class BacklogCard(Card[BacklogFacts]):
    max_items = 5

    def headline(self, case: Case[BacklogFacts]) -> Json:
        return with_icon("mag", case.finding.title)

    def body(self, case: Case[BacklogFacts], max_items: int) -> list[Json]:
        facts = case.facts
        changes, incidents = facts.backlog.changes, facts.backlog.incidents
        times = [*(old.at for old in changes), *(old.at for old in incidents)]
        kinds = Counter(old.change.kind for old in changes)
        lines = [kit.line(f"From {min(times):%Y-%m-%d} to {max(times):%Y-%m-%d}")]
        if counted := [f"{n:,} {kind.replace('_', ' ')}" for kind, n in kinds.most_common()]:
            lines.append(kit.line(listed(counted, 4)))
        lines += [kit.line(remark) for remark in facts.backlog.remarks[: max_items + 2]]
        listing = []
        for old in incidents[-max_items:] if max_items else ():
            cause = "unknown"
            if old.cause is not None:
                cause = changes[old.cause].change.summary + " (a guess)" * old.cause_is_guess
            name = urns.qualified_name(old.asset).rpartition(".")[2] if urns.is_urn(old.asset) else old.asset
            opening = f"{old.at:%Y-%m-%d}, {name}: {kit.clip(old.title, 100)}. Cause: "
            listing.append(kit.line(opening, *kit.worded(cause)))
        return [kit.rich(kit.bullets(lines)), *kit.titled_list("Incidents", listing, len(incidents))]

    def details(self, case: Case[BacklogFacts], max_items: int) -> list[Json]:
        return self.body(case, 10 * max_items)

    def terms(self, case: Case[BacklogFacts]) -> list[Json]:
        return [kit.line(kit.bold("Approve counts these as precedent"), ". Nothing is written to DataHub.")]


def _proof(facts: Candidate) -> list[Json]:
    return measured.proof(facts.proof, facts.suspects, facts.move)


def _suspects(facts: Candidate, max_items: int) -> list[Json]:
    """Lists the suspects, numbered as the chart marks them."""
    lines = [
        kit.line(*kit.worded(suspect.change.summary), kit.text(f" ({_remark(suspect, facts)})", italic=True))
        for suspect in facts.suspects[:max_items]
    ]
    faults = [kit.line(one.summary, kit.text(f" ({one.place})", italic=True)) for one in facts.faults]
    none = "" if facts.suspects or faults else ": unknown" if facts.unknown else ": no recent change upstream"
    ranked = kit.bullets(kit.with_rest(lines, facts.suspects_total), "ordered")
    tables = kit.shortlist(faults[: max(max_items, 1)], len(faults))
    return [kit.rich(kit.line(kit.bold("Suspects"), none), tables, ranked), *kit.footnotes(facts.unknown)]


def _remark(suspect: Suspect, facts: Candidate) -> str:
    """Says what reverting it showed, or else where and when it was."""
    if not (revert := suspect.revert):
        return _place(suspect, facts)
    said = revert_words(revert, facts.move).replace("`", "")
    return f"{_place(suspect, facts)}; {said}" if revert.standing is Standing.UNKNOWN else said


def _place(suspect: Suspect, facts: Candidate) -> str:
    start, end = facts.started_at, facts.window.moved_at
    seen = suspect.seen_at or end
    if seen < start:
        when = f"{span(start - seen)} before"
    else:
        when = f"seen {span(seen - end)} after" if seen > end else "around then"
    return f"{count(suspect.hops, 'hop')} upstream, {when}" if suspect.hops else f"same asset, {when}"
