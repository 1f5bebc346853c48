"""Reads a part of DataHub in full, such as what lies upstream of one model, and only lists the rest.

DataHub keeps an edge with the entity that it leads into, so upstream is found by reading one URN after
another. Jobs, runs and models also hold edges that lead out of them, and so all of those are listed.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager

from analysis.catalog import urns
from analysis.catalog.assets import DESCRIPTIVE, Asset, AssetType, Column
from analysis.catalog.packed import PackedColumnEdges
from analysis.catalog.twins import same_table
from analysis.progress import tracked
from analysis.sql.names import bare_name
from connectors.datahub.aspects import ASPECTS, to_asset
from connectors.datahub.client import DataHub, ForbiddenError
from connectors.datahub.transport import LONG_WAIT_SECONDS
from connectors.datahub.wire import Entity

log = logging.getLogger(__name__)

# Of a table its names, twins and labels, and of a job its lineage. The other types are listed in full.
_OUTLINES: Mapping[str, tuple[str, ...]] = {
    AssetType.DATASET: (
        *("datasetKey", "datasetProperties", "siblings", "status", "globalTags", "glossaryTerms"),
    ),
    AssetType.JOB: ("dataJobKey", "dataJobInputOutput", "status"),
}
_LISTED = (*_OUTLINES, AssetType.RUN, AssetType.MODEL, AssetType.MODEL_GROUP, AssetType.DEPLOYMENT)
_PAGE_FACTOR = 5  # How many tables in outline take the room of one in full, at the least.


class Excerpt:
    def __init__(self, datahub: DataHub) -> None:
        """Lists the tables, jobs, runs, models and deployments. Any failed request raises."""
        self.assets: dict[str, Asset] = {}
        self.tables_by_name: dict[str, set[str]] = defaultdict(set)  # By `bare_name`.
        self._datahub = datahub
        self._needs: dict[str, set[str]] = defaultdict(set)  # What must be read to know each asset's past.
        self._asked: set[str] = set()
        self._followed: set[str] = set()
        for kind in _LISTED:
            factor = _PAGE_FACTOR if kind == AssetType.DATASET else 1
            listed = datahub.scroll(kind, _OUTLINES.get(kind, ASPECTS[kind]), factor)
            self._keep(tracked(listed, f"Listing DataHub's {kind} entities"))
        self._asked.update(urn for urn in self.assets if urns.entity_type(urn) not in _OUTLINES)

    def read_upstream(self, starts: Iterable[str]) -> set[str]:
        """Reads the assets and all upstream, with twins and queries. Returns those that it had not yet."""
        found, level = set[str](), set(starts) - self._followed
        while level:
            self._followed |= level
            found |= level
            self._read(level)
            level = {other for urn in level for other in (*self._needs[urn], *self._namesakes(urn))}
            level -= self._followed
        return found

    def read_details(self, tables: Collection[str]) -> None:
        """Reads these tables' tests and columns' labels, and the name of each label that was met."""
        held = [self.assets[urn] for urn in tables if urn in self.assets]
        self._read(urns.field_urn(table.urn, column.path) for table in held for column in table.columns)
        labelled: list[Asset | Column] = [
            *self.assets.values(),
            *(c for table in held for c in table.columns),
        ]
        self._read(label for each in labelled for label in (*each.tags, *each.terms))
        # Only a test says which table it is on.
        with _unless_forbidden(AssetType.ASSERTION):
            tests = self._datahub.scroll(AssetType.ASSERTION, ASPECTS[AssetType.ASSERTION])
            self._keep(tracked(tests, "Listing DataHub's assertion entities"))

    def _read(self, wanted: Iterable[str]) -> None:
        by_type = defaultdict(list)
        for urn in sorted(set(wanted) - self._asked):
            self._asked.add(urn)
            by_type[urns.entity_type(urn)].append(urn)
        for kind in sorted(by_type.keys() & ASPECTS.keys()):
            with _unless_forbidden(kind):
                found = self._datahub.get_many(kind, by_type[kind], ASPECTS[kind], LONG_WAIT_SECONDS)
                self._keep(tracked(found, f"Reading DataHub's {kind} entities"))

    def _keep(self, entities: Iterable[Entity]) -> None:
        for asset in filter(None, (to_asset(*entity) for entity in entities)):
            self.assets[asset.urn] = asset
            self._note_table(asset.urn)
            for urn, needed in _needs(asset):
                self._needs[urn].add(needed)
                self._note_table(urn)
                self._note_table(needed)

    def _note_table(self, urn: str) -> None:
        if urns.entity_type(urn) == AssetType.DATASET:
            self.tables_by_name[bare_name(urns.qualified_name(urn).casefold())].add(urn)

    def _namesakes(self, urn: str) -> list[str]:
        """Returns the tables that may be its twin by an edge that only they hold."""
        if urns.entity_type(urn) != AssetType.DATASET:
            return []
        alike = self.tables_by_name.get(bare_name(urns.qualified_name(urn).casefold()), ())
        return [other for other in alike if same_table(urn, other)]


def _needs(asset: Asset) -> Iterator[tuple[str, str]]:
    """Yields pairs of URNs, of which the first cannot be understood without the second."""
    is_job = urns.entity_type(asset.urn) == AssetType.JOB
    ends, sources, targets, _, _ = PackedColumnEdges.of(asset.column_edges).parts()
    column_hops = [(ends[source], ends[target]) for source, target in set(zip(sources, targets, strict=True))]
    for source, target in (*asset.edges, *column_hops):
        yield target, source
        if is_job:  # Its SQL is read against the columns of all that it reads and writes.
            yield from ((target, asset.urn), (asset.urn, source), (asset.urn, target))
    for sibling in asset.siblings:
        yield from ((asset.urn, sibling), (sibling, asset.urn))
    yield from ((asset.urn, urn) for urn in (*asset.queries, asset.template) if urn)


@contextmanager
def _unless_forbidden(entity_type: str) -> Iterator[None]:
    """Goes on without a type that only describes others if the token may not read it, as a sweep does."""
    try:
        yield
    except ForbiddenError as error:
        if entity_type not in DESCRIPTIVE:
            raise
        log.warning("Going on without the %s entities. %s", entity_type, error)
