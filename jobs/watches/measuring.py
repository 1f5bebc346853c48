"""Measures each new change, and proves what moved each metric, within the day's budget."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Protocol

from sqlalchemy import Connection

from analysis.changes.assess import reassess_changes
from analysis.changes.facts import ChangeFacts
from analysis.changes.flaps import is_flapping
from analysis.findings import UNDECIDED, State
from analysis.findings.finding import Case, of_kind
from analysis.graph import Graph
from analysis.measuring import OVER_BUDGET, Measurement, NotMeasuredError, Proof, Readers, WarehouseError
from analysis.measuring.effects import DeployEffects
from analysis.measuring.rating import is_edit
from analysis.measuring.sensitive import Sensitive
from analysis.measuring.tables import Tables
from analysis.measuring.warehouse import MetricQuery, Warehouse
from analysis.metrics.facts import EpisodeFacts
from analysis.restatements.facts import RestatementFacts
from jobs import deadlines
from jobs.failures import trace
from jobs.watch import Batches, Revise, Round, StoreRows, Update, Watch
from jobs.watches.proving import MetricCase, Proving, with_proof
from ledger import availability, findings
from ledger.features import changes as stored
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
    _deploy: tuple[object, DeployEffects] | None = field(default=None, init=False)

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
        cases, latest = current.database.query(measuring.touched_after, self._entry, _KINDS)
        for case in sorted(cases, key=lambda each: (each.finding.severity.rank, each.id)):
            if _is_unmeasured(case) or current.database.query(measuring.is_asked, case.id):
                yield from self._measure(current, case.id)
                deadlines.renew()
        self._entry, self._deploy = latest, None

    def _measure(self, earlier: Round, finding_id: int) -> Iterator[list[Update]]:
        current, began = self._now(earlier), self.warehouse.seconds_spent
        with current.database.read() as connection:
            case = findings.by_id(connection, finding_id)
            allowed = self._allowance(connection, finding_id, current.now)
        if case is None or case.state not in (*UNDECIDED, State.QUIET):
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
            return self._of_change(current, changed[0])
        sensitive = self.sensitive(current.snapshot.graph)
        return Proving(current, self.warehouse, self.metrics, sensitive, self.max_suspects).prove(
            _of_metric(case)
        )

    def _of_change(self, current: Round, case: Case[ChangeFacts]) -> Measurement:
        facts, graph = case.facts, current.snapshot.graph
        rows = [past for past in current.context.precedent.changes if past.finding_id == case.id]
        deploys = {past.deploy for past in rows}
        with current.database.read() as connection:
            since = measuring.edits_since(connection, deploys)
            baselines = stored.baselines(connection, facts.changes)
        node = graph.catalog.node(case.finding.subject)
        if any(edit.deploy not in deploys and graph.catalog.node(edit.urn) == node for edit in since):
            return Measurement(reason=f"{facts.asset.name} has been edited again since")
        edits = [edit for edit in since if edit.deploy in deploys]
        own = next((edit.before for edit in edits if graph.catalog.node(edit.urn) == node), ())
        # A change that goes on from an unaccepted one is told against the SQL from before that.
        accepted = next((sql for sql in baselines.values() if own and sql != own), own)
        key = current.snapshot.generation, deploys
        if self._deploy is None or self._deploy[0] != key:
            parts = (edits, list(self.metrics.values()), self.sensitive(graph), current.now)
            self._deploy = key, DeployEffects(graph.catalog, self.warehouse, *parts)
        return self._deploy[1].measure(node, Readers.of(facts.metrics, facts.impact), accepted)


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
    if case is None or case.state not in (*UNDECIDED, State.QUIET):
        return []
    if isinstance(result, Proof):
        return with_proof(current, _of_metric(seen), _of_metric(case), result)
    [was], [now] = of_kind([seen], ChangeFacts), of_kind([case], ChangeFacts)
    facts = replace(now.facts, measured=replace(result, subject=was.facts.fingerprint))
    rows = [past for past in current.context.precedent.changes if past.finding_id == case.id]
    finding = reassess_changes(replace(now.finding, facts=facts), facts.changes, rows, current.context)
    note = "it was measured in the warehouse"
    return [Revise(case, finding, note, stays_quiet=result.table is None)] if finding else []
