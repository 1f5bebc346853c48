"""The columns that a `*` leaves out by name, where no schema says what else it selects."""

from ast import literal_eval
from typing import NamedTuple

from analysis.sql.parsing import reading
from analysis.sql.relations import EXCEPT, ROW, STAR
from analysis.sql.statements import SqlModel, model_of
from analysis.sql.values import Named, Routed, Value, beneath, digest_of


class Star(NamedTuple):
    source: str  # A digest of what it would select without its exceptions.
    left_out: frozenset[str]  # In lower case.


def star_of(model: SqlModel) -> Star | None:
    """Describes the star among a query's outputs. None means that there is none, or that it is not clear."""
    return _star(model.outputs[STAR], {}) if STAR in model.outputs else None


def lost_to_star(old: SqlModel, new: SqlModel) -> list[str] | None:
    """Lists the columns that only the new star leaves out and no item brings back, if that is clear."""
    was, now = star_of(old), star_of(new)
    if not (was and now):
        return None
    names = now.left_out - was.left_out - {name.lower() for name in (*old.outputs, *new.outputs)}
    # The pattern of an ILIKE is among them, and does not say which columns go.
    return None if any("%" in name for name in was.left_out ^ now.left_out) else sorted(names)


def lost_between(old: str, new: str, dialect: str | None) -> list[str] | None:
    """Does the same for two texts, with no table's columns known. Raises UnreadableSqlError."""
    with reading():
        return lost_to_star(model_of(old, dialect, {}), model_of(new, dialect, {}))


def _star(value: Value, seen: dict[Value, Star | None]) -> Star | None:
    if value not in seen:
        seen[value] = _described(value, seen)
    return seen[value]


def _described(value: Value, seen: dict[Value, Star | None]) -> Star | None:
    if isinstance(value, Named):
        return _star(value.operands[0], seen)
    if value.op.startswith(ROW) and not _is_listed(value):  # A branch of a union, star last.
        *items, rest = value.operands
        star = _star(rest, seen)
        return star and star._replace(source=digest_of(value.op, star.source, *(i.digest for i in items)))
    if not (isinstance(value, Routed) or value.op == "union" or value.op.startswith(EXCEPT)):
        has_exceptions = any(each.op.startswith(EXCEPT) for each in beneath([value]))
        return None if has_exceptions else Star(value.digest, frozenset())
    # The branch of a union that lists its columns has no say in what the star leaves out.
    listed = [operand.digest for operand in value.operands if _is_listed(operand)]
    parts = [part for each in value.operands if not _is_listed(each) and (part := _star(each, seen))]
    # Where two stars leave out different columns, either may hand one on.
    if len(parts) + len(listed) < len(value.operands) or len({part.left_out for part in parts}) != 1:
        return None
    if value.op.startswith(EXCEPT):
        return Star(parts[0].source, parts[0].left_out.union(literal_eval(value.op.removeprefix(EXCEPT))))
    return Star(digest_of(value.op, *listed, *(part.source for part in parts)), parts[0].left_out)


def _is_listed(value: Value) -> bool:
    """Says whether it is a whole row of which every column is known."""
    return value.op.startswith(ROW) and not value.op.endswith(f"{STAR!r}]")
