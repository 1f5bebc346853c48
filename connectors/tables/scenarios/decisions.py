"""Reads the table of decisions: who, when, the outcome, and what was known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from analysis.errors import HeadwaterError
from analysis.frames import name_key
from analysis.leakage.rebuild.inputs import Decisions, Int64Array, Mask, Values, comparable, is_missing
from analysis.wording import count
from connectors.tables.columns import TableColumn
from connectors.tables.scenarios.cells import distinct, read_categories, read_feature, read_ids
from connectors.tables.scenarios.sheets import ScenarioReader, Sheet

_TRAIN, _TEST, _NEITHER = range(3)
_SIDES = {
    **dict.fromkeys(("train", "training"), _TRAIN),
    **dict.fromkeys(("test", "testing", "holdout"), _TEST),
    **dict.fromkeys(("val", "valid", "validation"), _NEITHER),
}


@dataclass(frozen=True, eq=False, repr=False)
class ParsedDecisions:
    decisions: Decisions
    codes: Mapping[str, int]  # By id.
    sheet: Sheet


def read_decisions(reader: ScenarioReader) -> ParsedDecisions:
    table = reader.spec.decisions
    if name_key(table.label) in map(name_key, table.base_features):
        raise HeadwaterError(f"The label {table.label!r} is among `base_features`. Take it out of them.")
    roles = [table.entity, table.time, table.label, table.split, table.control]
    names = [*filter(None, roles), *table.base_features, *table.trained_on.values()]
    sheet = reader.sheet(table.path, names)
    for name in names:
        sheet.column(name)
    ids, rows = read_ids(sheet.column(table.entity))
    codes = {name: code for code, name in enumerate(sorted(set(ids)))}
    entities = np.array([codes[name] for name in ids], np.int64)[rows]
    times = reader.times(sheet.column(table.time))
    if len(kept := _without_repeats(reader, sheet, entities, times)) < len(times):
        sheet = replace(sheet, columns=[column.take(kept.tolist()) for column in sheet.columns])

    def feature(name: str) -> tuple[str, Values]:
        column = sheet.column(name)
        return column.name, read_feature(column, sheet.columns, reader.is_categorical(name))

    decisions = Decisions(
        entities[kept],
        times[kept],
        _labels(reader, sheet.column(table.label)),
        _split(reader, sheet.column(table.split)) if table.split else None,
        dict(map(feature, table.base_features)),
        feature(table.control) if table.control else None,
    )
    return ParsedDecisions(decisions, codes, sheet)


def _without_repeats(
    reader: ScenarioReader, sheet: Sheet, entities: Int64Array, times: Int64Array
) -> Int64Array:
    """Returns the rows to keep. Rows at one entity and time are one decision if they agree in all else."""
    order = np.lexsort((times, entities))
    follows = (np.diff(entities[order]) == 0) & (np.diff(times[order]) == 0)
    if not follows.any():
        return np.arange(len(times))
    table = reader.spec.decisions
    keys = {sheet.column(table.entity).name, sheet.column(table.time).name}
    others = [column for column in sheet.columns if column.name not in keys]
    keep = np.ones(len(times), dtype=np.bool_)
    seen: dict[tuple[int, int], set[str]] = {}
    rivals = []
    for row in np.union1d(order[:-1][follows], order[1:][follows]).tolist():
        contents = seen.setdefault((entities[row], times[row]), set())
        content = repr([column.cells[row] for column in others])
        keep[row] = content not in contents
        if keep[row] and contents:
            rivals.append(row)
        contents.add(content)
    place = sheet.columns[0].place
    if not keep.all():
        repeats = count(int((~keep).sum()), "repeated row")
        reader.remarks.append(f"{sheet.source}: left out {repeats}, first at {place(int(keep.argmin()))}.")
    if rivals:
        reader.remarks.append(
            f"{sheet.source}: kept {count(len(rivals), 'row')} with the entity and time of another but other "
            f"values, first at {place(rivals[0])}. Each counts as a decision."
        )
    return np.flatnonzero(keep)


def _labels(reader: ScenarioReader, column: TableColumn) -> Int64Array:
    try:
        values = read_feature(column, (), categorical=False)
    except HeadwaterError:
        values = read_categories(column)
    known = np.flatnonzero(~is_missing(values))
    _, first, codes, counts = np.unique(comparable(values)[known], True, True, True)
    if len(counts) > 2:
        rarest = int(known[first[counts.argmin()]])
        raise HeadwaterError(
            f"{column.location(rarest)}: the label has {len(counts):,} different "
            "values, and this is the rarest. It needs exactly two, such as 0 and 1."
        )
    if len(counts) < 2:
        raise HeadwaterError(
            f"{column.source}, column {column.name!r} has {'one value only' if len(counts) else 'no value'}. "
            "A label needs exactly two, such as 0 and 1."
        )
    if unknown := len(column.cells) - len(known):
        reader.remarks.append(
            f"Rebuilt, but not trained or tested on: {count(unknown, 'decision')} with no label."
        )
    labels = np.full(len(column.cells), -1, dtype=np.int64)
    labels[known] = codes
    return labels


def _split(reader: ScenarioReader, column: TableColumn) -> tuple[Mask, Mask]:
    kinds, codes = distinct(column)
    named = [_SIDES.get(str(cell).casefold()) for cell in kinds.cells]
    if None in named:
        raise kinds.error(
            named.index(None), "is not train, test or validation. Correct it, or leave `split` out."
        )
    sides, spec = np.array(named)[codes], reader.spec
    for side, word, declared in ((_TRAIN, "train", spec.train_rows), (_TEST, "test", spec.test_rows)):
        if not (rows := int((sides == side).sum())):
            raise HeadwaterError(
                f"{column.source}, column {column.name!r} has no {word} row. Add some, or leave `split` out."
            )
        if declared is not None and declared != rows:
            raise HeadwaterError(
                f"{column.source} has {count(rows, f'{word} row')}, but `{word}_rows` declares {declared:,}. "
                "Check that the file is whole, then correct or remove that key."
            )
    return sides == _TRAIN, sides == _TEST
