"""What the health checks say of each table: whether it is late, and whether it can be vouched for."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from analysis.findings.finding import Case
from analysis.graph.reach import reach
from analysis.graph.unlinked import is_static
from analysis.health import CheckKind, CheckState, Fault, words
from analysis.health.checks import Checker, TableChecks
from analysis.status import Reason, Trust, gap, veiled
from analysis.status.lineage import Upstream
from analysis.wording import count, listed

_IN_ORDER = {
    CheckKind.FRESHNESS: "{} loaded on time",
    CheckKind.VOLUME: "{} had the usual number of rows",
    CheckKind.TESTS: "{} had no test start to fail",
}
_UNRECORDED = {CheckKind.FRESHNESS: "Loads", CheckKind.VOLUME: "Row counts", CheckKind.TESTS: "Test results"}


@dataclass(frozen=True)
class TableHealth:
    checker: Checker
    cases: Mapping[str, Case] = field(default_factory=dict)  # By the key of their fault.
    hidden: frozenset[str] = frozenset()  # The keys of the faults that the reader may not see.

    def is_view(self, urn: str) -> bool:
        return self.checker.catalog.property(urn, "materialization") in ("view", "ephemeral")

    def is_static(self, urn: str) -> bool:
        """Whether no load is ever due. A seed that has shown a rhythm is held to it."""
        outlook = self.checker.outlooks.get(urn)
        return not (outlook and outlook.expected) and is_static(self.checker.catalog, urn)

    def static_note(self, tables: Sequence[str]) -> list[str]:
        names = sorted(self.checker.catalog.name(urn) for urn in tables if self.is_static(urn))
        return [f"Loads of seeds and other static tables: {listed(names)}"] if names else []

    def lateness(self, tables: Sequence[str]) -> Iterator[Reason]:
        """Says of each table that it is late, that it is on time, or why that cannot be told."""
        faults = self._lasting()
        for checks in self.checker.of(tables):
            table, outlook = checks.table, self.checker.outlooks.get(checks.table.urn)
            if late := [one for one in faults.get(table.urn, ()) if one.kind is CheckKind.FRESHNESS]:
                yield self._of_fault(late[0])
            elif _state(checks, CheckKind.FRESHNESS) is CheckState.OK and outlook and outlook.expected:
                said = f"{table.name} is not late: it last loaded at {words.when(outlook.expected.last)}"
                yield Reason(Trust.YES, said, table)
            elif self.is_static(table.urn):
                yield Reason(Trust.YES, f"{table.name} is not late: it is static, so no load is due", table)
            else:
                yield self._unseen(checks, CheckKind.FRESHNESS)

    def against(self, upstream: Upstream) -> Iterator[Reason]:
        """Yields each fault that reaches the ends, and each table whose health is not known."""
        faults = self._lasting()
        for checks in self.checker.of(upstream.tables):
            urn = checks.table.urn
            if urn not in faults:
                kinds = (kind for kind in self.checker.kinds if self._is_blind(checks, kind))
                if blind := min(kinds, key=list(CheckKind).index, default=None):
                    yield self._unseen(checks, blind)
            elif (reaches := upstream.is_reached_by(reach(upstream.graph, urn))) is not False:
                for reason in map(self._of_fault, faults[urn]):
                    is_firm = reaches and not reason.is_dismissed
                    yield reason if is_firm else replace(reason, trust=Trust.UNKNOWN)

    def coverage(self, tables: Sequence[str]) -> tuple[list[str], list[str]]:
        """Counts, in sentences, the checks that passed and those for which nothing is recorded."""
        passed, lacking = Counter[CheckKind](), Counter[CheckKind]()
        for checks in self.checker.of(urn for urn in tables if urn in self.checker.outlooks):
            for check in checks.checks:
                if check.kind is CheckKind.TESTS or not self.is_view(checks.table.urn):
                    passed[check.kind] += check.state is CheckState.OK
                    lacking[check.kind] += not self._has_signal(checks.table.urn, check.kind)
        del lacking[CheckKind.FRESHNESS]  # Each of those tables is a reason of its own.
        checked = [_IN_ORDER[kind].format(count(passed[kind], "table")) for kind in CheckKind if passed[kind]]
        unchecked = [
            f"{_UNRECORDED[kind]} of {count(lacking[kind], 'table')}, for which none are recorded"
            if kind in self.checker.kinds
            else f"{_UNRECORDED[kind]}, since health.checks leaves them out"
            for kind in CheckKind
            if tables and (lacking[kind] or kind not in self.checker.kinds)
        ]
        return checked, [*self.static_note(tables), *unchecked]

    def _lasting(self) -> dict[str, list[Fault]]:
        faults: dict[str, list[Fault]] = {}
        for fault in self.checker.judgement.faults.values():
            if fault.ended is None and fault.kind in self.checker.kinds:
                faults.setdefault(fault.urn, []).append(fault)
        return faults

    def _of_fault(self, fault: Fault) -> Reason:
        """Words a fault, with its own card or else that of the fault that it follows from."""
        table, cause = self.checker.catalog.ref(fault.urn), self.checker.judgement.causes.get(fault.key)
        case = self.cases.get(fault.key) or (self.cases.get(cause.key) if cause else None)
        if fault.key in self.hidden:
            return veiled(table)
        said = words.title(fault, table.name)
        if fault.kind is CheckKind.FRESHNESS:
            said += f": it last loaded at {words.when(fault.last_good)}"
        return Reason.of(Trust.NO, said, table, case)

    def _has_signal(self, urn: str, kind: CheckKind) -> bool:
        if not (outlook := self.checker.outlooks.get(urn)):
            return False
        signals = {CheckKind.FRESHNESS: outlook.loads or outlook.volume, CheckKind.VOLUME: outlook.volume}
        return bool(signals.get(kind, outlook.tests))

    def _is_blind(self, checks: TableChecks, kind: CheckKind) -> bool:
        """A table must pass the settings' first check, and any other for which it has a signal."""
        urn = checks.table.urn
        has_loads = not (self.is_view(urn) or self.is_static(urn))
        if _state(checks, kind) is CheckState.OK or not (has_loads or kind is CheckKind.TESTS):
            return False
        is_needed = has_loads and kind is min(self.checker.kinds, key=list(CheckKind).index)
        return urn not in self.checker.outlooks or self._has_signal(urn, kind) or is_needed

    def _unseen(self, checks: TableChecks, kind: CheckKind) -> Reason:
        table = checks.table
        if table.urn not in self.checker.outlooks:
            return gap(f"{table.name} is not watched for late loads, row counts or tests", table)
        if not self._has_signal(table.urn, kind):
            return gap(f"{table.name} has no {_UNRECORDED[kind].lower()} on record", table)
        [check] = (check for check in checks.checks if check.kind is kind)
        state = "is warming up" if check.state is CheckState.WARMING_UP else "cannot tell"
        return gap(f"The {kind} check of {table.name} {state}. {check.summary.removesuffix('.')}", table)


def _state(checks: TableChecks, kind: CheckKind) -> CheckState | None:
    return next((check.state for check in checks.checks if check.kind is kind), None)
