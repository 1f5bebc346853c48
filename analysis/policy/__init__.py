"""Policy packs: which attributes a law restricts, and how far. `exposure` finds them in the graph."""

from dataclasses import dataclass

from analysis.catalog.assets import PathStep, Ref
from analysis.findings import RankedEnum, Severity


class Level(RankedEnum):
    """A pack's tiers, worst first."""

    PROHIBITED = "prohibited"
    CONDITIONAL = "conditional"
    EXAMINE = "examine"

    @property
    def severity(self) -> Severity:
        return (Severity.CRITICAL, Severity.HIGH, Severity.LOW)[self.rank]


@dataclass(frozen=True, slots=True)
class Citation:
    text: str
    checked: bool = False  # Against the text of the law.

    def __str__(self) -> str:
        return self.text if self.checked else f"{self.text} (citation not checked)"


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


class ExposureRoute(RankedEnum):
    """How an attribute gets to a model, surest first."""

    READ = "read"  # Column edges all the way to a known input.
    IN_TABLE = "in_table"  # The same to the model's table, of which it may read any column.
    BLIND = "blind"  # A hop has no column lineage.
    JOINED = "joined"  # Only as a join key.
    UNREAD = "unread"  # It is in the model's table, and not among its known inputs.


@dataclass(frozen=True, slots=True)
class Exposure:
    """A restricted attribute at one column of a model's feature table."""

    model: Ref
    family: str  # The model's group, or else the model.
    pack: str
    restriction: Restriction
    is_generic: bool
    route: ExposureRoute
    table: Ref
    column: str  # Empty where it may be in any of them.
    marked: str  # The nearest column on the way that is marked, and what marks it.
    marked_by: str
    stops: tuple[PathStep, ...]
    path: tuple[str, ...]
    how: str = ""
    others: tuple[tuple[str, Level], ...] = ()  # What other packs make of it.

    @property
    def attribute(self) -> str:
        return self.restriction.attribute

    @property
    def level(self) -> Level:
        return self.restriction.level

    @property
    def topic(self) -> str:
        """Return a key that stays the same across the model's versions and the column's renames."""
        urn, column = self.stops[0]
        subject = f"{urn}|{column.casefold()}" if self.is_generic else self.attribute
        return f"{self.family}|{subject}"

    @property
    def key(self) -> str:
        subject = "" if self.is_generic else self.attribute
        column = self.column.casefold() or ("via " + self.marked.casefold()) * self.is_generic
        return "|".join((self.family, subject, self.table.urn, column))

    @property
    def names(self) -> list[str]:
        """Return what the column is called along the way."""
        return list({stop.column.casefold(): stop.column for stop in self.stops if stop.column}.values())

    @property
    def summary(self) -> str:
        what, model = self.attribute[:1].upper() + self.attribute[1:], self.model.name
        match self.route:
            case ExposureRoute.READ:
                return f"{what} reaches {model} as `{self.column}`"
            case ExposureRoute.IN_TABLE:
                return f"{what} possibly reaches {model}, as `{self.column}`"
            case ExposureRoute.UNREAD:
                return f"{what} is in {self.table.name} as `{self.column}`, which {model} does not read"
        return f"{what} possibly reaches {model}, from `{self.marked}`"

    @property
    def standing(self) -> str:
        return f"{self.level} under {self.pack}, {self.restriction.citation}"

    @property
    def evidence(self) -> str:
        table, model = self.table.name, self.model.name
        way = {
            ExposureRoute.READ: f"{model} is known to read `{self.column}`",
            ExposureRoute.IN_TABLE: f"{model} learns from {table}, but may not read every column",
            ExposureRoute.BLIND: f"a hop on the way to {table} has no column lineage",
            ExposureRoute.JOINED: f"it gets to {table} only as {self.how}",
            ExposureRoute.UNREAD: f"it is not among the known inputs of {model}",
        }[self.route]
        return f"`{self.marked}` is marked by {self.marked_by}, and {way}"
