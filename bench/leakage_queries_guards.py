"""The choices behind one generated query, and the time conditions in it, right and subtly wrong."""

from dataclasses import dataclass, field
from random import Random

SLIP = 0.17  # How often a choice that can be wrong is.

# {a} is the availability, {t} the decision time and {e} the event time.
_BOUNDS = {
    "plain": "{a} <= {t}",
    "strict": "{a} < {t}",
    "mirrored": "{t} >= {a}",
    "not later": "NOT ({a} > {t})",
    "not earlier": "NOT ({t} <= {a})",
    "between": "{a} BETWEEN {t} - INTERVAL 30 DAY AND {t}",
    "decision between": "{t} BETWEEN {a} AND {a} + INTERVAL 30 DAY",
    "embargo": "{a} <= {t} - INTERVAL 1 DAY",
    "delay": "{a} + INTERVAL 2 HOUR <= {t}",
    "net embargo": "{a} <= {t} - INTERVAL 2 DAY + INTERVAL 1 DAY",
    "date_add back": "{a} <= date_add({t}, INTERVAL '-3' DAY)",
    "earlier date": "CAST({a} AS DATE) < CAST({t} AS DATE)",
    "start of day": "{a} <= date_trunc('day', {t})",
    "earlier month": "date_trunc('month', {a}) < date_trunc('month', {t})",
    "days between": "date_diff('day', {a}, {t}) > 0",
    "days in range": "date_diff('day', {a}, {t}) BETWEEN 1 AND 30",
    "least": "{a} <= least({t}, TIMESTAMP '2030-01-01 00:00:00')",
    "both times": "({e} <= {t} AND {a} <= {t})",
    "less or equal": "({a} < {t} OR {a} = {t})",
}
_FALSE_BOUNDS = {
    "reversed": "{a} >= {t}",
    "negated": "NOT ({a} <= {t})",
    "unequal": "{a} <> {t}",
    "event time": "{e} <= {t}",
    "lower bound only": "{a} >= {t} - INTERVAL 30 DAY",
    "between forward": "{a} BETWEEN {t} - INTERVAL 30 DAY AND {t} + INTERVAL 7 DAY",
    "not between": "{a} NOT BETWEEN {t} AND {t} + INTERVAL 7 DAY",
    "grace": "{a} <= {t} + INTERVAL 6 HOUR",
    "backdated": "{a} - INTERVAL 1 DAY <= {t}",
    "net grace": "{a} <= {t} - INTERVAL 1 DAY + INTERVAL 36 HOUR",
    "minus a negative": "{a} <= {t} - INTERVAL '-2' DAY",
    "date_add forward": "{a} <= date_add({t}, INTERVAL 3 DAY)",
    "same date": "CAST({a} AS DATE) <= CAST({t} AS DATE)",
    "date against time": "CAST({a} AS DATE) < {t}",
    "same month": "date_trunc('month', {a}) <= {t}",
    "zero days between": "date_diff('day', {a}, {t}) >= 0",
    "days reversed": "date_diff('day', {t}, {a}) < 30",
    "greatest": "{a} <= greatest({t}, TIMESTAMP '2030-01-01 00:00:00')",
    "either time": "least({e}, {a}) <= {t}",
    "event time first": "coalesce({e}, {a}) <= {t}",
    "day of month": "extract(day FROM {a}) < extract(day FROM {t})",
    "fixed date": "{a} <= TIMESTAMP '2024-04-15 00:00:00'",
}
# {g} and {h} are conditions on time, and {x} is one on something else.
_LOGIC = {
    "and": "({g} AND {x})",
    "or of guards": "({g} OR {h})",
    "guard in each branch": "(({g} AND {x}) OR (NOT ({x}) AND {h}))",
    "de morgan": "NOT (NOT ({g}) OR {x})",
    "double not": "NOT (NOT ({g}))",
    "is true": "({g}) IS TRUE",
    "coalesce false": "coalesce({g}, FALSE)",
    "case": "CASE WHEN {x} THEN {g} ELSE {h} END",
}
_FALSE_LOGIC = {
    "or": "({g} OR {x})",
    "precedence": "({g} AND {h} OR {x})",
    "not and": "NOT (NOT ({g}) AND {x})",
    "is not null": "({g}) IS NOT NULL",
    "is not true": "({g}) IS NOT TRUE",
    "case else true": "CASE WHEN {x} THEN {g} ELSE TRUE END",
    "equivalence": "({g}) = ({x})",
}


@dataclass
class Draft:
    """One query in the making."""

    random: Random
    ctes: list[str] = field(default_factory=list)
    shapes: list[str] = field(default_factory=list)
    slips: list[str] = field(default_factory=list)  # The shapes that are meant to leak.
    names: int = 0
    is_single: bool = False  # Each customer has one decision, and that is declared.
    files: list[tuple] = field(default_factory=list)  # Each stored table's name, SQL and facts.
    stored: list[str] = field(default_factory=list)  # CTEs that hold what those tables would.

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *options):
        return self.random.choice(options)

    def choose(self, right, wrong=None):
        """Picks one of the named options, now and then a wrong one."""
        options = wrong if wrong and self.chance(SLIP) else right
        shape = self.pick(*options)
        self.shapes.append(shape)
        if options is wrong:
            self.slips.append(shape)
        return options[shape]

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def table(self, select):
        """Makes a select readable as a table: a CTE or a subquery."""
        if self.chance(0.3):
            return f"({select})"
        name = self.name("step")
        self.ctes.append(f"{name} AS ({select})")
        return name


def other(draft, row):
    """Picks a condition that says nothing about time."""
    return draft.pick(
        "{status} = 'late'", "{status} IN ('late', 'failed')", "{id} % 2 = 0", "{id} % 3 > 0"
    ).format(**row)


def guard(draft, row, depth=2):
    """Builds a condition on time. `row` maps each role, the decision time among them, to its column."""
    if depth and draft.chance(0.25):
        logic = draft.choose(_LOGIC, _FALSE_LOGIC)
        parts = {key: guard(draft, row, depth - 1) for key in "gh" if f"{{{key}}}" in logic}
        return logic.format(x=other(draft, row), **parts)
    bounds = _BOUNDS if draft.chance(0.6) else {"plain": _BOUNDS["plain"]}
    return draft.choose(bounds, _FALSE_BOUNDS).format(a=row["available"], t=row["time"], e=row["paid"])
