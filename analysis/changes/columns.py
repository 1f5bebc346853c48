"""Changes to a table's schema and to its recorded column lineage."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache
from itertools import islice

from analysis.catalog import urns
from analysis.catalog.assets import Column
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.changes.pair import Pair
from analysis.graph.derived import selected_columns
from analysis.sql.names import is_unnamed
from analysis.wording import listed

_Schema = dict[str, Column]
_Twins = Sequence[tuple[_Schema, _Schema]]  # Each twin's schema, before and after.
_Sources = dict[str, set[str]]  # Each column's upstream columns.
_ALIKE = 0.6
_FIELD_LIST = re.compile(r"(?:struct|row|record|object|tuple)\s*[<(]")
_FAMILIES = (
    r"n?(var)?char|text|string",
    r"(big|small|tiny)?int(eger|\d+)?\b|number|numeric|decimal|float|double|real",
    r"timestamp|datetime",
    r"bool",
)


def schema_changes(pair: Pair, in_sql: Sequence[Change]) -> Iterator[Change]:
    """Compares a table's schemas. Twins are ingested apart, so only the first to show a change reports it."""
    old, new = _schemas(pair.before, pair.earlier), _schemas(pair.after, pair.node)
    both = [(old[twin], new[twin]) for twin in new if twin in old]
    if not both:
        return
    reshaping = [change for change in in_sql if change.kind.breaks or change.kind.adds]
    told = {(name or "").casefold() for change in reshaping for name in (change.column, *change.affected)}
    gone = {key: column for was, now in both[::-1] for key, column in was.items() if key not in now}
    come = {key: column for was, now in both[::-1] for key, column in now.items() if key not in was}
    selected = cache(lambda: selected_columns(pair.after, pair.node))
    removed = {k: c for k, c in gone.items() if k not in told and _is_news(pair, k, old, new, selected)}
    known = told.union(*old.values())
    added = {key: column for key, column in come.items() if key not in known}
    fed = _sources(pair.before, pair.earlier), _sources(pair.after, pair.node)
    successors_of = _Successors(added, fed, both)
    for key, column in removed.items():
        successors = successors_of(key)
        if len(successors) == 1:
            name = added.pop(successors[0]).name
            is_sure = key in fed[0] or _alike(key, successors[0])
            words = f"column `{column.name}` was {'' if is_sure else 'probably '}renamed to `{name}`"
            yield pair.change(Kind.COLUMN_RENAMED, words, name, column.name, name, (column.name,))
        else:
            yield _come_or_gone(pair, Kind.COLUMN_REMOVED, "removed", column)
    yield from (_come_or_gone(pair, Kind.COLUMN_ADDED, "added", column) for column in added.values())
    yield from _retyped(pair, both)
    # Where there is SQL it is the better witness: edges also move when a connector's parser is upgraded.
    if not pair.after.sql(pair.node):
        yield from _rewired(pair, *fed)


def retyped_on_return(removal: Change, addition: Change) -> Change | None:
    """Returns the change of type, if a column that was removed has come back as another kind of value."""
    was, now, name = removal.data_type, addition.data_type, addition.column
    if not (was and now) or _family(was) == _family(now):
        return None
    summary = f"{addition.summary.partition(': ')[0]}: `{name}` changed type from `{was}` to `{now}`"
    return Change(addition.urn, Kind.COLUMN_RETYPED, name, was, now, summary, addition.affected)


def _come_or_gone(pair: Pair, kind: Kind, verb: str, column: Column) -> Change:
    change = pair.change(kind, f"column `{column.name}` was {verb}", column.name, affected=(column.name,))
    return replace(change, data_type=column.type)


def _schemas(catalog: Catalog, urn: str) -> dict[str, _Schema]:
    with_columns = (asset for asset in catalog.members(urn) if asset.columns)
    return {
        asset.urn: {column.name.casefold(): column for column in asset.columns if not is_unnamed(column.name)}
        for asset in with_columns
    }


def _is_news(
    pair: Pair, key: str, old: dict[str, _Schema], new: dict[str, _Schema], selected: Callable[[], set[str]]
) -> bool:
    """Whether a twin's loss of this column is the first sign that the table has lost it."""
    on_dbt = {twin for twin in old if urns.platform(twin) == "dbt"}
    lacked = {twin for twin in old if key not in old[twin]}
    # A dbt source may list only some columns, but a model's schema is whole, as is the warehouse's.
    if lacked - on_dbt or (lacked and pair.before.sql(pair.earlier)):
        return False
    if key not in selected():
        return True
    # The SQL still selects it. Without dbt's catalog.json, a schema shrinks to what the YAML documents.
    still_held = any(key in schema for twin, schema in new.items() if twin not in on_dbt)
    had = pair.before.property(pair.earlier, "catalog_type")
    has = pair.after.property(pair.node, "catalog_type")
    return not (still_held or (had and not has))


def _alike(one: str, other: str) -> bool:
    return SequenceMatcher(None, one, other).ratio() >= _ALIKE


def _family(native_type: str) -> str:
    """Returns a type's family, since twins spell one type differently, as `varchar` and `TEXT`."""
    matching = (family for family in _FAMILIES if re.match(family, native_type, re.IGNORECASE))
    return next(matching, native_type.casefold())


def _sources(catalog: Catalog, urn: str) -> _Sources:
    sources = defaultdict(set)
    for asset in catalog.members(urn):
        for edge in asset.column_edges:
            if catalog.node(edge.source) != catalog.node(urn):
                source = f"{catalog.name(edge.source)}.{edge.source_column}"
                sources[edge.target_column.casefold()].add(source.casefold())
    return dict(sources)


class _Successors:
    """Finds the new columns that a lost one may have become, by their sources or else by their place."""

    def __init__(self, added: _Schema, fed: tuple[_Sources, _Sources], twins: _Twins) -> None:
        self._added, self._fed = added, fed
        self._twins = [(was, now, {key: i for i, key in enumerate(was)}, list(now)) for was, now in twins]
        self._by_sources: dict[frozenset[str], list[str]] = defaultdict(list)
        for key in added.keys() & fed[1].keys():
            self._by_sources[frozenset(fed[1][key])].append(key)

    def __call__(self, old: str) -> list[str]:
        """Returns all of them, or two if there are more."""
        alike = self._by_sources.get(frozenset(self._fed[0].get(old, ())), ())
        found = list(islice((key for key in alike if key in self._added), 2))
        for was, now, places, keys in self._twins:
            if old in was and (place := places[old]) < len(keys) and (new := keys[place]) in self._added:
                has_sources = old in self._fed[0] and new in self._fed[1]
                # A new column goes at the end, so there the same place proves nothing without a like name.
                telling = place < len(was) - 1 or _alike(old, new)
                if telling and not has_sources and was[old].type == now[new].type != "":
                    found.append(new)
        return list(dict.fromkeys(found))


def _retyped(pair: Pair, twins: _Twins) -> Iterator[Change]:
    seen = {(key, column.type.casefold()) for was, _ in twins for key, column in was.items()}
    done: set[str] = set()
    for was, now in twins:
        for key, column in now.items():
            earlier = was[key].type if key in was else ""
            families = {_family(schema[key].type) for schema, _ in twins if key in schema} - {
                _family(earlier)
            }
            follows_twin = (key, column.type.casefold()) in seen or _family(column.type) in families
            is_news = earlier and column.type and not follows_twin and key not in done
            if is_news and not _follows_its_fields(key, was, now):
                done.add(key)
                words = f"`{column.name}` changed type from `{earlier}` to `{column.type}`"
                yield pair.change(
                    Kind.COLUMN_RETYPED, words, column.name, earlier, column.type, (column.name,)
                )


def _follows_its_fields(key: str, was: _Schema, now: _Schema) -> bool:
    """Whether a type such as `struct<a:int>` only spells out a change that the struct's fields show."""
    outer = [_FIELD_LIST.split(schema[key].type.casefold())[:-1][:1] for schema in (was, now)]
    if not outer[0] or outer[0] != outer[1]:
        return False
    old, new = ({k: c.type for k, c in schema.items() if k.startswith(f"{key}.")} for schema in (was, now))
    return bool(old and new) and old != new


def _rewired(pair: Pair, old: _Sources, new: _Sources) -> Iterator[Change]:
    for name in (column.name for column in pair.after.columns(pair.node)):
        was, now = (sorted(fed.get(name.casefold(), ())) for fed in (old, new))
        if was and now and was != now:
            words = f"`{name}` now comes from `{listed(now)}`, not `{listed(was)}`"
            yield pair.change(Kind.COLUMN_REWIRED, words, name, ", ".join(was), ", ".join(now), (name,))
