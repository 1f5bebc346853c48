"""A quick way through a CSV file as a program writes it. Any doubt leaves the file to the table reader."""

import csv
from collections.abc import Collection
from pathlib import Path

from analysis.frames import name_key
from connectors.bounded import FileError, read_bounded
from connectors.tabular import Column
from connectors.tabular.columns import distinct_names
from connectors.tabular.table import MAX_COLUMNS, MAX_LINES
from connectors.tabular.text import MAX_BYTES


def read_plain_csv(
    path: Path, time: str, only: Collection[str] | None
) -> tuple[tuple[str, ...], list[Column]] | None:
    """An ISO `time` on every line below the first shows that none is a title, a total or a note."""
    import pyarrow
    from pyarrow import compute
    from pyarrow import csv as arrow_csv

    try:
        data = read_bounded(path, MAX_BYTES, to_shrink="")
        if data.count(b"\n") > MAX_LINES:
            return None
        if not data.isascii() or b"\0" in data or b' "' in data or data.count(b'"') % 2:
            return None
        names = tuple(next(csv.reader([data[: data.find(b"\n")].decode()])))
        if time not in names or names != distinct_names(names) or len(names) > MAX_COLUMNS:
            return None
        keys = set(map(name_key, names if only is None else only))
        wanted = [name for name in names if name_key(name) in keys]
        as_text = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, pyarrow.string()), include_columns=wanted
        )
        # An Arrow thread that still holds Python's bytes when the program exits aborts it.
        table = arrow_csv.read_csv(str(path), arrow_csv.ReadOptions(use_threads=False), None, as_text)
        is_iso = compute.match_substring_regex(table[time], r"^\d{4}-\d\d-\d\d")
    except (FileError, OSError, csv.Error, pyarrow.ArrowException):
        return None
    lines = range(2, data.count(b"\n") + (not data.endswith(b"\n")) + 1)
    if len(lines) != table.num_rows or not compute.all(is_iso).as_py():
        return None
    cells = (compute.utf8_trim_whitespace(table[name]).to_numpy().tolist() for name in wanted)
    return names, [Column(str(path), name, own, lines) for name, own in zip(wanted, cells, strict=True)]
