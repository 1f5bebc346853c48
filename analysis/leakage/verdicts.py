"""What an audit says of a model, and on which checks that stands."""

from dataclasses import dataclass, replace
from enum import StrEnum

from analysis.catalog.assets import Ref
from analysis.findings.plans import fingerprint
from analysis.gate import GateVerdict
from analysis.leakage import Rebuilt


class LeakageVerdict(StrEnum):
    """The verdict of a leakage check, worst first."""

    CONFIRMED = "confirmed"
    HIGH_CONFIDENCE = "high_confidence"
    NEEDS_REVIEW = "needs_review"
    INSUFFICIENT_METADATA = "insufficient_metadata"
    CLEAR_FOR_RELEASE = "clear_for_release"

    @property
    def rank(self) -> int:
        return list(LeakageVerdict).index(self)

    @property
    def is_suspect(self) -> bool:
        return self.rank <= LeakageVerdict.NEEDS_REVIEW.rank

    @property
    def gate(self) -> GateVerdict:
        if self in (LeakageVerdict.CONFIRMED, LeakageVerdict.HIGH_CONFIDENCE):
            return GateVerdict.BLOCKED
        return GateVerdict.CLEAR if self is LeakageVerdict.CLEAR_FOR_RELEASE else GateVerdict.COULD_NOT_TELL


class CheckMethod(StrEnum):
    """What settled a check, the most telling first."""

    SQL_PROOF = "sql_proof"
    REBUILD = "rebuild"
    LINEAGE = "lineage"
    EARLIER_AUDIT = "earlier_audit"
    CATALOG_UNREACHABLE = "catalog_unreachable"
    METADATA = "metadata"
    NO_PATH = "no_path"


@dataclass(frozen=True, slots=True)
class Place:
    """The place in the SQL at which a leak was found."""

    table: str
    file: str = ""
    line: int | None = None  # In the SQL that was proved, which for dbt is the compiled form.
    excerpt: str = ""
    guard: str = ""


@dataclass(frozen=True, slots=True)
class LeakageCheck:
    standing: LeakageVerdict
    route: CheckMethod
    reason: str
    table: Ref | None = None  # The table that the model learns from.
    features: tuple[str, ...] = ()  # Empty where it is about the table's rows, or any of its columns.
    source: str = ""  # The post-outcome table.
    path: tuple[str, ...] = ()
    place: Place | None = None
    rebuilt: tuple[Rebuilt, ...] = ()

    @property
    def identity(self) -> tuple[object, ...]:
        """Return a key that stays the same when lines move or a model is retrained."""
        return self.standing, self.route, self.table and self.table.urn, self.source, self.features


@dataclass(frozen=True, slots=True)
class Audit:
    model: Ref
    checks: tuple[LeakageCheck, ...]  # At least one, worst first.
    serving: bool | None = None
    basis: str = ""  # A hash of the SQL that it read.
    remarks: tuple[str, ...] = ()
    files: tuple[tuple[str, int, str], ...] = ()  # Those of the rebuild.

    @property
    def standing(self) -> LeakageVerdict:
        return self.checks[0].standing

    @property
    def route(self) -> CheckMethod:
        return self.checks[0].route

    @property
    def signature(self) -> str:
        return fingerprint([check.identity for check in self.checks])


def worst_first(checks: list[LeakageCheck]) -> tuple[LeakageCheck, ...]:
    methods = list(CheckMethod)
    return tuple(sorted(dict.fromkeys(checks), key=lambda c: (c.standing.rank, methods.index(c.route))))


def missing(reason: str, table: Ref | None = None) -> LeakageCheck:
    return LeakageCheck(LeakageVerdict.INSUFFICIENT_METADATA, CheckMethod.METADATA, reason, table)


def unreachable(cause: str) -> LeakageCheck:
    reason = f"The catalog could not be reached. {cause}"
    return LeakageCheck(LeakageVerdict.INSUFFICIENT_METADATA, CheckMethod.CATALOG_UNREACHABLE, reason)


def with_sweep_error(audit: Audit, sweep_error: str | None) -> Audit:
    """Add a check for a failed sweep, since a stale mirror can show a leak but cannot clear a model."""
    if not sweep_error:
        return audit
    return replace(audit, checks=worst_first([*audit.checks, unreachable(sweep_error)]))
