"""Which tables are post-outcome, and which columns hold times and labels: by tag, or in the settings."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog, spellings
from analysis.catalog.twins import is_mlflow_input
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.leakage import TableFacts
from analysis.leakage.catalog_facts import CatalogFacts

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
    def __init__(self, graph: Graph, options: LeakageOptions, names: Names | None = None) -> None:
        self._catalog, self._options = graph.catalog, options
        self.sources: dict[str, str] = {}  # The availability column is empty where none is known.
        self.facts = CatalogFacts(graph.catalog, options.facts)
        self.unmatched: list[str] = []
        self.is_in_settings = bool(options.post_outcome)
        self._spellings = cache(lambda label: spellings(graph.catalog, label))
        for node in self._post_outcome():
            if urns.entity_type(node) == AssetType.DATASET and node in graph:
                usual = ["available_at"] if self._catalog.locate(node, "available_at") else []
                marked = [column for column in self._tagged(node, _AVAILABLE) if column] or usual
                self.sources[node] = marked[0] if len(marked) == 1 else ""
        names = names or Names(graph)
        for name, column in options.post_outcome.items():
            found = [match.urn for match in names.find(name, suggests=False).matches if not match.column]
            self.unmatched += [] if found else [name]
            for node in map(self._catalog.node, found):
                is_held = self._catalog.locate(node, column) or not self._catalog.columns(node)
                self.sources[node] = column if is_held else ""

    @cached_property
    def carriers(self) -> set[str]:
        return set(self.carrier_names)

    @cached_property
    def carrier_names(self) -> dict[str, str]:
        """Return the post-outcome tables and every table that lineage leads to from them, with SQL names."""
        catalog = self._catalog
        below = catalog.flows.closure([catalog.numbers[urn] for urn in self.sources])
        datasets = catalog.starting(f"urn:li:{AssetType.DATASET}:")
        nodes = (
            catalog.nodes[number] for number in (np.flatnonzero(below[datasets]) + datasets.start).tolist()
        )
        return {urn: sql_name(catalog, urn) for urn in nodes if not is_mlflow_input(urn)}

    def carriers_named_by(self, table: str) -> list[str]:
        """Return the carriers whose short name is a word of the table's SQL."""
        return [urn for word in words_of(self._catalog, table) for urn in self._by_short_name.get(word, ())]

    @cached_property
    def _by_short_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for urn, name in self.carrier_names.items():
            found.setdefault(short_name(name), []).append(urn)
        return found

    def _post_outcome(self) -> list[str]:
        """Return the nodes that themselves carry a post-outcome tag or term."""
        labelled = (asset for asset in self._catalog.assets.values() if asset.tags or asset.terms)
        marked = (
            asset
            for asset in labelled
            if any(not _POST_OUTCOME.isdisjoint(self._spellings(label)) for label in asset.tags + asset.terms)
        )
        return sorted({self._catalog.node(asset.urn) for asset in marked if not asset.removed})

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
            if any(not meanings.isdisjoint(self._spellings(label)) for label in labels)
        ]


def sql_name(catalog: Catalog, table: str) -> str:
    """Return the table's name as SQL spells it, without DataHub's platform instance."""
    return ".".join(urns.qualified_name(catalog.twins(table)[-1]).split(".")[-3:])


def short_name(name: str) -> str:
    return name.rpartition(".")[2].casefold()


def words_of(catalog: Catalog, table: str) -> set[str]:
    return {word for sql in catalog.sql(table) for word in re.findall(r"[\w$-]+", sql.text.casefold())}
