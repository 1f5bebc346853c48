"""Follows incidents: those that people resolve in DataHub, open reports, and what an undo must correct."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from analysis.findings import State
from analysis.findings.finding import Case, Finding
from analysis.incidents.assess import SomeCandidate, reassess_report
from analysis.incidents.corrections import corrections, standing_patterns
from analysis.incidents.facts import ReportFacts
from connectors.datahub.client import DataHub
from connectors.datahub.edits import is_resolved
from jobs.watch import Batches, Revise, Round, StoreRows, Update, Watch, revised
from jobs.watches import reviewing
from ledger import history
from ledger.features import clone, health, incidents
from ledger.job_outages import JobPurpose


def revised_candidate(case: Case[SomeCandidate], finding: Finding[SomeCandidate]) -> list[Update]:
    """Revises a candidate incident, and outdates a form that shows other figures for a risk pattern."""
    was, now = case.facts, finding.facts
    both = (suspect.change_id for suspect in was.suspects if now.cause(suspect.change_id))
    outdates = any(was.writes_on_cause(cause, "") != now.writes_on_cause(cause, "") for cause in both)
    return revised(case, finding, "what it reaches or would write has changed", outdates)


@dataclass
class IncidentWatch(Watch):
    datahub: Callable[[], DataHub]

    name = "incidents"
    duty = JobPurpose(
        "Following incidents", "one that is resolved in DataHub stays open here", reads_datahub=True
    )

    def observe(self, current: Round) -> Batches:
        filed = current.database.query(incidents.filed)
        # One that DataHub does not return may be lost in an outage, so it stays as it was.
        for urn, aspects in self.datahub().get_many("incident", list(filed), ["incidentInfo", "status"]):
            finding_id, was_closed = filed[urn]
            is_deleted = bool((aspects.get("status") or {}).get("removed"))
            if (info := aspects.get("incidentInfo")) and was_closed != (is_deleted or is_resolved(info)):
                keep = partial(incidents.observe, finding_id=finding_id, urn=urn, now=current.now)
                yield [StoreRows(partial(keep, is_closed=not was_closed))]

    def review(self, current: Round) -> Batches:
        """Looks again only if something has entered the chain, or what a report shows may have changed."""
        with current.database.read() as connection:
            faults = health.faults(connection, current.now - health.FAULTS_KEPT)
            shown = (current.snapshot.error, faults, clone.followed_projects(connection))
        current, owed = reviewing.begin(current, self.name, *shown)
        again = set[str]()
        if owed.assets is None or owed.assets:
            for batch in chain(self._reports(current), self._corrections(current)):
                again.update(update.case.finding.subject for update in batch if isinstance(update, Revise))
                yield batch
        yield reviewing.finish(owed, again)

    def _reports(self, current: Round) -> Batches:
        for report in current.cases(ReportFacts, State.OPEN):
            yield revised_candidate(report, reassess_report(report.finding, current.context))

    def _corrections(self, current: Round) -> Batches:
        causes: dict[int, set[int]] = defaultdict(set)
        with current.database.read() as connection:
            for incident in history.confirmed(connection):
                if incident.finding_id and incident.cause_id:
                    causes[incident.finding_id].add(incident.cause_id)
            by_id = {case.id: case for case in incidents.with_causes(connection)}
            confirmed = [by_id[number] for number in causes]
            writers = incidents.with_risk_patterns(connection) if confirmed else []
        if not writers:
            return
        patterns = standing_patterns(writers, current.context.precedent.changes)
        times_named = Counter(cause for named in causes.values() for cause in named)
        for case in confirmed:
            # A cause that another confirmation names too is still one after this is undone.
            only_here = [cause for cause in causes[case.id] if times_named[cause] == 1]
            steps = corrections(case, only_here, patterns, current.context.precedent)
            if steps != case.corrections and case.standing:
                note = "its undo would now correct other risk patterns"
                finding = replace(case.finding, corrections=steps, corrections_of=case.standing[0].id)
                yield [Revise(case, finding, note, outdates=True)]
