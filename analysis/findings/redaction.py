"""What stands in for a finding, a change or a figure that went to a private channel.

They are replaced and not left out, so that counts and chances stay true and no answer is a false all-clear.
"""

from collections.abc import Sequence
from dataclasses import replace

from analysis.changes import Change
from analysis.evidence.precedent import PastChange
from analysis.findings.facts import Facts
from analysis.findings.finding import Case
from analysis.health.suspects import FaultSuspect
from analysis.incidents.suspects import Suspect
from analysis.recall import Window

FINDING = "A finding that went to a private channel"
_EVIDENCE = "set by a finding that went to a private channel"


def change(hidden: Change) -> Change:
    """Veils a change, but for its asset's name, which the catalog tells anyone."""
    name, colon, _ = hidden.summary.partition(": ")
    summary = f"{name + colon if colon else ''}a change that went to a private channel"
    return replace(hidden, summary=summary, baseline="")


def past_change(hidden: PastChange) -> PastChange:
    return replace(hidden, change=change(hidden.change), origin=None)


def suspect(hidden: Suspect) -> Suspect:
    return replace(hidden, change=change(hidden.change), origin=None)


def fault(hidden: FaultSuspect) -> FaultSuspect:
    return replace(hidden, summary=f"{hidden.asset.name}: a fault that went to a private channel")


def case(hidden: Case) -> Case:
    """Veils it for a line in a list. Its facts are still there, so no card may be drawn from it."""
    return replace(hidden, finding=replace(hidden.finding, title=FINDING), url=None)


def evidence(sentence: str, hidden: Sequence[Case]) -> str:
    """Returns a sentence on when a source was bad, unless it is about one of these findings."""
    for finding in (case.finding for case in hidden):
        series = finding.facts.hints.series
        if finding.title in sentence or (series and sentence.startswith(series)):
            return _EVIDENCE
    return sentence


def window(shown: Window, hidden: Sequence[Case]) -> Window:
    return Window(shown.period, evidence(shown.start_evidence, hidden), evidence(shown.end_evidence, hidden))


class _HidesAll:
    reads_every_route = False

    def suspects(self, suspects: Sequence[Suspect]) -> tuple[Suspect, ...]:
        return ()

    def faults(self, faults: Sequence[FaultSuspect]) -> tuple[FaultSuspect, ...]:
        return ()

    def may_see_fault(self, key: str, urn: str, kind: str) -> bool:
        return False

    def may_see_metric(self, name: str) -> bool:
        return False

    def sentence_about(self, urn: str, sentence: str) -> str:
        return ""


def quotes_others(facts: Facts) -> bool:
    """Whether a screen could find anything in these facts to hide."""
    return facts.screened(_HidesAll()) != facts
