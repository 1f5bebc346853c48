"""Reads a team's own list of past changes and incidents from one CSV file."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from pathlib import Path
from zoneinfo import ZoneInfo

from analysis.catalog import urns
from analysis.changes import Change, Kind
from analysis.errors import HeadwaterError
from analysis.graph.names import Names, Target
from analysis.incidents.facts import Backlog, OldChange, OldIncident
from analysis.progress import tracked
from analysis.wording import count, listed, shortened
from connectors.privacy import withholding_cells
from connectors.tables.backlog.names import find_assets, find_users
from connectors.tables.backlog.words import Heading, columns_by_field, kind_of, says_no, yes_or_no
from connectors.tables.columns import TableColumn, is_gap, list_names, with_header_confirmed
from connectors.tables.table import Table, read_table
from connectors.tables.times import DateOrder, parse_times

MAX_ROWS = 5000

_LONGEST_TEXT = 200
_REQUIRED = (Heading.DATE, Heading.ASSET, Heading.KIND)


@withholding_cells()
def read_backlog(
    path: Path,
    names: Names,
    now: datetime,
    timezone: str = "UTC",
    date_order: DateOrder | None = None,
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> Backlog:
    """Reads the changes and incidents, each oldest first. Raises HeadwaterError for the first fault."""
    table = read_table(path)
    if len(table.rows) > MAX_ROWS:
        raise HeadwaterError(
            f"{path}, line {table.lines[MAX_ROWS]}: its {len(table.rows):,} rows pass the limit of "
            f"{MAX_ROWS:,}. Split the file by date, and import each part."
        )
    parser = _RowParser(table, names, now, timezone, date_order, aliases or {})
    _check_footer(table)
    rows = [parser.row(index) for index in tracked(range(len(table.rows)), "Importing rows")]
    distinct = list(dict.fromkeys(rows))
    changes, incidents = _numbered(distinct)
    remarks = [*parser.remarks(), *_remarks_on_bias(changes, incidents)]
    if repeats := len(rows) - len(distinct):
        remarks.append(f"Left out: {count(repeats, 'duplicate row')}.")
    return Backlog(path.name, changes, incidents, tuple(remarks))


@dataclass(frozen=True, slots=True)
class _Row:
    """One row's change and incident. The deploy and the cause are numbered once every row is known."""

    change: OldChange | None
    deploy: Hashable
    incident: OldIncident | None


@dataclass(frozen=True)
class _Stacked(TableColumn):
    """Columns end to end, so that a date in either settles the order of day and month for both."""

    parts: Sequence[TableColumn] = ()

    def error(self, index: int, problem: str) -> HeadwaterError:
        part, row = divmod(index, len(self.parts[0].cells))
        return self.parts[part].error(row, problem)


class _RowParser:
    """Parses the rows of the file, and collects remarks on what it could not use."""

    def __init__(
        self,
        table: Table,
        names: Names,
        now: datetime,
        timezone: str,
        date_order: DateOrder | None,
        aliases: Mapping[str, Sequence[str]],
    ) -> None:
        columns = table.columns()
        found = columns_by_field(columns)
        if len(found) > 1:
            columns = with_header_confirmed(columns)
            found = columns_by_field(columns)
        _check_header(found, columns)
        blank = [""] * len(table.rows)
        self._columns = {
            f: found.get(f) or TableColumn(table.source, f.value, blank, table.lines) for f in Heading
        }
        self._unused = [column for column in columns if column not in found.values()]
        self._names, self._now = names, now
        self._targets: dict[str, Target] = {}
        self._unknown: list[str] = []
        authors = {self._words(Heading.AUTHOR, row) for row in range(len(blank))}
        self._users = find_users(names.graph.catalog, authors - {""}, aliases)
        dates = [self._columns[Heading.DATE], self._columns[Heading.INCIDENT_DATE]]
        cells = [cell for column in dates for cell in column.cells]
        both = _Stacked(table.source, Heading.DATE, cells, table.lines * 2, parts=dates)
        # Rows are no series: a time that repeats is one deploy, not the hour when clocks go back.
        times = parse_times(both, timezone, date_order, groups=range(len(cells)))
        self._times = {Heading.DATE: times[: len(blank)], Heading.INCIDENT_DATE: times[len(blank) :]}
        self._zone = ZoneInfo("UTC" if timezone.upper() == "UTC" else timezone)

    def row(self, row: int) -> _Row:
        # In a list of incidents, the asset column says where each one struck.
        is_change = any(self._text(field, row) for field in (Heading.DATE, Heading.KIND))
        if not is_change and self._text(Heading.INCIDENT_DATE, row):
            return _Row(None, None, self._incident(row, None))
        old = self._change(row)
        author = old.author.casefold()
        unnamed_deploy = old.at, author, "" if author else old.change.urn
        deploy = self._text(Heading.DEPLOY, row).casefold() or unnamed_deploy
        return _Row(old, deploy, self._incident(row, old))

    def remarks(self) -> list[str]:
        remarks = []
        if self._unknown:
            remarks.append(
                f"Not in the catalog, and kept as written: {count(len(self._unknown), 'name')} "
                f"({listed([shortened(name, 60) for name in self._unknown], 5)})."
            )
        if self._unused:
            remarks.append(f"Columns that were not read: {list_names(self._unused)}.")
        return remarks

    def _change(self, row: int) -> OldChange:
        for field in _REQUIRED:
            if not self._text(field, row):
                raise self._columns[field].error(
                    row,
                    f"leaves this change without its {field}. Fill it in, or for an incident of unknown "
                    "cause fill in only the incident columns.",
                )
        at, target = self._time(Heading.DATE, row), self._target(Heading.ASSET, row)
        kind = kind_of(self._text(Heading.KIND, row))
        if kind is None:
            raise self._columns[Heading.KIND].error(
                row, f"is no kind of change. Use one of: {', '.join(Kind)}."
            )
        column = self._words(Heading.COLUMN, row) or target.column
        words = self._words(Heading.DESCRIPTION, row) or _described(kind, column)
        summary = f"{self._name(target.urn)}: {words}"
        change = Change(target.urn, kind, column, None, None, summary, (column,) if column else ())
        documented = yes_or_no(self._columns[Heading.DOCUMENTED], row)
        left = yes_or_no(self._columns[Heading.AUTHOR_LEFT], row)
        author = self._words(Heading.AUTHOR, row)
        return OldChange(at, change, 0, self._users.get(author, author), documented, bool(left))

    def _incident(self, row: int, cause: OldChange | None) -> OldIncident | None:
        dates, title = self._columns[Heading.INCIDENT_DATE], self._words(Heading.INCIDENT_TITLE, row)
        if not self._text(Heading.INCIDENT_DATE, row):
            if self._text(Heading.INCIDENT_ASSET, row) or (title and not says_no(title)):
                raise dates.error(row, "leaves this row's incident without a date. Fill it in.")
            return None
        at = self._time(Heading.INCIDENT_DATE, row)
        if cause and at < cause.at:
            # A date without a time means some time that day.
            if at != datetime.combine(cause.at.astimezone(self._zone), time(), self._zone):
                raise dates.error(row, "is before the change that caused it. Correct either date.")
            at = cause.at
        place = next((f for f in (Heading.INCIDENT_ASSET, Heading.ASSET) if self._text(f, row)), None)
        if place is None:
            raise self._columns[Heading.INCIDENT_ASSET].error(
                row, "leaves this incident without an asset. Name the table, model or dashboard that failed."
            )
        asset = self._target(place, row).urn
        title = title or ("" if cause else self._words(Heading.DESCRIPTION, row))
        return OldIncident(at, asset, title or f"Incident on {self._name(asset)}")

    def _text(self, field: Heading, row: int) -> str:
        cell = self._columns[field].cells[row]
        return "" if is_gap(cell) else " ".join(str(cell).split())

    def _words(self, field: Heading, row: int) -> str:
        return shortened(self._text(field, row), _LONGEST_TEXT)

    def _time(self, field: Heading, row: int) -> datetime:
        at = self._times[field][row]
        if at is None or at > self._now:
            raise self._columns[field].error(row, "is in the future. Correct it, or remove the row.")
        return at

    def _name(self, asset: str) -> str:
        return self._names.graph.catalog.name(asset) if urns.is_urn(asset) else asset

    def _target(self, field: Heading, row: int) -> Target:
        text = self._text(field, row)
        if text.casefold() not in self._targets:
            matches = find_assets(self._names, text)
            if len(matches) > 1:
                choices = ", ".join(self._names.spell(target) for target in matches[:5])
                raise self._columns[field].error(
                    row, f"matches {len(matches)} assets. Use one of: {choices}."
                )
            if not matches:
                self._unknown.append(text)
            self._targets[text.casefold()] = matches[0] if matches else Target(text)
        return self._targets[text.casefold()]


def _check_header(found: dict[Heading, TableColumn], columns: list[TableColumn]) -> None:
    missing = [field.value for field in _REQUIRED if field not in found]
    only_incidents = Heading.INCIDENT_DATE in found and found.keys().isdisjoint((Heading.DATE, Heading.KIND))
    if missing and not only_incidents:
        raise HeadwaterError(
            f"{columns[0].source} has no column for {listed(missing)}; it has {list_names(columns)}. "
            "Name them date, asset and kind for changes, or incident_date and incident_asset for incidents."
        )


def _check_footer(table: Table) -> None:
    """Refuses a change in the last rows that has words for its date, and so was taken for a footnote."""
    for record in table.footer:
        if len(record.filled()) >= len(_REQUIRED) and any(map(kind_of, record.cells)):
            raise HeadwaterError(
                f"{table.source}, line {record.line}: the row has no date. Write it like 2024-01-31 14:30."
            )


def _described(kind: Kind, column: str | None) -> str:
    noun, verb = kind.replace("sql", "SQL").split("_")
    if column is None:
        return f"{noun} {verb}"
    return f"column `{column}` was {verb}" if noun == "column" else f"{noun} {verb} on `{column}`"


def _numbered(rows: Sequence[_Row]) -> tuple[tuple[OldChange, ...], tuple[OldIncident, ...]]:
    """Numbers the deploys and links incidents to their causes. A change on two rows counts once."""
    listed_changes = dict.fromkeys((row.change, row.deploy) for row in rows if row.change)
    ordered = sorted(listed_changes, key=lambda pair: pair[0].at)
    places: dict[Hashable, int] = {pair: index for index, pair in enumerate(ordered)}
    numbers: dict[Hashable, int] = {}
    changes = tuple(replace(old, deploy=numbers.setdefault(key, len(numbers))) for old, key in ordered)
    explained = {row.incident for row in rows if row.change}
    incidents = [
        replace(row.incident, cause=places.get((row.change, row.deploy)))
        for row in rows
        if row.incident and (row.change or row.incident not in explained)
    ]
    return changes, tuple(sorted(incidents, key=lambda incident: incident.at))


def _remarks_on_bias(changes: Sequence[OldChange], incidents: Sequence[OldIncident]) -> list[str]:
    harmful = {changes[incident.cause].deploy for incident in incidents if incident.cause is not None}
    if changes and harmful == {old.deploy for old in changes}:
        return [
            "Every change here led to an incident. A list of only the bad changes overstates the rates: "
            "add the harmless ones from the same period."
        ]
    if changes and not harmful:
        return [
            "No change here led to an incident, so all will count as harmless. "
            "If some did harm, fill in incident_date on their rows."
        ]
    return []
