"""Policy packs: which attributes a law restricts, and how far. `exposure` finds them in the graph."""

from dataclasses import dataclass
from enum import StrEnum

from analysis.severity import Severity


class Level(StrEnum):
    """A pack's tiers, worst first."""

    PROHIBITED = "prohibited"
    CONDITIONAL = "conditional"
    EXAMINE = "examine"

    @property
    def rank(self) -> int:
        return list(Level).index(self)

    @property
    def severity(self) -> Severity:
        return (Severity.CRITICAL, Severity.HIGH, Severity.LOW)[self.rank]


@dataclass(frozen=True, slots=True)
class Citation:
    text: str
    checked: bool = False  # Against the text of the law.


@dataclass(frozen=True, slots=True)
class Duty:
    """What someone must do about it, in a sentence or two."""

    text: str
    citation: Citation


@dataclass(frozen=True, slots=True)
class Restriction:
    attribute: str  # In words, such as "marital status".
    level: Level
    citation: Citation
    duties: tuple[Duty, ...]  # At least one, the most pressing first.
    labels: tuple[str, ...]  # The names or URNs of the tags and terms that mark it, `attribute` among them.
    note: str = ""


@dataclass(frozen=True, slots=True)
class Pack:
    id: str
    name: str
    restrictions: tuple[Restriction, ...]
    # Labels that name no one attribute, such as `personal_data`. A column that carries one falls under the
    # restriction that its own name suggests, and otherwise under the one here.
    watched: tuple[Restriction, ...] = ()
    applies_to: str = ""  # Whose decisions the law covers.
