"""What the mirror remembers of the earlier runs of SQL. All times are epoch milliseconds."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Motion:
    """How one literal of a statement has moved."""

    place: str  # The `Literal.place` of it.
    is_parameter: bool = False  # Whether its last move was put down to the run, and not to an edit.
    moves: int = 0  # In a row, with no long hold between them.
    run: int = 0  # How many runs there had been before its last move.
    at: int = 0
    previous: int = 0  # A checksum of the value that it last left.
    longest_runs: int = 0  # The longest that it has held while it behaved like a parameter.
    longest_time: int = 0
    is_regular: bool = True  # Every move so far has looked like that of a clock or a watermark.
    was_steady: bool = False  # It has been seen to hold for long, so that its next move was news.
    reported: tuple[int, ...] = ()  # Checksums of the last few values that were told as edits.


@dataclass(frozen=True, slots=True)
class RunHistory:
    """The runs of a statement, through its edits. It has one motion at most for each literal."""

    since: int = 0
    runs: int = 1
    longest_gap: int = 0  # Between two runs.
    motions: tuple[Motion, ...] = ()


@dataclass(frozen=True, slots=True)
class Loader:
    """A logged query that writes to a table, or did."""

    query: str
    since: int  # Its first run since it last took another's place.
    is_listed: bool = True  # Whether the table's latest lineage names it.
    is_expected: bool = False  # Its last coming or going was no edit.
    is_newcomer: bool = False  # It came while the table was watched, and took no other's place.
    stint: int = -1  # How long it lasted before another last took its place. Negative if none has.
    left_at: int = 0  # Its last run before that.
