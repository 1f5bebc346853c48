"""The tables of one scenario, with their columns found by name and read under its options."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.frames import name_key, suggestion
from analysis.leakage.rebuild.inputs import Whole
from connectors.frames import read_columns
from connectors.scenarios.plain_csv import read_plain_csv
from connectors.scenarios.shapes import Layout
from connectors.scenarios.times import Style, read_times
from connectors.tabular import Column


@dataclass(frozen=True)
class Sheet:
    source: str
    names: tuple[str, ...]
    columns: list[Column]

    def column(self, name: str) -> Column:
        found = [column for column in self.columns if column.name == name]
        found = found or [column for column in self.columns if name_key(column.name) == name_key(name)]
        if len(found) > 1 or (found and f"{found[0].name} (2)" in self.names):
            raise HeadwaterError(f"{self.source} has more than one column named {name!r}. Rename one.")
        if found:
            return found[0]
        advice = suggestion(name, self.names) or "Check the scenario against its header."
        raise HeadwaterError(f"{self.source} has no column named {name!r}. {advice}")


@dataclass
class Reading:
    layout: Layout
    paths: Mapping[str, Path]  # By the name that the scenario gives.
    remarks: list[str] = field(default_factory=list)
    _styles: set[Style] = field(default_factory=set)

    def sheet(self, name: str, time: str, only: Collection[str] | None) -> Sheet:
        path = self.paths[name]
        names, columns = read_plain_csv(path, time, only) or read_columns(path, only)
        # A sheet is only read if it has the columns that the scenario names, so its first line is a header.
        return Sheet(name, names, [replace(column, source=name, number=None) for column in columns])

    def is_categorical(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.layout.categorical)

    def times(self, column: Column) -> Whole:
        times, styles = read_times(column, self.layout.timezone or "UTC", self.layout.date_order)
        self._styles |= styles
        if {Style.ZONED, Style.LOCAL} <= self._styles and not self.layout.timezone:
            self.remarks.append(
                "Some times name a zone and others do not. Those are read as UTC, unless `timezone` is set."
            )
        if styles == {Style.DATE}:
            self.remarks.append(
                f"{column.source} has dates with no time of day, which are read as midnight. "
                "A record from later on a decision's own day can pass as known."
            )
        return times


def locate(scenario: Path, name: str) -> Path:
    """Relative to the scenario, which may have been written on Windows."""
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
