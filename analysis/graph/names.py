"""Finds the asset and column that a person means by `orders.amount`."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.twins import is_mlflow_input
from analysis.errors import HeadwaterError
from analysis.graph import Graph

MAX_NAME_LENGTH = 1000
_MAX_SUGGESTIONS, _MOST_HOLDING = 5, 200
_WORD = re.compile(r"[^\W_]+")
_CALLED_BY_WORDS = (AssetType.DATASET, AssetType.MODEL, AssetType.MODEL_GROUP, AssetType.DASHBOARD)


@dataclass(frozen=True, slots=True)
class Target:
    urn: str
    column: str | None = None

    @property
    def columns(self) -> list[str]:
        return [self.column] if self.column else []

    @property
    def is_data(self) -> bool:
        """Whether it is a table or a column, and so what a change could be made to."""
        return urns.entity_type(self.urn) == AssetType.DATASET

    def label(self, catalog: Catalog) -> str:
        return ".".join([catalog.name(self.urn), *self.columns])


@dataclass(frozen=True, slots=True)
class Lookup:
    """The result of looking up a name: one match, several to choose from, or suggestions."""

    matches: tuple[Target, ...] = ()
    suggestions: tuple[Target, ...] = ()


class Names:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def of(self, graph: Graph) -> "Names":
        """Return the names of a later graph. If it shares this one's index, no node's name has changed."""
        names = copy(self) if graph.index is self.graph.index else Names(graph)
        names.graph = graph
        return names

    @cached_property
    def _by_last_part(self) -> dict[str, list[str]]:
        """Index the nodes by the last part of each of their names."""
        catalog, found = self.graph.catalog, defaultdict(list)
        runs = catalog.starting(f"urn:li:{AssetType.RUN}:")
        for node in self.graph.nodes[: runs.start] + self.graph.nodes[runs.stop :]:
            names = (catalog.name(node), *map(urns.qualified_name, catalog.twins(node)))
            for part in {*map(_last_part, names)}:
                found[part].append(node)
        return dict(found)

    @cached_property
    def _by_word(self) -> dict[str, set[str]]:
        """Index the last parts of names by each of their words."""
        found = defaultdict(set)
        for part in self._by_last_part:
            for word in _words(part):
                found[word].add(part)
        return dict(found)

    @cached_property
    def _column_names(self) -> frozenset[str]:
        return frozenset(name.casefold() for name in self.graph.index.names)

    def find(
        self, text: str, column: str | None = None, suggests: bool = True, most_columns: int | None = None
    ) -> Lookup:
        """Look up a URN or a tail of a qualified name, with an optional `platform:` and `.column`."""
        text = text.strip()
        if len(text) + len(column or "") > MAX_NAME_LENGTH:
            return Lookup()
        if field := urns.split_field(text):
            text, column = field[0], column or urns.column_name(field[1])
        splits = [(text, column)] if column or urns.is_urn(text) else list(_splits(text))
        tables = [(node, wanted) for name, wanted in splits for node in self._assets(name)]
        matches = [target for node, wanted in tables for target in self._columns(node, wanted)]
        if any(target.column is None for target in matches):
            matches = [target for target in matches if target.column is None]
        if not tables and not column:
            matches = list(self.columns_called(text, most_columns))
        if matches or not suggests:
            return Lookup(_without_stand_ins(matches))
        near = self._near_columns(tables) if tables else [*self.holding(text), *self._near_assets(splits)]
        return Lookup(suggestions=_without_stand_ins(near)[:_MAX_SUGGESTIONS])

    def holding(self, text: str) -> tuple[Target, ...]:
        """Return assets whose name has all these words, as `stg_card_payments` has "card payments"."""
        having = sorted((self._by_word.get(word, set()) for word in _words(text)), key=len)
        parts = heapq.nsmallest(
            _MOST_HOLDING, set.intersection(*having) if having else (), key=lambda part: (len(part), part)
        )
        nodes = (node for part in parts for node in self._by_last_part[part])
        return _without_stand_ins(
            [Target(node) for node in nodes if urns.entity_type(node) in _CALLED_BY_WORDS]
        )

    def columns_called(self, name: str, most: int | None = None) -> tuple[Target, ...]:
        nodes = self.graph.having_column(name)[:most] if name.casefold() in self._column_names else ()
        return _without_stand_ins([each for node in nodes for each in self._columns(node, name)])

    def with_namesakes(self, text: str, found: Lookup) -> Lookup:
        """Add the columns of that name to the ML features that it found, since either may be meant."""
        kinds = {urns.entity_type(target.urn) for target in found.matches}
        if kinds and kinds <= {AssetType.FEATURE, AssetType.PRIMARY_KEY}:
            return Lookup((*self.columns_called(text), *found.matches))
        return found

    def one(self, text: str, column: str | None = None) -> Target:
        """Return the only match, or raise an error that lists the choices or suggestions."""
        found = self.find(text, column)
        asked = f"{text}.{column}" if column else text
        if len(found.matches) == 1:
            return found.matches[0]
        if found.matches:
            choices = "".join(f"\n  {self.spell(target)}" for target in found.matches[:20])
            raise HeadwaterError(f"'{asked}' matches {len(found.matches)} assets. Use one of:{choices}")
        hints = " or ".join(self.spell(target) for target in found.suggestions)
        fix = f"Did you mean {hints}?" if hints else "Give a table's name, table.column or a URN."
        raise HeadwaterError(f"Nothing in the catalog is called '{asked[:200]}'. {fix}")

    def spell(self, target: Target) -> str:
        """Return the shortest text that finds just this target."""
        catalog = self.graph.catalog
        qualified, platform = urns.qualified_name(target.urn), catalog.ref(target.urn).platform
        name = catalog.name(target.urn)
        for spelling in (name, f"{platform}:{name}", qualified, f"{platform}:{qualified}"):
            found = _without_stand_ins([Target(node) for node in self._assets(spelling)])
            if found == (Target(catalog.node(target.urn)),):
                return f"{spelling}.{target.column}" if target.column else spelling
        return urns.field_urn(target.urn, target.column) if target.column else target.urn

    def tables_called(self, name: str) -> list[str]:
        """Return the tables whose name ends like this one, whatever their database and schema."""
        nodes = self._by_last_part.get(_last_part(name), ())
        return [n for n in nodes if urns.entity_type(n) == AssetType.DATASET and not is_mlflow_input(n)]

    def _spellings(self, node: str) -> set[str]:
        catalog = self.graph.catalog
        spellings = {catalog.name(node).casefold()}
        for twin in catalog.twins(node):
            name = urns.qualified_name(twin).casefold()
            spellings.update(name[at:] for at in range(len(name)) if at == 0 or name[at - 1] in "./")
        return spellings

    def _called(self, name: str) -> list[str]:
        candidates = self._by_last_part.get(_last_part(name), ())
        return [node for node in candidates if name in self._spellings(node)]

    def _assets(self, name: str) -> list[str]:
        if urns.is_urn(name):
            if name in self.graph:
                return [name]
            nodes = self._by_last_part.get(_last_part(urns.qualified_name(name)), ())
            twins = (twin for node in nodes for twin in self.graph.catalog.twins(node))
            return [twin for twin in twins if twin.casefold() == name.casefold()]
        name = name.casefold()
        if found := self._called(name):
            return found
        platform, _, rest = name.partition(":")
        return [
            node
            for node in self._called(rest)
            if platform in (urns.platform(twin).casefold() for twin in self.graph.catalog.twins(node))
        ]

    def _columns(self, node: str, wanted: str | None) -> list[Target]:
        if wanted is None:
            return [Target(node)]
        if urns.entity_type(node) != AssetType.DATASET:
            return []
        wanted = urns.column_name(wanted)
        if not self.graph.column_names(node):
            return [Target(node, wanted)]  # With no schema, the table may well have it.
        return [Target(node, self.graph.describe(point)[1]) for point in self.graph.points(node, wanted)]

    def _near_columns(self, tables: list[tuple[str, str | None]]) -> list[Target]:
        near = []
        for node, wanted in tables:
            if urns.entity_type(node) == AssetType.DATASET:
                names = {name.casefold(): name for name in self.graph.column_names(node)}
                near += [Target(node, names[n]) for n in get_close_matches((wanted or "").casefold(), names)]
        return near or [Target(node) for node, _ in tables]

    def _near_assets(self, splits: list[tuple[str, str | None]]) -> list[Target]:
        for name, wanted in splits[:3]:
            typed = (urns.qualified_name(name) if urns.is_urn(name) else name).casefold()
            parts = get_close_matches(_last_part(typed), self._by_last_part, 20, cutoff=0.7)
            nodes = (node for part in parts for node in self._by_last_part[part])
            near = {known for node in nodes for known in self._spellings(node)}
            alike = (known for known in near if known.count(".") == typed.count("."))
            close = get_close_matches(typed, alike, cutoff=0.75)
            if tables := [(node, wanted) for known in close for node in self._called(known)]:
                return [t for table in tables for t in self._columns(*table)] or self._near_columns(tables)
        return []


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].rpartition("/")[2].casefold()


def _words(name: str) -> list[str]:
    return [word.removesuffix("s") for word in _WORD.findall(name.casefold())]


def _splits(text: str) -> Iterator[tuple[str, str | None]]:
    """Yield the whole text as an asset, then each way to read it as table.column."""
    yield text, None
    for at in range(len(text) - 2, 0, -1):
        if text[at] == ".":
            yield text[:at], text[at + 1 :]


def _without_stand_ins(targets: list[Target]) -> tuple[Target, ...]:
    real = [target for target in targets if not is_mlflow_input(target.urn)]
    return tuple(dict.fromkeys(real or targets))
