"""Target leakage: `proof` finds it in SQL, `rebuild` in the data, and `audit` joins both for a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum


class SqlVerdict(StrEnum):
    """What the proof says of one SQL text, worst first."""

    LEAK = "leak"
    UNCHECKED = "unchecked"
    SAFE = "safe"
    NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True, slots=True)
class PostOutcome:
    """A table whose rows can arrive after a decision."""

    table: str  # Matched whatever its case or qualification.
    available_column: str = "available_at"


@dataclass(frozen=True, slots=True)
class Definition:
    """The SQL that builds a table which other SQL reads."""

    # Each must hold, as with both branches of an incremental model. None at all means that the table may
    # hold post-outcome rows, and nothing says how.
    variants: tuple[str, ...]
    dialect: str | None = None


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The columns in which a dbt snapshot says when each version of a row held."""

    valid_from: str = "dbt_valid_from"
    valid_to: str = "dbt_valid_to"
    updated_at: str = ""  # The column that `valid_from` copies. Without one, it is the time of the run.
    has_end_of_time: bool = False  # A current row ends on a far date, and not on null.


@dataclass(frozen=True, slots=True)
class TableFacts:
    """What a test, a constraint, a materialisation or a user says of one table. Names are in lower case."""

    table: str
    keys: tuple[tuple[str, ...], ...] = ()  # No two rows agree on all the columns of any of these.
    not_null: tuple[str, ...] = ()
    # A new row replaces those that agree with it on these columns. It is empty if they are not known.
    replaced_by: tuple[str, ...] | None = None
    append_only: bool = False  # No row ever replaces another, whatever the materialisation allows.
    snapshot: Snapshot | None = None
    columns: tuple[str, ...] = ()  # In the order in which an INSERT fills them.
    may_have_key: bool = False  # It is an incremental model whose `unique_key` may be set out of sight.


@dataclass(frozen=True)
class ProofQuestion:
    post_outcome: tuple[PostOutcome, ...]
    decision_columns: tuple[str, ...] = ("prediction_time",)
    definitions: Mapping[str, Definition] = field(default_factory=dict)  # By table name.
    schemas: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The columns, where they are known.
    labels: tuple[str, ...] = ()  # Outputs that are meant to hold the outcome.
    facts: tuple[TableFacts, ...] = ()  # Several may be about one table.


@dataclass(frozen=True, slots=True)
class Fault:
    """One place at which future rows get through, or at which that cannot be decided."""

    verdict: SqlVerdict  # LEAK or UNCHECKED.
    reason: str  # One sentence, with code between backticks.
    table: str = ""  # The post-outcome table, as the question names it.
    within: str = ""  # The definition that holds the place. Empty for the SQL that was asked about.
    line: int | None = None
    guard: str = ""  # A condition to add, in the names used there, and where it goes.
    # The outputs that it can move. None for all, or the rows themselves.
    columns: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Proof:
    verdict: SqlVerdict
    reason: str
    faults: tuple[Fault, ...] = ()  # Worst first.
    reads: tuple[str, ...] = ()  # The post-outcome tables that it reads, directly or not.
    # It hands on future rows unmixed and with their availability, so that a reader can still bound them.
    passes_on: bool = False


class FeatureVerdict(StrEnum):
    CONFIRMED = "confirmed"  # Most of its advantage goes when it is rebuilt.
    NEEDS_REVIEW = "needs_review"  # Its values change, but its advantage does not collapse.
    INSUFFICIENT_METADATA = "insufficient_metadata"  # It could not be evaluated.
    CLEAR_FOR_RELEASE = "clear_for_release"  # No future row changes a value.


@dataclass(frozen=True, slots=True)
class Rebuilt:
    """One feature, as observed and as of each decision. The AUCs are None if it could not be evaluated."""

    name: str
    verdict: FeatureVerdict
    reason: str
    baseline_auc: float | None = None
    observed_auc: float | None = None
    rebuilt_auc: float | None = None
    lost: tuple[float, float, float] | None = None  # The advantage lost, and its interval.
    excluded_records: int = 0
    changed_values: int = 0
    decisions: int = 0


@dataclass(frozen=True, slots=True)
class Rebuild:
    features: tuple[Rebuilt, ...]  # By advantage lost.
    files: tuple[tuple[str, int, str], ...] = ()  # Each input's name, size and SHA-256.
    remarks: tuple[str, ...] = ()
