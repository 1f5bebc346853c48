"""From a table's name in SQL to its key and columns in the schemas."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from analysis.sql.names import EPHEMERAL_PREFIX, NameIndex, name_parts
from analysis.sql.relations import STAR, NamedValue, Relation, Rest
from analysis.sql.results import KeyedColumns, Schemas
from analysis.sql.rows import Rows, RowStep, start
from analysis.sql.structs import NO_FIELD
from analysis.sql.values import GraphNode, InputColumn, Struct, Value, computed, digest_of, either, plainly


class Tables:
    def __init__(self, schemas: Schemas) -> None:
        self.schemas = schemas
        self.read: dict[str, None] = {}
        self.ambiguous: set[str] = set()
        self.unknown: set[str] = set()  # The names read that the schemas lack.
        self.keys_for = NameIndex(schemas).closest

    def columns_of(self, name: str) -> list[str]:
        """Returns a table's top-level columns in order, without counting it as read."""
        keys = self.keys_for(name)
        return [field.name for field in self._relation(name, keys).listed()] if len(keys) == 1 else []

    def scan(self, name: str) -> Relation:
        keys = self.keys_for(name)
        self._note(keys)
        if not keys:
            self.unknown.add(name)
        return self._relation(name, keys)

    def with_ephemeral(self, cte: str, inlined: Relation) -> Relation:
        """Links a model that dbt inlined to the upstream table that the catalog has for it."""
        name = cte.removeprefix(EPHEMERAL_PREFIX)
        keys = [key for key in self.keys_for(name) if key not in inlined.rows.tables]
        if name == cte or not keys:
            return inlined
        self._note(keys)
        model = self._relation(name, keys)
        fields = [NamedValue(f.name, _linked(f.value, model.get([f.name])), f.nested) for f in inlined.fields]
        inlined = replace(inlined, rows=_linked_rows(inlined.rows, model.rows))
        if not inlined.is_open:
            return replace(inlined, fields=fields)
        more = [field.name for field in model.listed() if not inlined.find([field.name])]
        fields += [NamedValue(each, either([inlined.get([each]), model.get([each])])) for each in more]
        return replace(inlined, fields=fields, rest=model.rest)

    def _note(self, keys: Sequence[str]) -> None:
        self.read.update(dict.fromkeys(keys))
        if len(keys) > 1:
            self.ambiguous.update(keys)

    def _relation(self, name: str, keys: Sequence[str]) -> Relation:
        # The fuller of the two names, so that qualifying a table is no change but moving it is one.
        spellings = [name, *keys] if len(keys) == 1 else [name]
        identity = ".".join(name_parts(max(spellings, key=lambda each: each.count("."))))
        known = bool(keys) and all(self.schemas[key] for key in keys)

        def column_of(table: str, column: str) -> InputColumn:
            digest = digest_of("input", identity, column.lower())
            return InputColumn(op="input", digest=digest, table=table, column=column)

        @cache
        def unlisted(column: str) -> Value:
            value = either([column_of(key, column) for key in keys or [identity]])
            if known or column == STAR:
                value.doubts = frozenset(keys)
            return value

        columns: dict[str, list[InputColumn]] = {}
        for key in keys:
            for column in dict.fromkeys(self.schemas[key]):
                columns.setdefault(column.lower(), []).append(column_of(key, column))
        rest = Rest(unlisted, frozenset(keys), likely=not known, open=not known)
        rows = start(RowStep.TABLE, identity, tables=keys)
        if len(keys) == 1 and isinstance(schema := self.schemas[keys[0]], KeyedColumns):
            rows.keys = tuple(frozenset(column_of(keys[0], n).digest for n in key) for key in schema.unique)
        return Relation(rows, _fields(columns), rest)


def _linked(inlined: Value, recorded: Value) -> Value:
    value = either([inlined, recorded])
    value.digest = inlined.digest  # By which the keys of the inlined rows know it.
    return value


def _linked_rows(inlined: Rows, recorded: Rows) -> Rows:
    repeats = GraphNode(uses=plainly(inlined.repeats, recorded.repeats))
    both = GraphNode(uses=plainly(inlined, recorded))
    return replace(inlined, step=RowStep.OTHER, uses=both.uses, repeats=repeats, serial=both.serial)


def _fields(columns: dict[str, list[InputColumn]]) -> list[NamedValue]:
    """Builds a table's fields. Where a schema lists a struct and its members, reading one reads the other."""
    kin: dict[str, list[InputColumn]] = {path: list(inputs) for path, inputs in columns.items()}
    nested = set()
    children: dict[str, list[str]] = {}
    for path, inputs in columns.items():
        children.setdefault(path.rpartition(".")[0], []).append(path)
        parent = path
        while parent := parent.rpartition(".")[0]:
            if parent in columns:
                nested.add(path)
                kin[parent] += inputs
                kin[path] += columns[parent]
    fields: dict[str, NamedValue] = {}
    for path, inputs in columns.items():
        value = either(inputs)
        if len(kin[path]) > len(inputs):
            # The digest stays the column's own: a new member upstream is not an edit to this SQL.
            first = inputs[0]
            value = InputColumn(op=first.op, digest=first.digest, table=first.table, column=first.column)
            value.uses = plainly(*kin[path])
        fields[path] = NamedValue(inputs[0].column, value, path in nested)
    for path in children.keys() & columns.keys():
        above = [each for each in kin[path] if not each.column.lower().startswith(f"{path}.")]
        fields[path].value.struct = _struct(fields[path].value, above, [fields[c] for c in children[path]])
    return list(fields.values())


def _struct(whole: Value, above: Sequence[InputColumn], members: Sequence[NamedValue]) -> Struct:
    """Describes a struct column. `above` holds the column itself and the structs around it."""
    names = tuple(each.name.rpartition(".")[2] for each in members)
    parts = {name.lower(): each.value for name, each in zip(names, members, strict=True)}
    parts[NO_FIELD] = computed("no field", above)
    return Struct(names, lambda name: parts.get(name) or computed("any field", [whole]))
