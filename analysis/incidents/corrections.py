"""Finds the risk patterns that have counted a confirmed incident, and plans how its undo corrects them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from analysis.changes.facts import ChangeFacts
from analysis.changes.net import row_of
from analysis.evidence.precedent import PastChange, Precedent
from analysis.evidence.risk_pattern import pattern_counts, pattern_writes
from analysis.findings import State, WriteState
from analysis.findings.finding import Case, Decision
from analysis.findings.plans import SetProperties, Step, TakeBack


@dataclass(frozen=True)
class WrittenPattern:
    """A risk pattern that stands in DataHub, perhaps under a later one."""

    decision_id: int
    step: SetProperties
    change_id: int  # The change that it was weighed for.
    causes: frozenset[int]  # The changes that it counts as harmful.


def standing_patterns(cases: Sequence[Case], changes: Sequence[PastChange]) -> list[WrittenPattern]:
    """Replays the decisions' writes in order, and returns the patterns that still stand, oldest first."""
    rows: dict[int | None, list[PastChange]] = defaultdict(list)
    for past in changes:
        rows[past.finding_id].append(past)
    standing: dict[tuple[int, Step], WrittenPattern] = {}
    for decision, case in sorted(((d, c) for c in cases for d in c.decisions), key=lambda pair: pair[0].id):
        corrected: dict[str, WrittenPattern] = {}
        for step in (write.step for write in decision.writes if write.state is not WriteState.FAILED):
            if isinstance(step, TakeBack) and (old := standing.pop((step.decision_id, step.step), None)):
                corrected[old.step.asset.urn] = old
            elif isinstance(step, SetProperties) and pattern_counts(step):
                if old := corrected.get(step.asset.urn):
                    standing[decision.id, step] = replace(old, decision_id=decision.id, step=step)
                elif weighed := _weighed(case, decision, rows[case.id]):
                    standing[decision.id, step] = WrittenPattern(decision.id, step, *weighed)
    return list(standing.values())


def corrections(
    case: Case, causes: Collection[int], patterns: Sequence[WrittenPattern], precedent: Precedent
) -> tuple[Step, ...]:
    """Plans what undoing the case must write, given the `causes` that its decision confirmed."""
    others = [p for p in patterns if all(p.decision_id != made.id for made in case.decisions)]
    wrong = [pattern for pattern in others if not pattern.causes.isdisjoint(causes)]
    removals = tuple(TakeBack(pattern.decision_id, pattern.step) for pattern in wrong)
    if removals == tuple(step for step in case.corrections if isinstance(step, TakeBack)):
        return case.corrections
    visible = {pattern.step.asset.urn: pattern for pattern in others}.values()
    steps: list[Step] = [*removals]
    for pattern in (pattern for pattern in visible if pattern in wrong):
        counted = pattern.causes.difference(causes)
        changes = {c.id: c if c.id in counted else replace(c, incident_at=None) for c in precedent.changes}
        # As at a confirmation, the change itself joins the counts if it is still a cause.
        weighed = changes[pattern.change_id]
        lag = weighed.incident_at - weighed.seen_at if weighed.incident_at else None
        evidence = precedent.with_changes(list(changes.values())).weigh(replace(weighed, incident_at=None))
        steps += pattern_writes(pattern.step.asset, evidence, lag)[-1:]
    return tuple(steps)


def _weighed(case: Case, decision: Decision, rows: Sequence[PastChange]) -> tuple[int, frozenset[int]] | None:
    """Returns the change whose evidence the decision wrote, with the causes in that evidence."""
    facts, cause = case.facts, case.facts.cause(decision.cause_id)
    if cause and cause.change_id and cause.evidence:
        return cause.change_id, frozenset({cause.change_id, *cause.evidence.precedents})
    if isinstance(facts, ChangeFacts) and rows and decision.outcome is State.APPROVED:
        return row_of(facts.changes[0], rows).id, frozenset(facts.counted or facts.evidence.precedents)
    return None
