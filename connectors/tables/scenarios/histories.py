"""Reads tables of feature history, long or wide, as one sorted history for each feature."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analysis.errors import HeadwaterError
from analysis.frames import NumericColumn, name_key
from analysis.leakage.rebuild.inputs import (
    FeatureHistory,
    FeatureRecords,
    Int64Array,
    Unreadable,
    Values,
    differ,
    taken,
)
from analysis.wording import count
from connectors.tables.columns import TableColumn
from connectors.tables.scenarios.cells import read_categories, read_feature, read_ids
from connectors.tables.scenarios.decisions import ParsedDecisions
from connectors.tables.scenarios.sheets import ScenarioReader, Sheet
from connectors.tables.scenarios.spec import MAX_FEATURES, HistoryTable


@dataclass(frozen=True, eq=False, repr=False)
class _Order:
    """The rows about entities that have a decision, sorted."""

    records: FeatureRecords
    rows: Int64Array  # One for each record.
    repeats: tuple[Int64Array, Int64Array]  # Pairs of rows that share an entity and a time.


def read_histories(reader: ScenarioReader, parsed: ParsedDecisions) -> list[FeatureHistory | Unreadable]:
    histories: list[FeatureHistory | Unreadable] = []
    for table in reader.spec.history:
        histories += _HistoryReader(reader, parsed, table).histories(MAX_FEATURES - len(histories))
    seen = Counter(name_key(history.name) for history in histories)
    if twice := [history.name for history in histories if seen[name_key(history.name)] > 1]:
        raise HeadwaterError(f"The history gives {twice[0]!r} twice. List each feature once, in `features`.")
    return histories


class _HistoryReader:
    def __init__(self, reader: ScenarioReader, parsed: ParsedDecisions, table: HistoryTable) -> None:
        self._reader, self._parsed, self._table = reader, parsed, table
        entity = table.entity or reader.spec.decisions.entity
        named = [*filter(None, [table.name, table.value])] or table.features
        self._sheet = reader.sheet(table.path, [entity, table.time, *named] if named else None)
        ids, times = self._sheet.column(entity), self._sheet.column(table.time)
        self._keys = [ids.name, times.name]
        self._entities, self._times = _entities(reader, parsed, ids), reader.times(times)

    def histories(self, max_features: int) -> Iterator[FeatureHistory | Unreadable]:
        table, sheet = self._table, self._sheet
        if table.name and table.value:
            yield from self._by_name(sheet.column(table.name), sheet.column(table.value), max_features)
            return
        order = _order(self._entities, self._times)
        names = [table.value] if table.value else table.features or self._others()
        for name in _within(max_features, sheet, names):
            try:
                column = sheet.column(name)
            except HeadwaterError as error:
                yield Unreadable(name, str(error))
            else:
                yield self._history(column.name, column, order)

    def _others(self) -> list[str]:
        skipped = set(map(name_key, [*self._keys, self._reader.spec.decisions.label]))
        # A data frame's index is saved as a column without a name.
        skipped |= {"column_1", "unnamed:_0", "index_level_0"}
        names = [name for name in self._sheet.names if name_key(name) not in skipped]
        if not names:
            raise HeadwaterError(f"{self._sheet.source} has no column of feature values. Add one.")
        keys = set(map(name_key, names))
        if keys & {"feature", "feature_name", "name", "variable"} and keys & {"value", "feature_value"}:
            raise HeadwaterError(
                f"{self._sheet.source} seems to name a feature on each row. Give those columns as `name` and "
                "`value`, or list the features in `features`."
            )
        return names

    def _by_name(
        self, names: TableColumn, values: TableColumn, max_features: int
    ) -> Iterator[FeatureHistory | Unreadable]:
        spellings, codes = read_ids(names)
        found: dict[str, list[int]] = {}
        for code, name in enumerate(spellings):
            found.setdefault(name_key(name), []).append(code)
        wanted = self._table.features or sorted(spellings[alike[0]] for alike in found.values())
        for name in _within(max_features, self._sheet, wanted):
            if name_key(name) not in found:
                yield Unreadable(name, f"{names.source} has no row for it in the column {names.name!r}.")
                continue
            rows = np.flatnonzero(np.isin(codes, found[name_key(name)]))
            order = _order(self._entities[rows], self._times[rows])
            yield self._history(name, values.take(rows.tolist()), order)

    def _history(self, name: str, column: TableColumn, order: _Order) -> FeatureHistory | Unreadable:
        try:
            values, trained_on = self._values(name, column)
        except HeadwaterError as error:
            return Unreadable(name, str(error))
        earlier, later = order.repeats
        if (clashes := differ(taken(values, earlier), taken(values, later))).any():
            first = int(clashes.argmax())
            return Unreadable(
                name,
                f"{column.location(int(later[first]))} differs from {column.place(int(earlier[first]))}, "
                "which has the same entity and time. Remove one, or give finer times.",
            )
        if len(later):
            self._reader.remarks.append(f"{column.source}: left out {count(len(later), 'repeated row')}.")
        return FeatureHistory(name, order.records, taken(values, order.rows), trained_on)

    def _values(self, name: str, column: TableColumn) -> tuple[Values, Values | None]:
        categorical, parsed = self._reader.is_categorical(name), self._parsed.sheet
        values = read_feature(column, self._sheet.columns, categorical)
        named = {name_key(key): held for key, held in self._reader.spec.decisions.trained_on.items()}
        if name_key(name) not in named:
            return values, None
        trained = parsed.column(named[name_key(name)])
        trained_on = read_feature(trained, parsed.columns, categorical)
        if isinstance(values, NumericColumn) and isinstance(trained_on, NumericColumn):
            return values, trained_on
        # Read as one column, so that a category has one code in both.
        cells, size = [*column.cells, *trained.cells], len(column.cells)
        both = read_categories(replace(column, cells=cells, positions=range(len(cells))))
        return replace(both, codes=both.codes[:size]), replace(both, codes=both.codes[size:])


def _within(max_features: int, sheet: Sheet, names: Sequence[str]) -> Sequence[str]:
    if len(names) > max_features:
        raise HeadwaterError(
            f"{sheet.source} has {count(len(names), 'feature')}, and a scenario's limit is {MAX_FEATURES}. "
            "List fewer in `features`."
        )
    return names


def _order(entities: Int64Array, times: Int64Array) -> _Order:
    rows = np.flatnonzero(entities >= 0)
    rows = rows[np.lexsort((times[rows], entities[rows]))]
    repeats = np.flatnonzero((np.diff(entities[rows]) == 0) & (np.diff(times[rows]) == 0))
    kept = np.delete(rows, repeats + 1)
    return _Order(FeatureRecords(entities[kept], times[kept]), kept, (rows[repeats], rows[repeats + 1]))


def _entities(reader: ScenarioReader, parsed: ParsedDecisions, column: TableColumn) -> Int64Array:
    """Returns each row's entity in the decisions' codes, or -1 if it has no decision."""
    ids, rows = read_ids(column)
    codes = np.array([parsed.codes.get(name, -1) for name in ids], np.int64)
    unseen = parsed.codes.keys() - set(ids)
    # An id that fails to match hides its future records, and its feature would pass.
    alike = set(map(_loose_id, unseen))
    for index in np.flatnonzero(codes < 0).tolist() if alike else ():
        if _loose_id(ids[index]) in alike:
            raise HeadwaterError(
                f"{column.location(int((rows == index).argmax()))}: the id matches one in "
                f"{parsed.sheet.source} only if case and leading zeros are ignored. "
                "Write the ids alike in both files."
            )
    if len(unseen) == len(parsed.codes):
        raise HeadwaterError(
            f"No id in {column.source}, column {column.name!r} has a decision in {parsed.sheet.source}. "
            "Check that the scenario names the same kind of id in both."
        )
    if unseen:
        share = f"{len(unseen):,} of the {len(parsed.codes):,} entities"
        reader.remarks.append(f"{column.source} has no record at all for {share}.")
    return codes[rows]


def _loose_id(name: str) -> str:
    return name.casefold().lstrip("0")
