"""Weighs stored changes as precedent, adding their sources and departed people from the catalog."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.evidence import Evidence, EvidenceOptions, Observation
from analysis.evidence.change_log import ChangeLog, positions_of
from analysis.evidence.origins import Origin
from analysis.evidence.samples import Numbers, Samples
from analysis.evidence.tiers import ChangeHistory

_MOST_CITED = 5


@dataclass(frozen=True, slots=True)
class PastChange:
    id: int
    deploy: str
    seen_at: datetime
    change: Change
    origin: Origin | None = None
    author: str = ""
    documented: bool | None = None
    author_left: bool = False
    # False for a repair, a change that reaches nothing, and an import not yet approved.
    is_sample: bool = True
    finding_id: int | None = None
    incident_at: datetime | None = None  # When the first confirmed incident that it caused began.
    incident_url: str | None = None  # That incident's card.
    incident_asset: str = ""
    is_pending: bool = False  # It is in an import that nobody has approved.
    is_withdrawn: bool = False  # Its finding was: the change has been undone or replaced, or was no edit.

    @property
    def identity(self) -> tuple[str, Kind, date]:
        """Return the key that matches this change to an imported one, which knows only these three."""
        return self.change.urn, self.change.kind, self.seen_at.date()


@dataclass(frozen=True, slots=True)
class Cited:
    summary: str
    at: datetime
    url: str | None


def newly_seen(change: Change, deploy: str, now: datetime, origin: Origin | None) -> PastChange:
    if origin is None or origin.commit is None:
        return PastChange(0, deploy, now, change, origin)
    # One person commits under several addresses, so their DataHub user is the better name for them.
    author = origin.datahub_user.id if origin.datahub_user else origin.commit.email.casefold()
    return PastChange(0, deploy, now, change, origin, author, origin.documented)


class Placement(NamedTuple):
    """What one catalog says of each URN in a log, in the log's order."""

    catalog: weakref.ref[Catalog]
    deactivated: frozenset[str]
    node: Numbers  # The number of its node, or -1 if that is not in the catalog.
    owner_left: Numbers


class Precedent:
    def __init__(
        self,
        catalog: Catalog,
        changes: Sequence[PastChange],
        now: datetime,
        options: EvidenceOptions,
        deactivated: frozenset[str] = frozenset(),  # The ids and e-mails of former Slack members.
        repairs: frozenset[int] = frozenset(),  # The ids of the changes that ended a leak or an exposure.
    ) -> None:
        self.catalog, self.now, self.options = catalog, now, options
        self.changes = changes if isinstance(changes, ChangeLog) else ChangeLog(changes)
        self.deactivated, self.repairs = deactivated, repairs
        self._sources: dict[str, frozenset[str]] = {}

    def with_changes(self, changes: Sequence[PastChange]) -> "Precedent":
        return Precedent(self.catalog, changes, self.now, self.options, self.deactivated, self.repairs)

    @cached_property
    def history(self) -> ChangeHistory:
        return ChangeHistory(self._samples(), self.now, self.options)

    def weigh(self, past: PastChange) -> Evidence:
        return self.history.weigh(self.observe(past))

    def cite(self, evidence: Evidence) -> tuple[Cited, ...]:
        by_id = {past.id: past for past in self.changes.with_ids(evidence.precedents[:_MOST_CITED])}
        cited = map(by_id.get, evidence.precedents[:_MOST_CITED])
        return tuple(Cited(past.change.summary, past.seen_at, past.incident_url) for past in cited if past)

    def observe(self, past: PastChange) -> Observation:
        node, member = self.catalog.node(past.change.urn), past.origin and past.origin.slack_member
        people = (past.author, member.id if member else "", *self.catalog.owners(node))
        return Observation(
            *(
                past.id,
                self.changes.merged_deploys.get(past.deploy, past.deploy),
                past.seen_at,
                node,
                past.change.kind,
            ),
            *(past.documented, past.author),
            departed=past.author_left or any(self._has_left(person) for person in people if person),
            sources=self._root_tables(node),
            incident_at=past.incident_at,
        )

    def _samples(self) -> Samples:
        """Does for all changes at once what `observe` does for one."""
        log, catalog, placement = self.changes, self.catalog, self._placement()
        columns, deploys, people = log.columns, log.lookup.deploys, log.lookup.people
        has_left = np.array([bool(person) and self._has_left(person) for person in people], np.int64)
        patterns = columns.pattern | has_left[columns.author] | placement.owner_left[columns.urn]
        # A veil takes a change's origin away, and with it the Slack member.
        by_member = np.flatnonzero(has_left[columns.member] & ~patterns & columns.counts)
        patterns[by_member[[past.origin is not None for past in log.at(by_member)]]] |= 1
        merged = np.arange(len(deploys))
        for deploy, name in log.merged_deploys.items():
            merged[deploys[deploy]] = deploys[name]
        nodes = placement.node[columns.urn]

        def fed_by(source: str) -> Numbers:
            if source not in catalog.numbers:
                return log.positions_on(catalog.twins(source))
            is_fed = np.append(
                catalog.flows.reached_marks(catalog.numbers[source]), False
            )  # The last is for -1.
            return np.flatnonzero(is_fed[nodes])

        return Samples(
            *(columns.id, columns.at, columns.incident_at),
            counts=columns.counts.astype(bool),
            pattern=patterns,
            deploy=merged[columns.deploy],
            deploys=deploys,
            on_asset=lambda node: log.positions_on(catalog.twins(node)),
            by_author=lambda author: positions_of(columns.author, [people.get(author, -1)]),
            fed_by=fed_by,
        )

    def _placement(self) -> Placement:
        """Looks up the URNs that the log has gained since it was last used with this catalog."""
        lookup, catalog = self.changes.lookup, self.catalog
        known = lookup.placement
        if not (known and known.catalog() is catalog and known.deactivated == self.deactivated):
            known = Placement(weakref.ref(catalog), self.deactivated, *np.empty((2, 0), np.int64))
        if len(known.node) < len(lookup.urns):
            nodes = list(map(catalog.node, islice(lookup.urns, len(known.node), None)))
            numbers, has_left = [catalog.numbers.get(node, -1) for node in nodes], cache(self._has_left)
            left = [any(map(has_left, filter(None, catalog.owners(node)))) for node in nodes]
            known = known._replace(
                node=np.append(known.node, numbers), owner_left=np.append(known.owner_left, left)
            )
            lookup.placement = known
        return known

    def _has_left(self, person: str) -> bool:
        user = self.catalog.assets.get(person) if urns.entity_type(person) == AssetType.USER else None
        if user:
            return user.removed or user.status == "SUSPENDED" or user.email.casefold() in self.deactivated
        return person in self.deactivated

    def _root_tables(self, node: str) -> frozenset[str]:
        if node not in self._sources:
            catalog, roots = self.catalog, [node]
            if node in catalog.numbers:
                above = catalog.backflows.reachable(catalog.numbers[node])
                starts = catalog.backflows.starts
                roots = [catalog.nodes[root] for root in above[starts[above] == starts[above + 1]].tolist()]
            tables = (urn for urn in roots if urns.entity_type(urn) == AssetType.DATASET)
            self._sources[node] = frozenset(tables)
        return self._sources[node]
