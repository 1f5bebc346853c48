"""Where a command gets its catalog: metadata files, or else the mirror."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from analysis.catalog.catalog import Catalog
from analysis.catalog.usage import Usage, usage_by_node
from analysis.changes.memory import dated
from analysis.errors import HeadwaterError
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.wording import span
from connectors.datahub.aspects import to_assets
from connectors.datahub.files import each_entity
from headwater.cli.commands.output import working
from headwater.configuration import Configuration
from queries.query import QueryContext, RecordAccess

if TYPE_CHECKING:
    from ledger.database import Database
    from ledger.mirror import Mirror


class CatalogSource(AbstractContextManager["CatalogSource"]):
    """Opens the database or reads the files when first asked to, and keeps them for later questions."""

    def __init__(self, configuration: Configuration, files: Sequence[Path] = ()) -> None:
        self.configuration = configuration
        self.files = files
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._opened: tuple[Database, Mirror] | None = None

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        """Closes the database, and words a failure of it. The next question opens it again."""
        with self._lock:
            self._opened = None
            self._stack.__exit__(kind, error, trace)

    @property
    def database(self) -> "Database":
        return self._open()[0]

    @cached_property
    def states(self) -> list[Catalog]:
        """The catalog after each of the files."""
        earlier = (from_files(self.files[:n], self.configuration) for n in range(1, len(self.files)))
        return [*earlier, self._of_files.graph.catalog]

    def view(self) -> QueryContext:
        if self.files:
            return self.context(self._of_files)
        try:
            return self.mirrored()
        except HeadwaterError as error:
            raise HeadwaterError(f"{error} Or read a metadata file with --catalog.") from None

    def mirrored(self, or_empty: bool = False) -> QueryContext:
        with working("Reading the mirror"):
            held = self._open()[1].snapshot().whole()
        if not (held.generation or or_empty):
            raise HeadwaterError("The mirror is empty until `headwater run` has swept DataHub.")
        return self.context(held.names, held.swept_at, held.error)

    def context(
        self, names: Names, swept_at: datetime | None = None, error: str | None = None
    ) -> QueryContext:
        def records() -> RecordAccess:
            from ledger.privacy import for_operator

            return self.configuration.records(
                for_operator(self.database, names), self.configuration.authorship()
            )

        return QueryContext(names, datetime.now(UTC), records, swept_at, error)

    @cached_property
    def _of_files(self) -> Names:
        with working("Following the lineage"):
            return Names(Graph(from_files(self.files, self.configuration)))

    def _open(self) -> "tuple[Database, Mirror]":
        if self.files:
            raise HeadwaterError(
                "That needs the bot's database, and metadata files were given in its place. "
                "Start Headwater without --catalog."
            )
        from headwater.engines import open_database
        from ledger.mirror import Mirror

        with self._lock:
            if self._opened is None:
                database = self._stack.enter_context(open_database(self.configuration))
                self._opened = database, Mirror(database, self.configuration.serving)
            return self._opened


def from_files(paths: Sequence[Path], configuration: Configuration) -> Catalog:
    with working("Reading the catalog") as status:

        def progress(path: Path, share: float) -> None:
            status.text, status.share = f"Reading {path.name}", share

        observed: dict[str, int] = {}
        assets = to_assets(each_entity(paths, progress, observed))
        status.text, status.share = f"Indexing {len(assets):,} entities", None
        return Catalog((dated(asset, observed.get(asset.urn, 0)) for asset in assets), configuration.serving)


def usage_in(paths: Sequence[Path], catalog: Catalog) -> dict[str, Usage]:
    """Returns the recent use of each node, from the usage statistics in metadata files."""
    from connectors.datahub.usage import usage_in_files

    # A pipe was used up when the catalog was read from it.
    files = [path for path in paths if path.is_file()]
    return usage_by_node(catalog, usage_in_files(files, datetime.now(UTC)))


def stored_usage(database: "Database") -> dict[str, Usage]:
    """Returns the recent use of each node, as the bot last read it."""
    from ledger import usage

    return database.query(usage.load, datetime.now(UTC))


def provenance(swept_at: datetime | None) -> list[str]:
    """The last line of an answer from the mirror."""
    return [f"\nFrom the mirror, swept {span(datetime.now(UTC) - swept_at)} ago."] if swept_at else []


def mirrored_names(configuration: Configuration) -> Names:
    with CatalogSource(configuration) as source:
        return source.mirrored().names
