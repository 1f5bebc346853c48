"""Ranks the tables, columns, dashboards and models whose names hold the words that a person has typed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from hashlib import blake2b

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.links import IntArray
from analysis.catalog.twins import is_mlflow_input
from analysis.graph import Graph
from analysis.graph.names import Target

_KINDS: dict[str, str] = {
    AssetType.DATASET: "Table",
    AssetType.DASHBOARD: "Dashboard",
    AssetType.MODEL: "Model",
    AssetType.MODEL_GROUP: "Model group",
}
_WORD = re.compile(r"[^\W_]+")
_MOST_TYPED, _MOST_WORDS = 300, 10
_SHORTEST_TYPO, _MOST_TYPOS, _MOST_SPELLINGS = 4, 2, 5000
# How well a typed word fits a name. `_NEARBY` is a fit with its platform, schema or environment.
_NEARBY, _INSIDE, _START, _WHOLE = 1, 2, 3, 4


@dataclass(frozen=True, slots=True)
class Match:
    target: Target
    name: str
    kind: str
    platform: str
    schema: str  # All of the qualified name before the asset's own, or else the id in its URN.
    environment: str

    @property
    def key(self) -> str:
        """A short text from which `SearchIndex.by_key` finds it again, in any process and after a sweep."""
        column = self.target.column
        return digest(self.target.urn) + (f".{digest(column)}" if column else "")


def digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


def words_in(typed: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(typed[:_MOST_TYPED].casefold())))[-_MOST_WORDS:]


def matching(names: Sequence[str], typed: str) -> list[str]:
    """Returns those of a few names that hold every typed word, best first."""
    texts = list(map(_spaced, names))
    fits = np.array([_fits(texts, word) for word in words_in(typed)])
    found = np.flatnonzero(fits.all(axis=0)).tolist() if fits.size else []
    return [names[n] for n in sorted(found, key=lambda n: (-int(fits[:, n].sum()), len(texts[n])))]


class SearchIndex:
    """Holds no reference to the graph, so that one which is out of date does not keep that in memory."""

    def __init__(self, graph: Graph) -> None:
        catalog, index = graph.catalog, graph.index
        numbers = [n for n, urn in enumerate(graph.nodes) if _is_offered(urn) and not catalog.is_removed(urn)]
        self._twins = [catalog.twins(graph.nodes[number]) for number in numbers]
        self._names = [catalog.name(twins[0]) for twins in self._twins]
        self._by_digest = {digest(twins[0]): at for at, twins in enumerate(self._twins)}
        self._texts = list(map(_spaced, self._names))
        self._places = [_spaced(" ".join(map(_place, twins))) for twins in self._twins]
        self._column_names = index.names
        self._column_texts = list(map(_spaced, index.names))
        self._lengths, self._column_lengths = _lengths(self._texts), _lengths(self._column_texts)
        self._spellings = _by_initial([*self._texts, *self._column_texts])
        # Of assets that fit alike, those in production come first, and then those with more readers.
        readers = np.bincount(catalog.flows.sources, minlength=len(graph.nodes))[numbers]
        is_elsewhere = [urns.environment(twins[0]) not in ("PROD", "PRD", "") for twins in self._twins]
        self._precedence = np.argsort(np.lexsort((-readers, np.array(is_elsewhere))))
        # Each column of a table is a place in these two arrays.
        tables = np.full(len(graph.nodes), -1, dtype=np.int32)
        for at, number in enumerate(numbers):
            if urns.entity_type(graph.nodes[number]) == AssetType.DATASET:
                tables[number] = at
        owners = tables.repeat(np.diff(index.first_column))
        self._table_of, self._name_of = owners[owners >= 0], index.name_of[owners >= 0]

    def search(self, typed: str, most: int) -> list[Match]:
        """Finds what holds every word, best first. `ord amo` finds `orders.amount`, as does `ordres amount`.

        A column must hold one of the words itself, and its table may hold the rest.
        """
        if not (words := words_in(typed)):
            return []
        own, nearby, of_columns = self._grade(words)
        anywhere = np.maximum(own, nearby)
        assets = np.flatnonzero(anywhere.all(axis=0))
        ranks = self._ranks(anywhere[:, assets].sum(axis=0), self._lengths[assets], assets, is_column=False)
        found = [(rank, int(assets[at]), None) for rank, at in _lowest(ranks, most)]
        # A name that a thousand tables share must leave room for the tables.
        columns = self._best_columns(own, anywhere, of_columns, max(most // 2, most - len(found)))
        best = sorted([*found, *columns], key=lambda one: one[0])[:most]
        return [self._match(asset, column) for _, asset, column in best]

    def by_key(self, key: str) -> Match | None:
        """Returns the match that had this key, unless it has left the catalog."""
        of_asset, _, of_column = key.partition(".")
        if (asset := self._by_digest.get(of_asset)) is None:
            return None
        if not of_column:
            return self._match(asset, None)
        names = (self._column_names[number] for number in self._name_of[self._table_of == asset].tolist())
        return next((self._match(asset, name) for name in names if digest(name) == of_column), None)

    def _grade(self, words: Sequence[str]) -> tuple[IntArray, IntArray, IntArray]:
        """Says how each word, a row, fits each asset's name, each asset's place and each column name."""
        rows, typos = [], 0
        for word in words:
            row = self._row(word)
            if not any(part.any() for part in row) and (typos := typos + 1) <= _MOST_TYPOS:
                known = self._spellings.get(word[0], []) if len(word) >= _SHORTEST_TYPO else []
                row = self._row(close[0]) if (close := get_close_matches(word, known, 1, 0.8)) else row
            rows.append(row)
        own, nearby, of_columns = map(np.array, zip(*rows, strict=True))
        return own, nearby, of_columns

    def _row(self, word: str) -> tuple[IntArray, IntArray, IntArray]:
        start = f" {word}"
        nearby = np.array([_NEARBY * (start in place) for place in self._places], dtype=np.int8)
        return _fits(self._texts, word), nearby, _fits(self._column_texts, word)

    def _best_columns(
        self, own: IntArray, anywhere: IntArray, of_columns: IntArray, most: int
    ) -> list[tuple[int, int, str]]:
        chosen = np.flatnonzero(of_columns.max(axis=0)[self._name_of])
        tables, names = self._table_of[chosen], self._name_of[chosen]
        scores = np.zeros(len(chosen), dtype=np.int8)
        is_table_named = np.zeros(len(chosen), dtype=bool)
        for in_name, in_table, in_column in zip(own, anywhere, of_columns, strict=True):
            fit = np.maximum(in_table[tables], in_column[names])
            is_table_named |= in_name[tables] > in_column[names]
            kept = fit > 0
            tables, names = tables[kept], names[kept]
            scores, is_table_named = (scores + fit)[kept], is_table_named[kept]
        lengths = self._column_lengths[names] + self._lengths[tables] * is_table_named
        ranks = self._ranks(scores, lengths, tables, is_column=True)
        return [(rank, int(tables[at]), self._column_names[names[at]]) for rank, at in _lowest(ranks, most)]

    def _ranks(self, scores: IntArray, lengths: IntArray, assets: IntArray, is_column: bool) -> IntArray:
        """Packs the order into one number: better fit, shorter name, asset before column, precedence."""
        order = -scores.astype(np.int64) * 2**20 + 2 * lengths + is_column
        return np.asarray(order * 2**32 + self._precedence[assets])

    def _match(self, asset: int, column: str | None) -> Match:
        twins, name = self._twins[asset], self._names[asset]
        qualified = urns.qualified_name(twins[-1])
        is_tail = qualified.casefold().endswith(name.casefold())
        return Match(
            Target(twins[0], column),
            f"{name}.{column}" if column else name,
            "Column" if column else _KINDS[urns.entity_type(twins[0])],
            urns.platform(twins[-1]),
            qualified[: -len(name)].rstrip("./") if is_tail else qualified,
            urns.environment(twins[-1]),
        )


def _is_offered(urn: str) -> bool:
    return urns.entity_type(urn) in _KINDS and not is_mlflow_input(urn)


def _place(urn: str) -> str:
    """Returns a URN's kind, platform, qualified name and environment, without taking it apart."""
    key = urns.decoded(urn.partition("(")[2]).removeprefix("urn:li:dataPlatform:")
    return f"{_KINDS.get(urns.entity_type(urn), '')} {key}"


def _spaced(name: str) -> str:
    """Puts a space on each side of each word, so that `in` can test for a word or for its start."""
    return f" {' '.join(_WORD.findall(name.casefold()))} "


def _lengths(texts: Sequence[str]) -> IntArray:
    return np.array([min(len(text), _MOST_TYPED) for text in texts], dtype=np.int32)


def _fits(texts: Sequence[str], word: str) -> IntArray:
    start, whole = f" {word}", f" {word} "
    fits = [word in t and (_WHOLE if whole in t else _START if start in t else _INSIDE) for t in texts]
    return np.array(fits, dtype=np.int8)


def _by_initial(texts: Iterable[str]) -> dict[str, list[str]]:
    """Lists the words that a typo may stand for, commonest first."""
    counts = Counter(word for text in texts for word in text.split() if word.isalpha())
    found: dict[str, list[str]] = {}
    for word, _ in counts.most_common():
        found.setdefault(word[0], []).append(word)
    return {initial: words[:_MOST_SPELLINGS] for initial, words in found.items()}


def _lowest(ranks: IntArray, most: int) -> list[tuple[int, int]]:
    """Returns the lowest ranks, each with its place."""
    places = np.argpartition(ranks, most)[:most] if len(ranks) > most else np.arange(len(ranks))
    return sorted(zip(ranks[places].tolist(), places.tolist(), strict=True))
