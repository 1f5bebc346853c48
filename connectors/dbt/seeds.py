"""What an edit does to a seed, read from its CSV file. No cell's value leaves this module."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

from analysis.errors import HeadwaterError
from connectors.dbt.project import ProjectState
from connectors.files.bounded import read_bounded
from connectors.privacy import withholding_cells
from connectors.tables.table import MAX_BYTES, read_records


class SeedFile:
    """A seed on one side. It has no content unless the file that the manifest was built from is at hand."""

    def __init__(self, project: ProjectState, urn: str) -> None:
        self._node = project.nodes[urn]
        self._path = project.checkout.file(self._node) if project.checkout else None
        self.checksum = self._node.checksum.get("checksum", "")
        # In place of a checksum, dbt records the path of a seed of over a megabyte.
        self.is_large = self._node.checksum.get("name") == "path"

    @cached_property
    def lines(self) -> list[bytes] | None:
        with suppress(HeadwaterError):
            if self._path and self._path.is_file():
                content = read_bounded(self._path, MAX_BYTES, to_shrink="").strip()
                # dbt's versions differ in whether they translate line ends first.
                forms = (content, content.replace(b"\r\n", b"\n"))
                if self.is_large or self.checksum in (sha256(form).hexdigest() for form in forms):
                    return content.removeprefix(b"\xef\xbb\xbf").splitlines()
        return None

    @cached_property
    def columns(self) -> dict[str, list[str]] | None:
        """Returns the cells of each column. As dbt does, it takes the first line for the header."""
        with suppress(HeadwaterError), withholding_cells():
            if self._path and self.lines:
                (header, *rows), delimiter = read_records(self._path)
                if delimiter == (self._node.config.get("delimiter") or ","):
                    return {
                        name: [row.cell(at) for row in rows] for at, name in enumerate(header.cells) if name
                    }
        return None


@dataclass(frozen=True)
class SeedEdit:
    renamed: dict[str, str] = field(default_factory=dict)  # The new name of each old one.
    has_other_rows: bool = True
    affected: tuple[str, ...] = ()  # The columns whose cells differ. Empty means any.


def is_seed_edited(old: SeedFile, new: SeedFile) -> bool | None:
    """Says whether the file differs by more than line ends and the order of rows, if that is known."""
    if old.checksum == new.checksum and not new.is_large:
        return False
    if old.lines is None or new.lines is None:
        return None if old.is_large and new.is_large else True
    return old.lines[:1] != new.lines[:1] or Counter(old.lines) != Counter(new.lines)


def seed_edit(old: SeedFile, new: SeedFile) -> SeedEdit:
    """Compares two files that differ. A column was renamed if a new one has all its cells."""
    if old.columns is None or new.columns is None:
        return SeedEdit()
    was, now = ({name.casefold(): name for name in columns} for columns in (old.columns, new.columns))
    kept = {was[key]: now[key] for key in was if key in now}
    added = [now[key] for key in now if key not in was]
    renamed = {}
    for name in (was[key] for key in was if key not in now):
        cells = old.columns[name]
        if successor := next((other for other in added if any(cells) and new.columns[other] == cells), None):
            renamed[name] = successor
            added.remove(successor)
    differing = tuple(after for name, after in kept.items() if old.columns[name] != new.columns[after])
    lengths = {len(cells) for columns in (old.columns, new.columns) for cells in columns.values()}
    if len(lengths) > 1:
        return SeedEdit(renamed)
    # The reader trims cells, so with the same header and the same cells, their spaces were edited.
    return SeedEdit(renamed, bool(differing) or list(was) == list(now), differing)


def may_lose_values(old: SeedFile, new: SeedFile) -> bool:
    """Says whether a column that stays may have lost every cell with some value."""
    if old.columns is None or new.columns is None:
        return True
    now = {name.casefold(): set(cells) for name, cells in new.columns.items()}
    kept = ((cells, now.get(name.casefold())) for name, cells in old.columns.items())
    return any(later is not None and not later.issuperset(cells) for cells, later in kept)
