"""An offer to resolve one of the incidents that an earlier approval filed."""

from datetime import datetime

from analysis.findings.facts import ClosingFacts
from analysis.findings.finding import Finding
from analysis.findings.plans import RaiseIncident, ResolveIncident
from analysis.findings.severity import Severity


def assess_closing(finding_id: int, incident: RaiseIncident, host: str, why: str, now: datetime) -> Finding:
    facts, plan = (
        ClosingFacts(finding_id, host, incident.title),
        (ResolveIncident(incident.urn, incident.asset),),
    )
    key = f"closing:{now.isoformat()}:{incident.urn}"
    return Finding(key, f"{incident.asset.name}: {why}", Severity.LOW, now, facts, plan)
