"""Works out each model's columns from its SQL, since a manifest lists only the documented ones."""

import re
from collections.abc import Sequence

from analysis.catalog import urns
from analysis.sql.lineage import lineage
from connectors.dbt.project import ProjectState

# Stands in a schema for the columns that nothing names, so that a star carries the doubt downstream.
_UNKNOWN = "headwater_unknown_columns"
_STAR = re.compile(
    r"(?:select|distinct|,)\s*((?:\w+\.)?\*(?:\s*(?:exclude|except|rename)\b\s*(?:\([^)]*\)|\w+))?)", re.I
)


class ModelColumns:
    """The columns of one state of a project. Models are derived after those that they read."""

    def __init__(self, project: ProjectState) -> None:
        self._project = project
        self._tables: dict[str, list[str]] = {}

    def of(self, urn: str) -> list[str]:
        return [name for name in self._tables.get(urn, ()) if name != _UNKNOWN]

    def is_partial(self, urn: str) -> bool:
        return _UNKNOWN in self._tables.get(urn, [_UNKNOWN])

    def assume(self, urn: str, names: Sequence[str]) -> None:
        self._tables[urn] = list(names) or [_UNKNOWN]

    def derive(self, urn: str, sql: str) -> None:
        """Works out a model's columns from its SQL. Raises UnreadableSqlError."""
        schemas = {
            urns.qualified_name(table): self._tables[table] if self.of(table) else []
            for table in self._project.parents(urn)
        }
        outputs = lineage(sql, self._project.dialect, schemas).outputs
        self._tables[urn] = [_UNKNOWN if name.casefold() in ("*", _UNKNOWN) else name for name in outputs]

    def complete(self, urn: str, names: Sequence[str]) -> None:
        """Takes `names` for what the SQL leaves unnamed."""
        named = {name.casefold() for name in self.of(urn)}
        self._tables[urn] = [*self.of(urn), *(name for name in names if name.casefold() not in named)]


def stars(sql: str) -> set[str]:
    return {"".join(star.split()).casefold() for star in _STAR.findall(sql)}
