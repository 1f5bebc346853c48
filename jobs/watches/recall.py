"""Follows each recall: keeps its open cards true, notices erased writes, and proposes releases."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from analysis.catalog.catalog import Catalog
from analysis.errors import HeadwaterError
from analysis.findings.facts import RecallFacts, ReleaseFacts, RewriteFacts, SequelFacts
from analysis.findings.finding import Case, Finding, State
from analysis.findings.plans import SetStatus
from analysis.recall import Health, Holds, RecallOptions, signals
from analysis.recall.assess import assess_recall
from analysis.recall.release import assess_release, assess_rewrite, marks
from connectors.datahub.client import DataHub
from connectors.datahub.measures import assertion_runs
from connectors.datahub.writer import erased
from ledger import findings
from ledger import marks as checkpoints
from ledger.codec import decode, encode
from ledger.database import Database
from ledger.features import recall as holds
from ledger.mirror import Mirror

log = logging.getLogger(__name__)

_UNDECIDED = (State.OPEN, State.ENDORSED)
_FAILURES, _FAILED_ROUNDS = "failed checks on recalls", 2


@dataclass(frozen=True)
class RecallWatch:
    database: Database
    mirror: Mirror
    datahub: DataHub
    options: RecallOptions
    clock: Callable[[], datetime]

    def run(self) -> None:
        with self.database.read() as connection:
            held, is_writing = holds.load(connection), holds.is_writing(connection)
            active = [
                case
                for case in findings.of_kind(connection, "recall", State.APPROVED)
                if held.of_recall(case.id)
            ]
        failure = ""
        for recall in () if is_writing else active:
            try:
                self._follow(recall, held)
            except HeadwaterError as error:
                log.warning("Could not check on %s. %s", recall.finding.title, error)
                failure = str(error)
        if not is_writing:
            self._note(failure)
        self.refresh()

    def raise_if_failing(self) -> None:
        """`run` is a step of the sweep, perhaps in another process, so its failures are passed on here."""
        with self.database.read() as connection:
            rounds, failure = _failures(connection)
        if rounds >= _FAILED_ROUNDS:
            raise HeadwaterError(failure)

    def _note(self, failure: str) -> None:
        with self.database.read() as connection:
            rounds, _ = _failures(connection)
        if failure or rounds:
            with self.database.write() as connection:
                checkpoints.put(connection, _FAILURES, encode((rounds + 1 if failure else 0, failure)))

    def refresh(self) -> None:
        """From the mirror alone. A click is refused until its card is drawn from the present holds."""
        with self.database.read() as connection:
            cases = [
                case
                for kind in ("recall", "release", "rewrite")
                for case in findings.of_kind(connection, kind, *_UNDECIDED)
            ]
            if not cases:
                return
            held = holds.load(connection)
            approved = {case.id: case for case in findings.of_kind(connection, "recall", State.APPROVED)}
        catalog = self.mirror.snapshot().catalog
        for case in cases:
            facts, at = case.finding.facts, case.finding.found_at
            finding = None
            if isinstance(facts, RecallFacts):
                finding = assess_recall(
                    facts.reckoning.source.urn, facts.window, facts.proposer, catalog, held, self.options, at
                )
            elif isinstance(facts, ReleaseFacts):
                finding = assess_release(
                    approved[facts.recall_id], facts.health, facts.asked_by, catalog, held, self.options, at
                )
            elif isinstance(facts, RewriteFacts):
                finding = assess_rewrite(approved[facts.recall_id], case.finding.plan, held, at)
            with self.database.write() as connection:
                self._revise(connection, case, finding)

    def _follow(self, recall: Case, held: Holds) -> None:
        catalog, now = self.mirror.snapshot().catalog, self.clock()
        lost = erased(self.datahub, marks(recall, held))
        with self.database.write() as connection:
            if holds.is_writing(connection):
                return
            holds.disown(connection, [step.asset.urn for step in lost if isinstance(step, SetStatus)])
            held = holds.load(connection)
        rewrite = assess_rewrite(recall, lost, held, now)
        release = assess_release(recall, self._health(recall, catalog), "", catalog, held, self.options, now)
        with self.database.write() as connection:
            for kind, finding in (("rewrite", rewrite), ("release", release)):
                self._offer(connection, recall, kind, finding)

    def _health(self, recall: Case, catalog: Catalog) -> Health | None:
        if not isinstance(facts := recall.finding.facts, RecallFacts):
            return None
        source = facts.reckoning.source.urn
        with self.database.read() as connection:
            windows = signals.of_cases(findings.of_asset(connection, catalog.twins(source)))
        windows += signals.of_assertions(assertion_runs(self.datahub, catalog.assertions(source)))
        return signals.health(facts.window.period, windows, self.clock())

    def _offer(self, connection: Connection, recall: Case, kind: str, finding: Finding | None) -> None:
        """One open card of each kind for a recall. What was dismissed waits until there is more."""
        cases = findings.of_kind(connection, kind, *_UNDECIDED, State.DISMISSED)
        own = [
            (case, f)
            for case in cases
            if isinstance(f := case.finding.facts, SequelFacts) and f.recall_id == recall.id
        ]
        if waiting := next(((case, facts) for case, facts in own if case.state in _UNDECIDED), None):
            case, facts = waiting
            if not (isinstance(facts, ReleaseFacts) and facts.asked_by):
                self._revise(
                    connection,
                    case,
                    finding and replace(finding, key=case.finding.key, found_at=case.finding.found_at),
                )
        elif finding and not any(_covers(case.finding, finding) for case, _ in own):
            findings.add(connection, finding, State.OPEN)

    def _revise(self, connection: Connection, case: Case, finding: Finding | None) -> None:
        if finding is None or (
            isinstance(facts := finding.facts, RecallFacts) and not (finding.plan or facts.wider_plan)
        ):
            findings.withdraw(connection, case, "it no longer holds", self.clock())
        elif finding != case.finding:
            note = "the catalog or another recall has changed what it covers"
            findings.bring_up_to_date(
                connection, case, finding, note, self.clock(), _terms(finding) != _terms(case.finding)
            )


def _failures(connection: Connection) -> tuple[int, str]:
    """How many rounds in a row have failed, and why the last one did."""
    rounds, failure = decode(tuple[int, str], checkpoints.read(connection, _FAILURES) or '[0, ""]')
    return rounds, failure


def _terms(finding: Finding) -> object:
    """What an approval agrees to, besides the plan."""
    facts = finding.facts
    if isinstance(facts, RecallFacts):
        return facts.wider_plan, bool(facts.escalation), bool(facts.wider_escalation)
    return (facts.units, facts.escalation) if isinstance(facts, ReleaseFacts) else ()


def _covers(dismissed: Finding, fresh: Finding) -> bool:
    if isinstance(was := dismissed.facts, ReleaseFacts) and isinstance(now := fresh.facts, ReleaseFacts):
        return set(now.units) <= set(was.units)
    return set(fresh.plan) <= set(dismissed.plan)
