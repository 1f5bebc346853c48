"""Which columns are personal or restricted, and so are never a dimension and never have their sums shown."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import spellings
from analysis.changes.labels import PERSONAL, PERSONAL_NAME, undenied
from analysis.changes.severity import DeclaredMetric
from analysis.graph import Graph, Link
from analysis.graph.names import Names
from analysis.policy.scope import Policy
from analysis.sql.algorithms import reachable
from analysis.wording import plain_words

_SECRET = re.compile(r"\b(confidential|restricted|secret)\b")
_ATTRIBUTES = (
    r"gender|sex|race|ethnic\w*|religio\w+|sexual\w*|disabilit\w+|pregnan\w+|marital|nationality|citizenship"
)
_LABEL = "|".join(
    [
        PERSONAL.pattern,
        _SECRET.pattern,
        rf"\b(personal|personally|protected|phi|pci|gdpr|hipaa|{_ATTRIBUTES})\b",
    ]
)
_NAME = re.compile(
    rf"{PERSONAL_NAME.pattern}|^age( group| band| range)?$|\b({_ATTRIBUTES}|surname|birthday|birth year"
    r"|salary|address|street|ip|password|diagnosis|social security|(tax|national) id|card number"
    r"|(user|customer|employee|patient|contact|given|family) ?name)\b"
)

_Place = tuple[str, str]  # A node, and a column in lower case.


class Sensitive:
    """Reads only the tables that it is asked about, and those upstream of them.

    A table that is marked as personal has all its columns hidden, unless some of them are marked: those then
    say where the personal data lies. A table that is marked as confidential always has all of them hidden.
    """

    def __init__(self, graph: Graph, policy: Policy) -> None:
        self._graph, self._catalog, self._policy = graph, graph.catalog, policy
        self._answers: dict[_Place, bool] = {}
        self._whole_tables: dict[str, bool] = {}

    def columns(self, node: str) -> set[str]:
        """Returns the sensitive ones among the columns that the catalog knows, in lower case."""
        names = self._graph.column_names(node) if node in self._graph else ()
        return {name.casefold() for name in names if self.holds(node, name)}

    def holds(self, node: str, column: str) -> bool:
        """Says whether a column, or one that its value comes from, is sensitive. It may be unlisted."""
        place = self._catalog.node(node), column.casefold()
        if place not in self._answers:
            self._answers[place] = any(self._is_marked(*each) for each in reachable([place], self._sources))
        return self._answers[place] or bool(_NAME.search(plain_words(column)))

    def _sources(self, place: _Place) -> Iterator[_Place]:
        """Yields a column's inputs and nested fields. Without lineage, its namesakes upstream stand in."""
        graph, (node, column) = self._graph, place
        if node not in graph:
            return
        points = graph.points(node, column)
        fields = (graph.describe(point)[1].casefold() for point in graph.related_points(node, column))
        yield from ((node, name) for name in fields if name.startswith(f"{column}."))
        inputs = (
            source for point in points for source in graph.sources(point, Link.COLUMN | Link.UNRECORDED)
        )
        found = [(table, name.casefold()) for table, name in map(graph.describe, inputs) if name]
        yield from found
        if not self._catalog.upstreams(node):
            yield from self._named_in_sql(node)
        for table in () if found else self._catalog.upstreams(node):
            if graph.points(table, column) or not graph.column_points(table):
                yield table, column

    def _named_in_sql(self, node: str) -> Iterator[_Place]:
        """Yields every column that a model without lineage may read, going by the words of its SQL."""
        for sql in self._catalog.sql(node):
            for stop in DeclaredMetric.of_query("", "", sql.text).inputs(self._names, node):
                if stop.urn != node:
                    yield stop.urn, stop.column.casefold()

    @cached_property
    def _names(self) -> Names:
        return Names(self._graph)

    def _is_marked(self, node: str, column: str) -> bool:
        parts, labels = column.split("."), self._catalog.labels(node)
        paths = [".".join(parts[: length + 1]) for length in range(len(parts))]
        spelt = located[1].name if (located := self._catalog.locate(node, column)) else column
        return (
            bool(_NAME.search(plain_words(spelt)))
            or any((node, path) in self._declared or self._marks(labels.get(path, ())) for path in paths)
            or self._is_wholly_marked(node)
        )

    def _is_wholly_marked(self, node: str) -> bool:
        if node not in self._whole_tables:
            labels = dict(self._catalog.labels(node))
            of_table = labels.pop("", set())
            self._whole_tables[node] = any(self._says(_SECRET, label) for label in of_table) or (
                self._marks(of_table) and not any(map(self._marks, labels.values()))
            )
        return self._whole_tables[node]

    def _marks(self, labels: Iterable[str]) -> bool:
        return any(label in self._restricted or self._says(self._label_words, label) for label in labels)

    def _says(self, pattern: re.Pattern[str], label: str) -> bool:
        return any(pattern.search(undenied(words)) for words in spellings(self._catalog, label))

    @cached_property
    def _restricted(self) -> set[str]:
        """The labels that the packs and the settings name, as words or as URNs."""
        rules = (rule for use in self._policy.uses for rule in (*use.pack.restrictions, *use.pack.watched))
        declared = (text for texts in self._policy.declared.values() for text in texts if _is_label(text))
        return {*(label for rule in rules for label in rule.labels), *self._policy.declared, *declared}

    @cached_property
    def _label_words(self) -> re.Pattern[str]:
        phrases = {plain_words(label) for label in self._restricted if not urns.is_urn(label)} - {""}
        return re.compile("|".join([_LABEL, *(rf"\b{re.escape(words)}\b" for words in sorted(phrases))]))

    @cached_property
    def _declared(self) -> set[_Place]:
        """The columns that the settings name."""
        texts = [text for texts in self._policy.declared.values() for text in texts if not _is_label(text)]
        if not texts:
            return set()
        targets = (target for text in texts for target in self._names.find(text).matches)
        return {(self._catalog.node(each.urn), each.column.casefold()) for each in targets if each.column}


def _is_label(text: str) -> bool:
    return urns.entity_type(text) in (AssetType.TAG, AssetType.TERM)
