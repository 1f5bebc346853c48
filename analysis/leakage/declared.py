"""Which tables are post-outcome, and which columns hold times and labels: by tag, or in the settings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import spellings
from analysis.catalog.twins import is_mlflow_input
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.leakage import TableFacts
from analysis.leakage.catalog_facts import CatalogFacts
from analysis.sql.algorithms import reachable

_POST_OUTCOME = {"post outcome", "post outcome table"}
_AVAILABLE = {"available at", "availability time"}
_DECISION = {"prediction time", "decision time"}
_LABEL = {"label", "ml label", "target", "ml target"}


@dataclass(frozen=True)
class LeakageOptions:
    post_outcome: Mapping[str, str] = field(default_factory=dict)  # Each table's availability column.
    decision_columns: tuple[str, ...] = ("prediction_time",)
    labels: tuple[str, ...] = ()
    facts: tuple[TableFacts, ...] = ()  # The keys and the like that the settings declare.


class Declared:
    def __init__(self, graph: Graph, options: LeakageOptions) -> None:
        self._catalog, self._options = graph.catalog, options
        self.sources: dict[str, str] = {}  # The availability column is empty where none is known.
        self.facts = CatalogFacts(graph.catalog, options.facts)
        self.unmatched: list[str] = []
        self.is_in_settings = bool(options.post_outcome)
        for node in graph.nodes:
            if urns.entity_type(node) == AssetType.DATASET and "" in self._tagged(node, _POST_OUTCOME):
                usual = ["available_at"] if self._catalog.locate(node, "available_at") else []
                marked = [column for column in self._tagged(node, _AVAILABLE) if column] or usual
                self.sources[node] = marked[0] if len(marked) == 1 else ""
        names = Names(graph) if options.post_outcome else None
        for name, column in options.post_outcome.items():
            found = [match.urn for match in (names.find(name).matches if names else ()) if not match.column]
            self.unmatched += [] if found else [name]
            for node in map(self._catalog.node, found):
                is_held = self._catalog.locate(node, column) or not self._catalog.columns(node)
                self.sources[node] = column if is_held else ""

    @cached_property
    def carriers(self) -> set[str]:
        """Return the post-outcome tables, and every table that lineage leads to from them."""
        below = reachable(self.sources, self._catalog.downstreams)
        datasets = {urn for urn in below if urns.entity_type(urn) == AssetType.DATASET}
        return {urn for urn in datasets if not is_mlflow_input(urn)}

    def decision_columns(self, tables: Iterable[str]) -> tuple[str, ...]:
        marked = (column for table in tables for column in self._tagged(table, _DECISION) if column)
        return tuple(sorted({*marked, *map(str.casefold, self._options.decision_columns)}))

    def labels(self, table: str) -> tuple[str, ...]:
        tagged = filter(None, self._tagged(table, _LABEL))
        return tuple(sorted({*tagged, *map(str.casefold, self._options.labels)}))

    def _tagged(self, table: str, meanings: set[str]) -> list[str]:
        """Return the columns with such a tag or term, including "" if the table itself has one."""
        return [
            column
            for column, labels in self._catalog.labels(table).items()
            if any(not meanings.isdisjoint(spellings(self._catalog, label)) for label in labels)
        ]
