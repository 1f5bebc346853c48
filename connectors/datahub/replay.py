"""Replays retained versions through the diff that a sweep uses, one table and one deploy at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import groupby

from analysis.catalog.assets import Asset
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, untold
from analysis.changes.diff import diff
from analysis.incidents.facts import OldChange
from connectors.datahub.versions import Version

_LONGEST_PAUSE = timedelta(minutes=10)
_LONGEST_BURST = timedelta(hours=1)  # Or a busy catalog's whole day would be one deploy.
_LONGEST_RUN = timedelta(hours=12)  # A recipe can fix its run id, which then names every run.


@dataclass
class _Deploy:
    number: int
    began: datetime
    latest: datetime
    written: set[tuple[str, str]] = field(default_factory=set)

    def continues_with(self, version: Version) -> bool:
        return (
            version.at - self.latest <= _LONGEST_PAUSE
            and version.at - self.began <= _LONGEST_BURST
            and (version.urn, version.aspect) not in self.written
        )


@dataclass(frozen=True)
class _TableDeploy:
    """What one deploy wrote to one table's twins."""

    node: str
    deploy: int
    versions: tuple[Version, ...]


def replay(catalog: Catalog, trails: Sequence[Sequence[Version]], most: int) -> tuple[list[OldChange], bool]:
    """Return the newest `most` changes that move data, oldest first, and whether any were left out."""
    past = _RewoundCatalog(catalog, trails)
    found: list[tuple[_TableDeploy, list[Change]]] = []
    steps, total = _steps(catalog, trails), 0
    while steps and total <= most:
        step = steps.pop()
        found.append((step, past.undo(step)))
        total += len(found[-1][1])
    reported: dict[str, list[Change]] = defaultdict(list)
    dated = []
    for step, changes in reversed(found):
        fresh = untold(changes, reported[step.node])
        reported[step.node] += fresh
        dated += [(step, change) for change in fresh]
    numbers: dict[int, int] = {}
    kept = []
    for step, change in dated[-most:]:
        first, deploy = step.versions[0], numbers.setdefault(step.deploy, len(numbers))
        has_left = catalog.is_removed(first.person)
        kept.append(OldChange(first.at, change, deploy, first.person, author_left=has_left))
    return kept, bool(steps) or len(dated) > most


class _RewoundCatalog:
    """The catalog as it is wound back from today, one step after another."""

    def __init__(self, catalog: Catalog, trails: Sequence[Sequence[Version]]) -> None:
        self._catalog = catalog
        self._trails = {(trail[0].urn, trail[0].aspect): list(trail) for trail in trails}
        self._rewound: dict[str, Asset] = {}
        for trail in trails:
            self._restore(trail[-1])

    def undo(self, step: _TableDeploy) -> list[Change]:
        """Winds back over the step, and returns what it had changed."""
        twins = self._catalog.twins(step.node)
        after = self._assets(twins)
        for version in step.versions:
            trail = self._trails[version.urn, version.aspect]
            trail.pop()
            self._restore(trail[-1])
        before = self._assets(twins)
        # Its sources give names to upstreams and columns to SQL. The rest of the catalog has no bearing.
        sources = {edge.source for asset in (*before, *after) for edge in asset.edges}
        sources.update(edge.source for asset in (*before, *after) for edge in asset.column_edges)
        neighbours = {twin for source in sources for twin in self._catalog.twins(source)}
        neighbours.update(query for asset in (*before, *after) for query in asset.queries)
        context = self._assets(sorted(neighbours.difference(twins)))
        changes = diff(Catalog([*before, *context]), Catalog([*after, *context]), twins)
        return [replace(change, urn=step.node) for change in changes if change.kind.moves_data]

    def _restore(self, version: Version) -> None:
        asset = self._rewound.get(version.urn) or self._catalog.assets[version.urn]
        self._rewound[version.urn] = version.laid_over(asset)

    def _assets(self, wanted: Iterable[str]) -> list[Asset]:
        """Return the assets as rewound so far, with today's twins, and undeleted as they then were."""
        found = (self._rewound.get(urn) or self._catalog.assets.get(urn) for urn in wanted)
        return [
            replace(a, removed=False, siblings=tuple(t for t in self._catalog.twins(a.urn) if t != a.urn))
            for a in found
            if a
        ]


def _steps(catalog: Catalog, trails: Sequence[Sequence[Version]]) -> list[_TableDeploy]:
    """Group the versions by table and deploy, oldest first, leaving out each trail's starting version."""
    versions = sorted((version for trail in trails for version in trail[1:]), key=lambda v: v.at)
    by_node: dict[str, list[tuple[int, Version]]] = defaultdict(list)
    for deploy, version in zip(_deploys(versions), versions, strict=True):
        by_node[catalog.node(version.urn)].append((deploy, version))
    steps = [
        _TableDeploy(node, deploy, tuple(version for _, version in group))
        for node, written in by_node.items()
        for deploy, group in groupby(written, key=lambda pair: pair[0])
    ]
    return sorted(steps, key=lambda step: step.versions[0].at)


def _deploys(versions: Sequence[Version]) -> list[int]:
    """Number each version's deploy: one run, or one writer's burst until it rewrites an aspect."""
    by_run: dict[str, _Deploy] = {}
    by_person: dict[str, _Deploy] = {}
    numbers: list[int] = []
    for version in versions:
        deploy = by_run.get(version.run) if version.run else None
        if deploy is None or version.at - deploy.began > _LONGEST_RUN:
            deploy = by_person.get(version.person)
            if deploy is None or not deploy.continues_with(version):
                deploy = _Deploy(len(numbers), version.at, version.at)
        deploy.latest = version.at
        deploy.written.add((version.urn, version.aspect))
        by_run[version.run] = by_person[version.person] = deploy
        numbers.append(deploy.number)
    return numbers
