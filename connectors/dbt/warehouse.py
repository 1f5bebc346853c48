"""What a template can ask the warehouse about its tables, for something else to answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from connectors.dbt.templates import DbtRelation


@dataclass(frozen=True)
class DbtColumn:
    """A column as `adapter.get_columns_in_relation` gives it."""

    column: str
    dtype: str = "text"
    dialect: str | None = None
    char_size = numeric_precision = numeric_scale = None

    @property
    def name(self) -> str:
        return self.column

    @property
    def data_type(self) -> str:
        return self.dtype

    @property
    def quoted(self) -> str:
        return str(DbtRelation((self.column,), self.dialect))

    def is_string(self) -> bool:
        return self._is("n?(var)?char|text|string")

    def is_integer(self) -> bool:
        return self._is(r"(u?(big|small|tiny|huge))?int(eger|\d+)?\b")

    def is_float(self) -> bool:
        return self._is("float|double|real")

    def is_numeric(self) -> bool:
        return self._is("numeric|decimal|number")

    def is_number(self) -> bool:
        return self.is_integer() or self.is_float() or self.is_numeric()

    def string_size(self) -> int:
        return 256

    def _is(self, family: str) -> bool:
        return bool(re.match(family, self.dtype, re.IGNORECASE))


class KnownTables(Protocol):
    """Answers in place of the warehouse."""

    def named(self, parts: Sequence[str]) -> DbtRelation | None:
        """Returns the project's table of that database, schema and name."""

    def columns(self, relation: object) -> list[DbtColumn] | None:
        """Returns a table's columns, or None unless all of them are known."""

    def may_have(self, relation: object, column: str) -> bool:
        """Says whether a table can have the column, which it cannot if the edit took it away."""
