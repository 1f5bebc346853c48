"""The findings that put an asset in doubt now, so that no answer about it leaves out an open card."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from analysis.catalog.catalog import Catalog
from analysis.findings import Severity, State, redaction
from analysis.findings.finding import Case

STANDING = (State.OPEN, State.ENDORSED, State.APPROVED, State.CONFIRMED)


@dataclass(frozen=True, slots=True)
class Concern:
    finding_id: int
    severity: Severity
    state: State
    summary: str
    url: str | None


def concerns(catalog: Catalog, cases: Iterable[Case]) -> dict[str, list[Concern]]:
    """Maps each node to the findings that are undecided, or upheld and not resolved, worst first."""
    found: dict[str, list[Concern]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: (case.severity.rank, -case.id)):
        is_upheld, title = case.state in (State.APPROVED, State.CONFIRMED), case.finding.title
        # A recall holds its models until it is released, whatever becomes of its incident.
        if case.state in STANDING and (case.is_ongoing or not (is_upheld and case.facts.can_be_undone)):
            summary = title if title == redaction.FINDING else case.facts.concern(title, is_upheld)
            for node in {catalog.node(urn) for urn in case.facts.puts_in_doubt(is_upheld) if urn}:
                found[node].append(Concern(case.id, case.severity, case.state, summary, case.url))
    return found
