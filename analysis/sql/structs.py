"""What one field of a struct depends on, when the struct is built, picked from a group and opened again.

In `array_agg(o order by ts limit 1)[offset(0)].amt`, each call only picks among the values of `o`. So the
field depends on `o.amt` and on how the calls pick, and on no other column of `o`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from sqlglot import exp

from analysis.sql.values import GraphNode, Named, Routed, Struct, Value, computed, plainly

NO_FIELD = ""  # As a field's name: which structs there are, whatever they hold.

# Calls that return values of their first argument, or an array of them.
_PICK_FROM_FIRST = (
    *(exp.ArrayAgg, exp.ArrayConcatAgg, exp.AnyValue, exp.ArgMax, exp.ArgMin, exp.First, exp.Last),
    *(exp.FirstValue, exp.LastValue, exp.NthValue, exp.Lag, exp.Lead, exp.ArrayFirst, exp.ArrayLast),
    *(exp.ArrayReverse, exp.Window, exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.HavingMax),
    *(exp.Order, exp.Limit, exp.Bracket),
)
_READ_FIELDS = (exp.Bracket, exp.StructExtract, exp.JSONExtract, exp.JSONExtractScalar)
_HAND_ON = (Named, Routed)
_PICK_FROM_ANY = ("either", "union", "coalesce", "arguments")


def with_fields(value: Value, names: Sequence[str], find: Callable[[str], Value | None]) -> Value:
    """Marks a value as a struct. A field that `find` does not know may come from any part of it."""

    @cache
    def part(name: str) -> Value:
        return computed("no field") if name == NO_FIELD else find(name) or computed("any field", [value])

    value.struct = Struct(tuple(names), part)
    return value


def member(value: Value, path: Sequence[str]) -> Value:
    """Returns a struct's field. Its digest is made from the whole struct's, but it uses only its own part."""
    for name in path:
        struct, value = struct_of(value), computed(f"member {name.lower()}", [value])
        if struct:
            value.uses = plainly(struct.part(name.lower()))
    return value


def field_read(value: Value) -> Value | None:
    """Returns the field that `s['a']`, `struct_extract(s, 'a')` or Snowflake's `s:a` reads."""
    tree, path = value.tree, list[str]()
    if not isinstance(tree, _READ_FIELDS) or isinstance(value, Named) or not value.operands:
        return None
    if isinstance(tree, exp.Bracket) and len(tree.expressions) == 1 and tree.expressions[0].is_string:
        path = [tree.expressions[0].name]
    elif isinstance(tree, exp.StructExtract) and tree.expression.is_string:
        path = [tree.expression.name]
    elif isinstance(tree, exp.JSONExtract | exp.JSONExtractScalar) and not tree.expressions:
        parts = tree.expression.expressions[1:] if isinstance(tree.expression, exp.JSONPath) else []
        if all(isinstance(each, exp.JSONPathKey) and isinstance(each.this, str) for each in parts):
            path = [each.this for each in parts]
    return member(value.operands[0], path) if path else None


def field_sources(value: Value) -> list[Value]:
    """Returns what a field of a known struct is taken from, one step back. Empty for any other value."""
    if value.part_of:
        found = [value.uses[place][0] for place in picked_from(value.part_of)]
    else:
        is_opened = value.op.startswith("member ") and value.uses[0][0] is not value.operands[0]
        found = [value.uses[0][0]] if is_opened else []
    return [each for each in found if isinstance(each, Value)]


def lost_fields(old: Value, new: Value) -> list[str]:
    """Lists the fields that a struct no longer has, if the query writes both versions of it out."""
    was, now = _written_out(old), _written_out(new)
    kept = {name.lower() for name in now.names} if now else set()
    return [name for name in was.names if name.lower() not in kept] if was and now else []


def keeps_fields(old: Value, new: Value) -> bool:
    """Says whether each field of the new struct is computed as it was in the old one."""
    was, now = _written_out(old), _written_out(new)
    names = [name.lower() for name in now.names] if now else []
    return bool(was and now and all(was.part(name).digest == now.part(name).digest for name in names))


def _written_out(value: Value) -> Struct | None:
    while isinstance(value, Named):
        value = value.operands[0]
    return struct_of(value) if _is_literal(value) else None


def picked_fields(values: Iterable[Value]) -> dict[str, str]:
    """Maps the digest of each value that is picked from its group inside a struct to that of the field."""
    found = {}
    for value in values:
        names = struct.names if (struct := struct_of(value)) else ()
        for field in (value, *(member(value, [name]) for name in names)):
            source = field
            while isinstance(source, Named) or source.op.startswith("member ") or _picks_in_group(source):
                if not isinstance(inner := source.uses[0][0], Value):
                    break
                if source.op.startswith("member ") and inner is source.operands[0]:
                    break  # The struct's fields are not known.
                source = inner
            if source.digest != field.digest and not source.part_of:
                found[source.digest] = field.digest
    return found


def _picks_in_group(part: Value) -> bool:
    return bool(part.part_of) and isinstance(part.tree, _PICK_FROM_FIRST) and part.tree.key != "window"


def struct_of(value: Value) -> Struct | None:
    """Returns the fields of a value that is known to be a struct, or an array of structs."""
    if value.struct is not None:
        return value.struct or None
    # Items may hand a value on through hundreds of CTEs, which are taken in a loop to spare the stack.
    chain = [value]
    while chain[-1].struct is None and isinstance(chain[-1], _HAND_ON):
        inner = chain[-1].uses[0][0]
        assert isinstance(inner, Value)
        chain.append(inner)
    for each in reversed(chain):
        if each.struct is None:
            each.struct = (_written(each) if _is_literal(each) else _handed_on(each)) or False
    return value.struct or None


def _is_literal(value: Value) -> bool:
    return isinstance(value.tree, exp.Struct) and not isinstance(value, Named)


def _written(value: Value) -> Struct | None:
    """Reads the fields of `struct(a, b + 1 as c)`, and of Spark's `struct(*)`."""
    assert value.tree
    fields: dict[str, Value] = {}
    names: list[str] = []
    for item, operand in zip(value.tree.expressions, value.operands, strict=True):
        if isinstance(item, exp.PropertyEQ):
            found: Mapping[str, Value] = {item.name: operand.operands[1]}
        elif isinstance(item, exp.Alias):
            found = {item.alias: operand.operands[0]}
        elif item.is_star and (row := struct_of(operand)) and row.names:
            found = {name: row.part(name.lower()) for name in row.names}
        elif isinstance(item, exp.Column | exp.Dot) and not item.is_star:
            found = {item.name: operand}
        else:
            return None
        names += found
        fields |= {name.lower(): each for name, each in found.items()}
    return with_fields(value, names, fields.get).struct or None if len(fields) == len(names) else None


def _handed_on(value: Value) -> Struct | None:
    uses = value.uses
    if all(getattr(node, "struct", False) is False for node, _ in uses):
        return None  # Nothing that it uses is a struct, as is usual.
    sources = {place: uses[place][0] for place in picked_from(value)}
    inner = {place: each for place, node in sources.items() if (each := _struct_of_node(node))}
    shapes = {tuple(map(str.lower, each.names)) for each in inner.values()}
    # The branches of a union match their fields by position.
    if len(shapes) != 1:
        return None

    @cache
    def part(name: str) -> Value:
        uses = [
            (inner[place].part(name) if place in inner else _whole(node, place in sources), role)
            for place, (node, role) in enumerate(value.uses)
        ]
        return replace(value, uses=uses, struct=None, part_of=value, serial=GraphNode().serial)

    return Struct(next(iter(inner.values())).names, part)


def _struct_of_node(node: GraphNode) -> Struct | None:
    return struct_of(node) if isinstance(node, Value) else None


def _whole(node: GraphNode, is_picked_from: bool) -> GraphNode:
    return GraphNode(uses=plainly(node)) if is_picked_from else node


def picked_from(value: Value) -> Sequence[int]:
    """Returns the places, among a value's uses, of those whose values it only hands on."""
    tree = value.tree
    if isinstance(value, _HAND_ON) or value.op.startswith(("member ", "unnested", "subquery")):
        return range(bool(value.operands))
    if value.op in _PICK_FROM_ANY or isinstance(tree, exp.Coalesce | exp.Array):
        return range(len(value.operands))
    if isinstance(tree, exp.If | exp.Case):
        return range(bool(tree.this), len(value.operands))  # What is tested comes first.
    if type(tree) is exp.Explode:
        return range(1)
    if isinstance(tree, exp.Bracket) and any(index.is_string for index in tree.expressions):
        return ()  # It names a field.
    if isinstance(tree, exp.Star):
        return range(len(value.operands) == 1)  # With EXCEPT or REPLACE it has more.
    return range(isinstance(tree, _PICK_FROM_FIRST) and bool(tree.this))
