"""A gate's verdict, and the reasons for it. `review` decides whether an edit may be merged."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum


class GateVerdict(IntEnum):
    """A gate's verdict. The value is the exit code, and the highest wins."""

    CLEAR = 0
    COULD_NOT_TELL = 2
    BLOCKED = 3

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


class Rule(StrEnum):
    BREAKS_SERVING_MODEL = "breaks_serving_model"
    MAY_BREAK_SERVING_MODEL = "may_break_serving_model"
    BREAKS_READER = "breaks_reader"
    MAY_BREAK_READER = "may_break_reader"
    UNREADABLE_SQL = "unreadable_sql"
    NOT_IN_CATALOG = "not_in_catalog"
    NO_CATALOG = "no_catalog"
    PROHIBITED_ATTRIBUTE = "prohibited_attribute"
    RESTRICTED_ATTRIBUTE = "restricted_attribute"
    ATTRIBUTE_SELECTS_ROWS = "attribute_selects_rows"
    LEAKS = "target_leakage"
    MAY_LEAK = "possible_target_leakage"
    METRIC_MOVES = "metric_moves"
    METRIC_NOT_MEASURED = "metric_not_measured"


@dataclass(frozen=True, slots=True)
class Reason:
    verdict: GateVerdict
    rule: Rule
    urn: str | None
    summary: str
