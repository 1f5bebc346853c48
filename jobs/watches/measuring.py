"""Measures each new change, and proves what moved each metric, within the day's budget."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Protocol

from sqlalchemy import Connection

from analysis.changes.facts import ChangeFacts
from analysis.changes.flaps import is_flapping
from analysis.findings.finding import Case, of_kind
from analysis.graph import Graph
from analysis.incidents.facts import Candidate
from analysis.measuring import OVER_BUDGET, Measurement, NotMeasuredError, Proof, WarehouseError
from analysis.measuring.rating import is_edit
from analysis.measuring.sensitive import Sensitive
from analysis.measuring.tables import Tables
from analysis.measuring.warehouse import MetricQuery, Warehouse
from analysis.metrics.facts import EpisodeFacts
from analysis.restatements.facts import RestatementFacts
from jobs import deadlines
from jobs.failures import trace
from jobs.watch import Batches, Round, StoreRows, Update, Watch
from jobs.watches.measuring_changes import ChangeMeasuring, outdated, with_measurement
from jobs.watches.proving import MetricCase, Proving, with_proof
from ledger import availability, findings
from ledger.features import measuring
from ledger.job_outages import JobPurpose
from ledger.mirror import Mirror

log = logging.getLogger(__name__)

_FAILED = "it broke off, and Headwater’s log has the cause"
_TIMEOUTS_A_CLICK = 20
_KINDS = (ChangeFacts.kind, EpisodeFacts.kind, RestatementFacts.kind)


class MeteredWarehouse(Warehouse, Protocol):
    seconds_spent: float
    stops_at: float


@dataclass
class MeasuringWatch(Watch):
    warehouse: MeteredWarehouse
    metrics: Mapping[str, MetricQuery]
    sensitive: Callable[[Graph], Sensitive]
    daily_seconds: float
    timeout_seconds: float
    max_suspects: int
    mirror: Mirror  # A round can outlast sweeps, so each finding takes the catalog as it then is.
    clock: Callable[[], datetime]
    _entry: int = field(default=0, init=False)  # The chain has been looked through up to here.
    _edit: int = field(default=0, init=False)  # And the edits to SQL up to here.
    _again: dict[int, datetime] = field(default_factory=dict, init=False)  # When each proof is next due.
    _changes: ChangeMeasuring | None = field(default=None, init=False)

    name = "measuring"
    duty = JobPurpose("Measuring in the warehouse", "cards keep their assumed evidence", is_optional=True)
    follows_sweep = False
    reads_cells = True

    @property
    def longest_seconds(self) -> float:
        """How long one finding's queries can take."""
        return max(self.daily_seconds, _TIMEOUTS_A_CLICK * self.timeout_seconds) + 2 * self.timeout_seconds

    def observe(self, current: Round) -> Batches:
        if current.snapshot.damage.lost:
            return
        touched, entry = current.database.query(measuring.touched_after, self._entry, _KINDS)
        edit = current.database.query(measuring.last_edit)
        for finding_id in self._due(current, touched, has_new_edits=edit != self._edit):
            self._again.pop(finding_id, None)
            yield from self._measure(current, finding_id)
            deadlines.renew()
        self._entry, self._edit, self._changes = entry, edit, None

    def _due(self, current: Round, touched: Sequence[Case], has_new_edits: bool) -> list[int]:
        """Lists the findings to measure, worst first, and then the episodes to prove again."""
        cases: list[Case] = list(outdated(current)) if has_new_edits else []
        for case in touched:
            if _is_unmeasured(case) or current.database.query(measuring.is_asked, case.id):
                cases.append(case)
            elif isinstance(case.facts, Candidate) and case.facts.proof and case.facts.proof.again_at:
                self._again[case.id] = case.facts.proof.again_at
        cases.sort(key=lambda case: (case.finding.severity.rank, case.id))
        again = (number for number, at in self._again.items() if at <= current.now)
        return list(dict.fromkeys([*(case.id for case in cases), *again]))

    def _measure(self, earlier: Round, finding_id: int) -> Iterator[list[Update]]:
        current, began = self._now(earlier), self.warehouse.seconds_spent
        with current.database.read() as connection:
            case = findings.by_id(connection, finding_id)
            allowed = self._allowance(connection, finding_id, current.now)
            last_edit = measuring.last_edit(connection)
        if case is None or case.state not in measuring.MEASURABLE:
            return
        self.warehouse.stops_at = began + allowed
        try:
            result = self._result(current, case)
        except NotMeasuredError as error:
            result = _refused(case, str(error))
        except Exception as error:
            if availability.outage_behind(error):
                raise
            # One model's odd SQL must not stop the others, nor be paid for again at each round.
            log.error("Measuring finding %d failed. %s", case.id, trace(error))
            result = _refused(case, _FAILED)
        result = replace(result, last_edit=last_edit) if isinstance(result, Measurement) else result
        seconds = self.warehouse.seconds_spent - began
        yield [StoreRows(partial(measuring.spend, seconds=seconds, now=current.now))] if seconds else []
        yield [
            StoreRows(partial(measuring.answer, finding_id=case.id)),
            *_revision(self._now(current), case, result),
        ]

    def _allowance(self, connection: Connection, finding_id: int, now: datetime) -> float:
        """Returns how long a finding's queries may take. One that begins within the budget may run over."""
        if measuring.is_asked(connection, finding_id):
            return _TIMEOUTS_A_CLICK * self.timeout_seconds
        left = self.daily_seconds - measuring.seconds_spent(connection, now)
        return left + self.timeout_seconds if left > 0 else 0

    def _now(self, earlier: Round) -> Round:
        return replace(earlier, snapshot=self.mirror.snapshot(), now=self.clock())

    def _result(self, current: Round, case: Case) -> Measurement | Proof:
        changed, catalog = of_kind([case], ChangeFacts), current.snapshot.catalog
        if not Tables(catalog, self.warehouse).is_here(case.finding.subject):
            return Measurement() if changed else Proof()  # Its card says nothing of measuring.
        if self.warehouse.seconds_spent >= self.warehouse.stops_at:
            raise WarehouseError(OVER_BUDGET)
        if changed:
            self._changes = self._changes or ChangeMeasuring(
                self.warehouse, list(self.metrics.values()), self.sensitive
            )
            return self._changes.measure(current, changed[0])
        sensitive = self.sensitive(current.snapshot.graph)
        return Proving(current, self.warehouse, self.metrics, sensitive, self.max_suspects).prove(
            _of_metric(case)
        )


def _is_unmeasured(case: Case) -> bool:
    if changed := of_kind([case], ChangeFacts):
        facts = changed[0].facts
        return is_edit(facts.changes) and facts.measured is None and not is_flapping(changed[0])
    moved = _of_metric(case).facts
    is_proved = moved.proof and moved.proof.suspects == moved.suspects_total
    return bool(moved.asset.urn) and not is_proved


def _of_metric(case: Case) -> MetricCase:
    either: list[MetricCase] = [*of_kind([case], EpisodeFacts), *of_kind([case], RestatementFacts)]
    return either[0]


def _refused(case: Case, reason: str) -> Measurement | Proof:
    kind = Measurement if isinstance(case.facts, ChangeFacts) else Proof
    return kind(reason=reason, can_retry=True)


def _revision(current: Round, seen: Case, result: Measurement | Proof) -> list[Update]:
    """Puts the result on the finding as it is by now, if nobody has decided it meanwhile."""
    case = current.database.query(findings.by_id, seen.id)
    if case is None or case.state not in measuring.MEASURABLE:
        return []
    if isinstance(result, Proof):
        return with_proof(current, _of_metric(seen), _of_metric(case), result)
    return with_measurement(current, of_kind([seen], ChangeFacts)[0], of_kind([case], ChangeFacts)[0], result)
