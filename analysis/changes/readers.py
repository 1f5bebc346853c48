"""The readers that will fail, or may, now that a table or some of its columns are gone."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Ref, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.graph.derived import selected_columns, sql_context
from analysis.sql.names import bare_name
from analysis.sql.results import UnreadableSqlError

_COMMENT = re.compile(r"('[^'\n]*')|--[^\n]*|/\*.*?(?:\*/|\Z)|\{#.*?(?:#\}|\Z)", re.DOTALL)
_WORD = re.compile(r"\w+")
_ANY_COLUMN = re.compile(r"(?:select|distinct|,|\.)\s*\*|\bcolumns\s*\(|\bstar\s*\(", re.IGNORECASE)
_MOST_CANDIDATE_LINES = 50


@dataclass(frozen=True, slots=True)
class BrokenReader:
    """An asset that still reads what is gone."""

    asset: Ref
    column: str  # The changed asset's column in lower case, or empty if all of that asset is gone.
    how: str  # Where it reads it, as in "line 3 of models/revenue.sql reads `tax`".
    is_certain: bool = True
    file: str = ""
    line: int | None = None  # In that file, or in its SQL if it has none.

    @property
    def summary(self) -> str:
        return f"{self.asset.name} {'will' if self.is_certain else 'may'} fail: {self.how}"


@dataclass(frozen=True)
class Breakage:
    readers: tuple[BrokenReader, ...] = ()  # Nearest first.
    # The columns that each table loses, the changed one and those below a star, each with its first name.
    lost: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @property
    def failing(self) -> list[BrokenReader]:
        return [reader for reader in self.readers if reader.is_certain]

    def by_column(self) -> dict[str, "Breakage"]:
        """Splits it by the changed asset's column."""
        readers: dict[str, list[BrokenReader]] = defaultdict(list)
        lost: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for reader in self.readers:
            readers[reader.column].append(reader)
        for table, columns in self.lost.items():
            for column, origin in columns.items():
                lost[origin].setdefault(table, {})[column] = origin
        return {name: Breakage(tuple(readers[name]), lost[name]) for name in {*readers, *lost}}

    @classmethod
    def together(cls, parts: Sequence["Breakage"]) -> "Breakage":
        lost: dict[str, dict[str, str]] = defaultdict(dict)
        for table, columns in (item for part in parts for item in part.lost.items()):
            lost[table].update(columns)
        return cls(tuple(reader for part in parts for reader in part.readers), lost)


def breakage(catalog: Catalog, changes: Sequence[Change]) -> Breakage:
    """Follows what one asset's changes took away to all that still reads it in the catalog as it is now."""
    urn = catalog.node(changes[0].urn)
    if urns.entity_type(urn) != AssetType.DATASET:
        return Breakage()
    if any(change.kind is Kind.ASSET_REMOVED for change in changes):
        return Breakage(() if catalog.members(urn) else tuple(_readers_of_table(catalog, urn)))
    names = [name for change in changes if change.kind.breaks for name in change.affected]
    gone = really_gone(catalog, urn, names) - _awaiting_ingestion(catalog, urn)
    return _ReaderSearch(catalog, urn, gone).run() if gone else Breakage()


def breakages(changes: Sequence[Change], catalog: Catalog) -> dict[Change, Breakage]:
    """Finds what each removal breaks, reading each table's readers once for all its removals."""
    by_asset: dict[str, list[Change]] = {}
    for change in (change for change in changes if change.kind.breaks):
        by_asset.setdefault(change.urn, []).append(change)
    found = {}
    for removals in by_asset.values():
        by_column = breakage(catalog, removals).by_column()
        for change in removals:
            parts = [by_column.get(name.casefold(), Breakage()) for name in change.affected or ("",)]
            found[change] = Breakage.together(parts)
    return found


def really_gone(catalog: Catalog, urn: str, names: Sequence[str]) -> set[str]:
    """Returns the names in lower case, without those that a dbt source has only stopped listing."""
    # Git shows a seed's edit first, and until dbt's ingestion does, its readers' SQL is out of date too.
    is_seed = catalog.property(urn, "node_type") == "seed"
    real = (asset for asset in catalog.members(urn) if is_seed or urns.platform(asset.urn) != "dbt")
    kept = () if catalog.sql(urn) else (column.name for asset in real for column in asset.columns)
    return {name.casefold() for name in names} - {name.casefold() for name in kept}


def _awaiting_ingestion(catalog: Catalog, urn: str) -> set[str]:
    """Returns the columns that dbt still shows the table to have.

    If the warehouse has lost one, dbt has not been ingested since, so its readers' SQL is out of date too.
    """
    models = (asset for asset in catalog.members(urn) if urns.platform(asset.urn) == "dbt" and asset.sql)
    listed = {column.name.casefold() for asset in models for column in asset.columns}
    return listed and listed & selected_columns(catalog, urn)


def _readers_of_table(catalog: Catalog, urn: str) -> Iterator[BrokenReader]:
    twins = catalog.twins(urn)
    name = bare_name(urns.qualified_name(twins[-1]))
    readers = (reader for twin in twins for reader in catalog.dangling.get(twin, ()))
    for reader in dict.fromkeys([*readers, *catalog.downstreams(urn)]):
        for sql in catalog.sql(reader) if catalog.members(reader) else ():
            if line := _line_naming_table(catalog, reader, sql, twins[-1]):
                yield located(catalog, reader, sql, line, "", name, f"reads `{name}`")


def _line_naming_table(catalog: Catalog, reader: str, sql: Sql, table: str) -> int | None:
    from analysis.sql.missing import line_reading

    try:
        return line_reading(sql.text, sql_context(catalog, reader).dialect, urns.qualified_name(table))
    except UnreadableSqlError:
        return None


class _ReaderSearch:
    """Walks down from a table, on through each reader whose star hands the loss on."""

    def __init__(self, catalog: Catalog, urn: str, gone: set[str]) -> None:
        self._catalog, self._changed = catalog, urn
        self._lost: dict[str, dict[str, str]] = {urn: {name: name for name in gone}}
        self._guessed: set[str] = set()  # Tables that lose columns only if unreadable SQL hands them on.
        self._found: dict[str, list[BrokenReader]] = {}
        self._waiting = deque(catalog.downstreams(urn))

    def run(self) -> Breakage:
        while self._waiting:
            reader = self._waiting.popleft()
            statements = [sql for sql in self._catalog.sql(reader) if sql.language == "sql"]
            found = [broken for sql in statements for broken in self._in_sql(reader, sql)]
            if not statements or urns.entity_type(reader) == AssetType.CHART:
                found += self._without_sql(reader)
            first: dict[str, BrokenReader] = {}
            for broken in sorted(found, key=lambda broken: (not broken.is_certain, broken.line or 0)):
                first.setdefault(broken.column, broken)
            self._found[reader] = list(first.values())
        lost = {table: names for table, names in self._lost.items() if table not in self._guessed}
        return Breakage(tuple(broken for found in self._found.values() for broken in found), lost)

    def _in_sql(self, reader: str, sql: Sql) -> Iterator[BrokenReader]:
        from analysis.sql.missing import effect_of_loss

        context = sql_context(self._catalog, reader)
        lost = {name: self._lost[table] for name, table in context.tables.items() if table in self._lost}
        try:
            effect = effect_of_loss(sql.text, context.dialect, context.schemas, lost)
        except UnreadableSqlError as error:
            yield from self._in_unreadable(reader, sql.text, f"its SQL {error}")
            return
        for table, column, line, in_set_operation in effect.failures:
            source = context.tables[table]
            does = f"reads `{column}`"
            if in_set_operation:
                does = f"has a `*` that lacks `{column}`, unlike the other side of its set operation"
            if source != self._changed:
                does += f" from {self._catalog.name(source)}"
            word = "" if in_set_operation else column.rpartition(".")[2]
            origin, is_certain = lost[table][column], source not in self._guessed
            yield located(self._catalog, reader, sql, line, origin, word, does, is_certain)
        for output, (table, column) in effect.lost_outputs.items():
            for target in _tables_of(self._catalog, reader):
                self._lose(target, {output: lost[table][column]}, context.tables[table] in self._guessed)

    def _in_unreadable(self, reader: str, text: str, why: str) -> Iterator[BrokenReader]:
        """Goes by the words in the text, which can show only that the reader may fail."""
        lost, bare = self._lost_above(reader), _without_comments(text)
        words = set(_WORD.findall(bare.casefold()))
        for column, origin in lost.items():
            if words.issuperset(_WORD.findall(column.rpartition(".")[2])):
                how = f"it mentions `{column}`, and {why}"
                yield BrokenReader(
                    self._catalog.ref(reader), origin, how, False, _file(self._catalog, reader)
                )
        for target in _tables_of(self._catalog, reader):
            # A macro may list the columns, so one that the table has and its text lacks may be handed on too.
            held = {
                name: lost[name] for name in lost if name not in words and self._catalog.locate(target, name)
            }
            if passed_on := lost if _ANY_COLUMN.search(bare) else held:
                self._lose(target, passed_on, is_guess=True)

    def _without_sql(self, reader: str) -> Iterator[BrokenReader]:
        """Goes by recorded column lineage. A chart's names its fields, but a table's may stem from a star."""
        catalog = self._catalog
        if code := catalog.property(reader, "template"):
            yield from self._in_unreadable(reader, code, "its code cannot be followed")
        is_chart = urns.entity_type(reader) in (AssetType.CHART, AssetType.DASHBOARD)
        for edge in (edge for asset in catalog.members(reader) for edge in asset.column_edges):
            source, column = catalog.node(edge.source), edge.source_column.casefold()
            if source != reader and (origin := self._lost.get(source, {}).get(column)):
                field_name = f"`{catalog.name(source)}.{edge.source_column}`"
                how = f"it shows {field_name}" if is_chart else f"its lineage names {field_name}"
                yield BrokenReader(catalog.ref(reader), origin, how, is_chart and source not in self._guessed)

    def _lost_above(self, reader: str) -> dict[str, str]:
        above = (self._lost.get(table, {}) for table in self._catalog.upstreams(reader))
        return {column: origin for lost in above for column, origin in lost.items()}

    def _lose(self, table: str, columns: Mapping[str, str], is_guess: bool) -> None:
        if is_guess and table not in self._lost:
            self._guessed.add(table)
        known = self._lost.setdefault(table, {})
        if not known.keys() >= columns.keys():
            known.update(columns)
            self._waiting += (urn for urn in self._catalog.downstreams(table) if urn not in self._waiting)


def located(
    catalog: Catalog,
    reader: str,
    sql: Sql,
    line: int | None,
    column: str,
    word: str,
    does: str,
    is_certain: bool = True,
) -> BrokenReader:
    """Describes a failure at a line of compiled SQL, by the line that its author wrote if there is one."""
    file, template = _file(catalog, reader), catalog.property(reader, "template") or sql.written
    written = _written_line(template, sql.text, line, word) if template and line else None
    if written:
        where = f"line {written} of {file or 'its SQL'}"
    else:
        where = f"{f'line {line} of ' if line else ''}its {'compiled ' if template else ''}SQL"
    shown_line = written if file else written or line
    return BrokenReader(catalog.ref(reader), column, f"{where} {does}", is_certain, file, shown_line)


def _written_line(template: str, compiled: str, line: int, word: str) -> int | None:
    """Finds the line of the template that holds the word and is most like that line of the compiled SQL."""
    if template == compiled:
        return line
    holds = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)" if word else r"\*", re.IGNORECASE).search
    written, built = (
        {number: text for number, text in enumerate(_without_comments(sql).split("\n"), 1) if holds(text)}
        for sql in (template, compiled)
    )
    if line not in built:
        return None
    if len(written) == len(built):
        return list(written)[list(built).index(line)]
    likeness = {
        number: SequenceMatcher(None, text.strip()[:500], built[line].strip()[:500]).ratio()
        for number, text in list(written.items())[:_MOST_CANDIDATE_LINES]
    }
    return max(likeness, key=likeness.__getitem__, default=None)


def _without_comments(text: str) -> str:
    """Blanks the comments, and keeps each line where it is."""
    return _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)


def _file(catalog: Catalog, urn: str) -> str:
    return catalog.property(urn, "dbt_file_path")


def _tables_of(catalog: Catalog, reader: str) -> list[str]:
    """Returns the table that a reader's SQL defines: itself, or a job's output if it has just one."""
    if urns.entity_type(reader) == AssetType.DATASET:
        return [reader]
    outputs = catalog.downstreams(reader, AssetType.DATASET)
    return outputs if len(outputs) == 1 else []
