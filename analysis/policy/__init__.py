"""Policy packs: which attributes a law restricts, and how far. `exposure` finds them in the graph."""

from dataclasses import dataclass

from analysis.catalog.assets import PathStep, Ref
from analysis.findings import RankedEnum, Severity

_ROWS_DUTY = "Record why these rows are chosen, and check that the model is not used on the people left out."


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
    DECIDES = "decides"  # It decides the value of a known input, through a filter, a join or a grouping.
    IN_TABLE = "in_table"  # Either of those to the model's table, of which it may read any column.
    BLIND = "blind"  # A hop has no column lineage.
    JOINED = "joined"  # It decides which rows are matched, and so perhaps an input's value.
    MAY_DECIDE = "may_decide"  # It decides which rows are aggregated, or SQL on the way could not be read.
    SELECTS_ROWS = "selects_rows"  # It decides which rows the model's table has.
    UNREAD = "unread"  # It is in the model's table, and not among its known inputs.

    @property
    def is_proven(self) -> bool:
        return self in (ExposureRoute.READ, ExposureRoute.DECIDES)

    @property
    def is_doubt(self) -> bool:
        return self in (ExposureRoute.JOINED, ExposureRoute.MAY_DECIDE)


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
    how: str = ""  # Where it stops being handed on as a value, as in "a join in features".
    others: tuple[tuple[str, Level], ...] = ()  # What other packs make of it.

    @property
    def attribute(self) -> str:
        return self.restriction.attribute

    @property
    def level(self) -> Level:
        """Return the pack's tier for deciding on the attribute. Picking rows by it is only examined."""
        return Level.EXAMINE if self.selects_rows else self.restriction.level

    @property
    def severity(self) -> Severity:
        """Return the tier's severity, but at most medium for `may_decide`, which harmless SQL often has."""
        is_lowered = self.route is ExposureRoute.MAY_DECIDE and self.level is not Level.EXAMINE
        return Severity.MEDIUM if is_lowered else self.level.severity

    @property
    def selects_rows(self) -> bool:
        return self.route is ExposureRoute.SELECTS_ROWS

    @property
    def topic(self) -> str:
        """Return a key that stays the same across the model's versions and the column's renames."""
        urn, column = self.stops[0]
        subject = f"{urn}|{column.casefold()}" if self.is_generic else self.attribute
        return f"{self.family}|{subject}" + "|rows" * self.selects_rows

    @property
    def key(self) -> str:
        subject = "" if self.is_generic else self.attribute
        column = self.column.casefold() or ("via " + self.marked.casefold()) * self.is_generic
        return "|".join((self.family, subject, self.table.urn, column)) + "|rows" * self.selects_rows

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
            case ExposureRoute.DECIDES:
                return f"{what} reaches {model} by deciding `{self.column}`"
            case ExposureRoute.JOINED | ExposureRoute.MAY_DECIDE if self.column:
                return f"{what} possibly reaches {model} by deciding `{self.column}`"
            case ExposureRoute.SELECTS_ROWS:
                return f"{what} picks the rows that {model} learns from"
            case ExposureRoute.IN_TABLE:
                return f"{what} possibly reaches {model}, as `{self.column}`"
            case ExposureRoute.UNREAD:
                return f"{what} is in {self.table.name} as `{self.column}`, which {model} does not read"
        return f"{what} possibly reaches {model}, from `{self.marked}`"

    @property
    def standing(self) -> str:
        standing = f"{self.restriction.level} under {self.pack}, {self.restriction.citation}"
        return f"{self.level}. As an input it would be {standing}" if self.selects_rows else standing

    @property
    def duty(self) -> str:
        return _ROWS_DUTY if self.selects_rows else self.restriction.duties[0].text

    @property
    def evidence(self) -> str:
        table, model = self.table.name, self.model.name
        target = f"`{self.column}`" if self.column else f"a column of {table}"
        decided = f"it decides {target} through {self.how}" if self.how else ""
        way = {
            ExposureRoute.READ: f"{model} is known to read `{self.column}`",
            ExposureRoute.DECIDES: f"{decided}. {model} is known to read that column",
            ExposureRoute.IN_TABLE: f"{decided}. " * bool(decided)
            + f"{model} learns from {table}, but may not read every column",
            ExposureRoute.BLIND: f"a hop on the way to {table} has no column lineage",
            ExposureRoute.JOINED: f"it may decide {target} through {self.how}",
            ExposureRoute.MAY_DECIDE: f"it may decide {target} through {self.how}",
            ExposureRoute.SELECTS_ROWS: f"it picks the training rows through {self.how}. "
            f"That is no proof that {model} uses it",
            ExposureRoute.UNREAD: f"it is not among the known inputs of {model}",
        }[self.route]
        return f"`{self.marked}` is marked by {self.marked_by}, and {way}"
