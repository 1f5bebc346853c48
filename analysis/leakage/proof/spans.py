"""Units and lengths of time, as each dialect spells them."""

import re
from dataclasses import dataclass

from sqlglot import exp

DAY = 86_400
_SECONDS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
_SECONDS_OR_LESS = _SECONDS | {"millisecond": 1e-3, "microsecond": 1e-6, "nanosecond": 1e-9}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_SHORT = {
    "year": "y yy yyyy yr",
    "quarter": "q qq qtr",
    "month": "mm mon",
    "week": "w wk ww",
    "day": "d dd date",
    "hour": "h hh hr",
    "minute": "m mi min",
    "second": "s ss sec",
    "millisecond": "ms msec",
    "microsecond": "us usec",
}
_SPELLINGS = {short: unit for unit, shorts in _SHORT.items() for short in (unit, *shorts.split())}
_PART = re.compile(r"\s*([+-]?\s*\d+(?:\.\d+)?)\s*([a-z]+)\s*,?")
_CLOCK = re.compile(r"\s*([+-]?)(\d+):(\d\d)(?::(\d\d))?\s*")
_CONSTRUCTORS = {f"to_{unit}s": unit for unit in (*_SECONDS, *_MONTHS)}


@dataclass(frozen=True, slots=True)
class Span:
    months: float = 0
    seconds: float = 0

    def __add__(self, other: "Span") -> "Span":
        return Span(self.months + other.months, self.seconds + other.seconds)

    def __mul__(self, factor: float) -> "Span":
        return Span(self.months * factor, self.seconds * factor)

    @property
    def most(self) -> float:
        return self.seconds + self.months * DAY * (31 if self.months > 0 else 28)

    @property
    def least(self) -> float:
        return -(self * -1).most

    def covers(self, other: "Span") -> bool:
        return self.months >= other.months and self.seconds >= other.seconds


def unit_of(node: exp.Expr | None) -> str | None:
    """Returns the unit of time that a node names. A week that starts on another day is `week ...`."""
    if isinstance(node, exp.WeekStart):
        return f"week {node.name.lower()}"
    is_word = isinstance(node, exp.Var | exp.Literal | exp.Identifier)
    return _unit(node.name) if node and is_word else None


def _unit(word: str) -> str | None:
    word = word.lower()
    if word in ("isoweek", "weekiso"):
        return "week iso"
    return _SPELLINGS.get(word) or _SPELLINGS.get(word.removesuffix("s"))


def length(unit: str) -> Span:
    unit = unit.split()[0]
    return Span(months=_MONTHS[unit]) if unit in _MONTHS else Span(seconds=_SECONDS_OR_LESS[unit])


def nests(fine: str, coarse: str) -> bool:
    """Says whether every start of the coarse unit is a start of the fine one."""
    if fine == coarse:
        return True
    straddles = fine.startswith("week") or (fine in _MONTHS and coarse not in _MONTHS)
    return not straddles and length(fine).most <= length(coarse).most


def number(node: exp.Expr | None) -> float | None:
    if isinstance(node, exp.Paren):
        return number(node.this)
    if isinstance(node, exp.Neg):
        return None if (inner := number(node.this)) is None else -inner
    if isinstance(node, exp.Mul | exp.Add | exp.Sub):
        left, right = number(node.this), number(node.expression)
        if left is None or right is None:
            return None
        return {exp.Mul: left * right, exp.Add: left + right, exp.Sub: left - right}[type(node)]
    if isinstance(node, exp.Literal) and re.fullmatch(r"\s*[+-]?\d+(\.\d*)?\s*", node.name):
        return float(node.name)
    return None


def span_of(node: exp.Expr) -> Span | None:
    """Returns the length of a constant interval."""
    if isinstance(node, exp.Paren):
        return span_of(node.this)
    if isinstance(node, exp.Neg):
        return None if (inner := span_of(node.this)) is None else inner * -1
    if isinstance(node, exp.Mul):
        for one, other in ((node.this, node.expression), (node.expression, node.this)):
            if (factor := number(one)) is not None and (span := span_of(other)):
                return span * factor
    if isinstance(node, exp.Interval):
        if node.args.get("unit"):
            return counted(node.this, unit_of(node.args["unit"]))
        return _written(node.name) if node.this and node.this.is_string else None
    if isinstance(node, exp.Cast) and node.to.is_type("interval") and node.this.is_string:
        return _written(node.this.name)
    if isinstance(node, exp.Literal) and node.is_string:
        return _written(node.name)
    if isinstance(node, exp.ToDays):
        return counted(node.this, "day")
    if isinstance(node, exp.Anonymous) and len(node.expressions) == 1:
        return counted(node.expressions[0], _CONSTRUCTORS.get(node.name.lower()))
    if isinstance(node, exp.MakeInterval):
        return _made(node)
    return None


def counted(amount: exp.Expr | None, unit: str | None) -> Span | None:
    count = number(amount)
    return None if count is None or unit is None else length(unit) * count


def _made(node: exp.MakeInterval) -> Span | None:
    total = Span()
    for each in node.iter_expressions():
        part = counted(each.expression, unit_of(each.this)) if isinstance(each, exp.Kwarg) else None
        if part is None:
            return None
        total += part
    return total


def _written(text: str) -> Span | None:
    text, total, position = text.lower(), Span(), 0
    while match := _PART.match(text, position):
        unit = _unit(match[2])
        # Dialects disagree on whether a leading minus applies to the parts that follow it.
        if unit is None or (position and text.lstrip().startswith("-") and "-" not in match[1]):
            return None
        total += length(unit) * float(match[1].replace(" ", ""))
        position = match.end()
    if not position and (clock := _CLOCK.fullmatch(text)):
        seconds = int(clock[2]) * 3600 + int(clock[3]) * 60 + int(clock[4] or 0)
        return Span(seconds=-seconds if clock[1] == "-" else seconds)
    return total if position and position == len(text) else None


def in_words(seconds: float) -> str:
    unit = next((unit for unit in ("day", "hour", "minute") if seconds >= _SECONDS[unit]), "second")
    count = round(seconds / _SECONDS[unit], 1)
    return f"{count:g} {unit}{'' if count == 1 else 's'}"
