"""The interface of a query, and what it is answered from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Generic, TypeVar

from analysis.catalog.catalog import Catalog
from analysis.errors import HeadwaterError
from analysis.graph.names import Names

if TYPE_CHECKING:
    from analysis.findings.assessment import AssessmentContext
    from connectors.authorship import Authorship
    from ledger.context import ContextLoader
    from ledger.database import Database
    from ledger.privacy import Viewer

Result = TypeVar("Result")


class PrivateError(HeadwaterError):
    """The answer is about a finding that went to a channel which the asker cannot read."""


@dataclass(frozen=True)
class RecordAccess:
    """The bot's database, as one reader may see it, and the settings by which it is read."""

    database: "Database"
    viewer: "Viewer"
    context_loader: "ContextLoader"
    authorship: "Authorship"
    metrics: Sequence[str]
    timezone: str

    def metric_among(self, spellings: Sequence[str]) -> str:
        """Returns the declared metric that one of these names, if any does."""
        asked = [name.casefold() for name in spellings]
        return next((name for name in self.metrics if name.casefold() in asked), "")


@dataclass(frozen=True)
class QueryContext:
    """One state of the catalog, from the mirror or from files, and the way to the records."""

    names: Names
    now: datetime
    records: Callable[[], RecordAccess]  # It raises HeadwaterError where there is no database.
    swept_at: datetime | None = None
    sweep_error: str | None = None

    @property
    def catalog(self) -> Catalog:
        return self.names.graph.catalog

    def assessment(self) -> "AssessmentContext":
        records = self.records()
        return records.database.query(records.context_loader.load, self.names, self.now, self.sweep_error)


class Query(ABC, Generic[Result]):
    """A question. Each is a frozen dataclass of its arguments."""

    @abstractmethod
    def answer(self, context: QueryContext) -> Result:
        """Raises HeadwaterError, with a message for the asker, if it has no answer."""
