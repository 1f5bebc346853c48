"""A finding about restricted attributes that reach serving models, with an incident for each table."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from analysis.catalog.catalog import Catalog
from analysis.evidence.origins import Origin
from analysis.evidence.precedent import Precedent
from analysis.findings import Severity
from analysis.findings.assessment import plan_writes
from analysis.findings.finding import Finding
from analysis.findings.plans import RaiseIncident, ResolveIncident, Step
from analysis.graph.impact import MAX_LISTED
from analysis.policy import Exposure
from analysis.policy.facts import ClosingFacts, ExposureFacts
from analysis.wording import count

_KEPT_EXPOSURES = 50
_INCIDENT_TYPE = "Restricted attribute"


def assess_exposures(
    finding: Finding[ExposureFacts], exposures: Sequence[Exposure], catalog: Catalog
) -> Finding[ExposureFacts]:
    """Fills the finding in from the exposures, which are worst first."""
    facts = finding.facts
    if not exposures:
        title = "No restricted attribute is known to reach a serving model"
        return replace(finding, title=title, severity=Severity.LOW)
    first = exposures[0]
    facts = replace(
        facts,
        exposures=tuple(exposures[:_KEPT_EXPOSURES]),
        total=len(exposures),
        owners=() if facts.is_summary else catalog.owner_names(first.table.urn, first.model.urn),
    )
    title = _title(exposures)
    if facts.is_summary:
        models = count(len({exposure.model.urn for exposure in exposures}), "serving model")
        title = f"Already there: {count(len(exposures), 'path')} from restricted attributes to {models}"
    finding = replace(finding, title=title, severity=first.severity, facts=facts)
    return replace(finding, plan=_plan(finding, exposures, catalog))


def latest_origin(exposure: Exposure, precedent: Precedent) -> Origin | None:
    """Finds the commit of the latest recent change to a column on the path."""
    places = {(stop.urn, stop.column.casefold()) for stop in exposure.stops}
    for past in reversed(precedent.changes):
        place = (precedent.catalog.node(past.change.urn), (past.change.column or "").casefold())
        is_recent = (precedent.now - past.seen_at).days < precedent.options.suspect_days
        if place in places and is_recent and past.origin and past.origin.commit:
            return past.origin
    return None


def _title(exposures: Sequence[Exposure]) -> str:
    rest = len(exposures) - 1
    return exposures[0].summary + (f", and {rest:,} more" if rest else "")


def _plan(finding: Finding, exposures: Sequence[Exposure], catalog: Catalog) -> tuple[Step, ...]:
    by_table: dict[str, list[Exposure]] = {}
    for exposure in exposures:
        by_table.setdefault(exposure.table.urn, []).append(exposure)
    steps: list[Step] = []
    for table, here in list(by_table.items())[:MAX_LISTED]:
        part = replace(finding, key=finding.key + table, title=_title(here), severity=here[0].severity)
        columns = [exposure.column for exposure in here if exposure.column]
        lines = [_told(exposure) for exposure in here[:MAX_LISTED]]
        steps += plan_writes(catalog, part, table, columns, _INCIDENT_TYPE, lines)
    return tuple(dict.fromkeys(steps))


def _told(exposure: Exposure) -> str:
    standing = exposure.standing
    return (
        f"{exposure.summary}: {exposure.evidence}. Path: {' → '.join(exposure.path)}. "
        f"{standing[0].upper()}{standing[1:]}. Duty: {exposure.duty}"
    )


def assess_closing(finding_id: int, incident: RaiseIncident, host: str, now: datetime) -> Finding:
    """Offers to resolve one table's incident, of the several that an approval filed."""
    title = f"{incident.asset.name}: no restricted attribute reaches a serving model from it any more"
    facts = ClosingFacts(finding_id, host, incident.title)
    step = ResolveIncident(incident.urn, incident.asset)
    return Finding(f"closing:{now.isoformat()}:{incident.urn}", title, Severity.LOW, now, facts, (step,))
