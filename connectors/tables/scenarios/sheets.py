"""The tables of one scenario, with their columns found by name and read under its options."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.frames import name_key, suggestion
from analysis.leakage.rebuild.inputs import Int64Array
from connectors.tables.columns import TableColumn
from connectors.tables.frames import read_columns
from connectors.tables.scenarios.spec import ScenarioSpec
from connectors.tables.scenarios.times import TimeStyle, read_times


@dataclass(frozen=True)
class Sheet:
    source: str
    names: tuple[str, ...]
    columns: list[TableColumn]

    def column(self, name: str) -> TableColumn:
        found = [column for column in self.columns if column.name == name]
        found = found or [column for column in self.columns if name_key(column.name) == name_key(name)]
        if len(found) > 1 or (found and f"{found[0].name} (2)" in self.names):
            raise HeadwaterError(f"{self.source} has more than one column named {name!r}. Rename one.")
        if found:
            return found[0]
        advice = suggestion(name, self.names) or "Check the scenario against its header."
        raise HeadwaterError(f"{self.source} has no column named {name!r}. {advice}")


@dataclass
class ScenarioReader:
    """Reads a scenario's tables and times under its options, and collects remarks for the report."""

    spec: ScenarioSpec
    paths: Mapping[str, Path]  # By the name that the scenario gives.
    remarks: list[str] = field(default_factory=list)
    _styles: set[TimeStyle] = field(default_factory=set)

    def sheet(self, name: str, only: Collection[str] | None) -> Sheet:
        names, columns = read_columns(self.paths[name], only)
        # A sheet is only read if it has the columns that the scenario names, so its first line is a header.
        return Sheet(name, names, [replace(column, source=name, number=None) for column in columns])

    def is_categorical(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.spec.categorical)

    def times(self, column: TableColumn) -> Int64Array:
        times, styles = read_times(column, self.spec.timezone or "UTC", self.spec.date_order)
        self._styles |= styles
        if {TimeStyle.ZONED, TimeStyle.LOCAL} <= self._styles and not self.spec.timezone:
            self.remarks.append(
                "Some times name a zone and others do not. Those are read as UTC, unless `timezone` is set."
            )
        if styles == {TimeStyle.DATE}:
            self.remarks.append(
                f"{column.source} has dates with no time of day, which are read as midnight. "
                "A record from later on a decision's own day can pass as known."
            )
        return times


def locate(scenario: Path, name: str) -> Path:
    """Finds a table by its path from the scenario's folder, which may have been written on Windows."""
    try:
        for path in (scenario.parent / name, scenario.parent / name.replace("\\", "/")):
            if path.is_file():
                return path
    except OSError as error:
        raise HeadwaterError(f"{scenario}: {name!r} cannot be read: {error.strerror}.") from None
    raise HeadwaterError(
        f"{scenario} names {name!r}, but there is no file {scenario.parent / name}. "
        "Give a CSV or Parquet file, by its path from the scenario's folder."
    )
