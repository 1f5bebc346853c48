"""Reads each table's retained versions, and replays them through a sweep's diff, one deploy at a time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, untold
from analysis.changes.diff import diff
from analysis.errors import HeadwaterError
from analysis.incidents.facts import OldChange
from analysis.progress import tracked
from analysis.recall.periods import from_millis
from analysis.wording import count
from connectors.datahub.aspects import to_asset
from connectors.datahub.client import DataHub, Stamped

RETAINED = 20

# The fields of an Asset that each aspect fills.
_FIELDS = {
    "schemaMetadata": ("columns",),
    "viewProperties": ("sql",),
    "upstreamLineage": ("edges", "column_edges", "queries"),
}
_NO_RUN = "no-run-id-provided"
_NOT_A_PERSON = re.compile(
    r"unknown|_.*|datahub|dbt_executor|dbt_ingestion|admin|(svc|service|ci)[-_].*|(.*[-_.])?bot",
    re.IGNORECASE,
)
# How long a write may wait in DataHub's queue between its caller's stamp and the database's.
_QUEUE_DELAY = timedelta(hours=1)
_LONGEST_PAUSE = timedelta(minutes=10)
_LONGEST_BURST = timedelta(hours=1)  # Or a busy catalog's whole day would be one deploy.
_LONGEST_RUN = timedelta(hours=12)  # A recipe can fix its run id, which then names every run.


@dataclass(frozen=True, slots=True)
class Version:
    urn: str
    aspect: str
    content: Asset  # Only the aspect's own fields are filled.
    at: datetime
    run: str  # The ingestion run that wrote it, if that is still known.
    person: str  # The URN of the user who wrote it, unless a connector or the server did.

    def laid_over(self, asset: Asset) -> Asset:
        return replace(asset, **{name: getattr(self.content, name) for name in _FIELDS[self.aspect]})


def read_versions(datahub: DataHub, tables: Sequence[str]) -> list[list[Version]]:
    """Read the versions of each aspect that has changed, oldest first and without mere restamps.

    A request names one version of each aspect, so all the tables step back together, a version a round.
    """
    trails: dict[tuple[str, str], list[Version]] = {}
    wanted = {urn: dict.fromkeys(_FIELDS, 0) for urn in tables}
    for age in range(RETAINED):
        asked, wanted = wanted, {}
        activity = f"Reading past versions of {count(len(asked), 'table')}, round {age + 1}"
        for found in tracked(datahub.get_versions(AssetType.DATASET, asked), activity):
            number = asked[found.urn][found.aspect]
            is_untouched = not number and found.version <= 1
            # A server that ignores the version header answers with the latest again.
            is_another = number and found.version not in (0, number)
            if is_untouched or is_another or (version := _version(found)) is None:
                continue
            trail = trails.setdefault((found.urn, found.aspect), [])
            if trail and trail[-1].content == version.content:
                trail.pop()
            trail.append(version)
            if (older := (number or found.version) - 1) > 0:
                wanted.setdefault(found.urn, {})[found.aspect] = older
    return [trail[::-1] for trail in trails.values() if len(trail) > 1]


def _version(found: Stamped) -> Version | None:
    """Build a Version from a stored aspect, or return None if it is malformed or undated."""
    metadata = found.system_metadata
    caller = metadata.get("aspectModified") or {}
    called_at = from_millis(caller.get("time"))
    at = from_millis(found.audit_stamp.get("time")) or called_at
    try:
        content = to_asset(found.urn, {found.aspect: found.value})
    except HeadwaterError:
        return None
    if at is None or content is None:
        return None
    content = replace(content, columns=tuple(replace(c, tags=(), terms=()) for c in content.columns))
    run = "" if metadata.get("runId") == _NO_RUN else metadata.get("runId") or ""
    # The server's own writes leave the previous editor's stamp in place.
    stamp = caller if called_at and at - called_at <= _QUEUE_DELAY else found.audit_stamp
    # Each later run that finds the value unchanged puts its own id on it.
    is_same_run = (from_millis(metadata.get("lastObserved")) or at) - at <= timedelta(minutes=1)
    # An ingestion is stamped with its token's owner, who need not have changed anything.
    person = "" if run else _person(stamp)
    return Version(found.urn, found.aspect, content, at, run if is_same_run else "", person)


def _person(stamp: Mapping[str, Any]) -> str:
    actor = stamp.get("actor")
    urn = str(actor.get("urn") if isinstance(actor, dict) else actor)
    is_user = urns.entity_type(urn) == AssetType.USER
    return urn if is_user and not _NOT_A_PERSON.fullmatch(urns.qualified_name(urn)) else ""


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
    for step in tracked(steps[::-1], "Replaying past edits"):
        found.append((step, past.undo(step)))
        if (total := total + len(found[-1][1])) > most:
            break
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
    return kept, len(found) < len(steps) or len(dated) > most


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
