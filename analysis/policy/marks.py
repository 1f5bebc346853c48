"""Which columns hold a restricted attribute, by their tags, their glossary terms or the settings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import spellings
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.policy import Pack, Restriction
from analysis.wording import plain_words

_FILLER = re.compile(
    r"\b(protected|attribute|class|characteristic|sensitive|special|category|pii|code|dbt)\b"
)
_LABEL_TYPES = (AssetType.TAG, AssetType.TERM)

# For each restriction, the marked points of the graph, with what marks each.
Marks = dict[Restriction, dict[int, str]]


class Marker:
    def __init__(
        self,
        graph: Graph,
        declared: Mapping[str, Sequence[str]],
        names: Names | None = None,
        within: Sequence[str] | None = None,
    ) -> None:
        """Read the labels of all nodes, or those `within`. `declared` adds columns, tags and terms."""
        self._graph = graph
        self._labels = dict(self._labelled(graph.nodes if within is None else within))
        self._meanings: dict[str, set[str]] = defaultdict(set)
        self._declared: dict[int, set[str]] = defaultdict(set)
        self.unmatched: list[str] = []
        for label in {label for labels in self._labels.values() for label in labels}:
            spelled = spellings(graph.catalog, label)
            # `protected_race` says race, and `race_condition` does not.
            stripped = (" ".join(_FILLER.sub("", name).split()) for name in spelled)
            self._meanings[label] = {label, *spelled, *stripped}
        for attribute, text in ((a, text) for a, texts in declared.items() for text in texts):
            if urns.entity_type(text) in _LABEL_TYPES:
                self._meanings[text].add(plain_words(attribute))
        for attribute, text, columns in declared_columns(names or Names(graph), declared):
            points = [point for column in columns for point in graph.points(*column)]
            self.unmatched += [] if points else [text]
            for point in points:
                self._declared[point].add(plain_words(attribute))

    def marks(self, pack: Pack) -> Marks:
        named, watched = _by_label(pack.restrictions), _by_label(pack.watched)
        marks: Marks = defaultdict(dict)
        for point in sorted({*self._labels, *self._declared}):
            markers = dict.fromkeys(self._declared.get(point, ()), "the settings")
            for label in sorted(self._labels.get(point, ())):
                kind = "tag" if urns.entity_type(label) == AssetType.TAG else "term"
                name = self._graph.catalog.name(label)
                markers |= dict.fromkeys(self._meanings[label], f"the {kind} {name}")
            found = {named[meaning]: by for meaning, by in sorted(markers.items()) if meaning in named}
            generic = [(watched[words], by) for words, by in sorted(markers.items()) if words in watched]
            if generic:
                restriction, by = min(
                    generic, key=lambda pair: (pair[0].level.rank, pack.watched.index(pair[0]))
                )
                # A name is read only where a person has said that the column is sensitive.
                found = found or {named[words]: f"{by} and its name" for words in self._in_name(point, named)}
                if all(restriction.level.rank < other.level.rank for other in found):
                    found[restriction] = by
            for restriction, by in found.items():
                marks[restriction][point] = by
        # In the pack's order, so that ties do not depend on which other columns are marked.
        return {rule: marks[rule] for rule in (*pack.restrictions, *pack.watched) if rule in marks}

    def _in_name(self, point: int, labels: Iterable[str]) -> list[str]:
        """Return the longest labels in the column's name: `gender_identity` is not also gender."""
        node, column = self._graph.describe(point)
        name = f" {plain_words(column or self._graph.catalog.name(node))} "
        found = [words for words in labels if f" {words} " in name]
        return [words for words in found if sum(f" {words} " in f" {other} " for other in found) == 1]

    def _labelled(self, nodes: Iterable[str]) -> Iterator[tuple[int, set[str]]]:
        graph = self._graph
        for node in nodes:
            kind = urns.entity_type(node)
            by_column = graph.catalog.labels(node) if kind in (AssetType.DATASET, AssetType.FEATURE) else {}
            for column, labels in by_column.items():
                if labels and column:
                    yield from ((point, labels) for point in graph.points(node, column))
                elif labels and kind == AssetType.FEATURE:
                    yield graph.some(node), labels


def declared_columns(
    names: Names, declared: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    """Yields each attribute with each column name that is declared for it, and the columns of that name."""
    for attribute, texts in declared.items():
        for text in (text for text in texts if urns.entity_type(text) not in _LABEL_TYPES):
            matches = names.find(text, suggests=False).matches
            yield attribute, text, [(target.urn, target.column) for target in matches if target.column]


def _by_label(restrictions: Sequence[Restriction]) -> dict[str, Restriction]:
    return {
        label if urns.is_urn(label) else plain_words(label): restriction
        for restriction in restrictions
        for label in restriction.labels
    }
