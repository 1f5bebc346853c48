"""Weighs stored changes as precedent, adding their sources and departed people from the catalog."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.evidence import Evidence, EvidenceOptions, Observation
from analysis.evidence.origins import Origin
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


@dataclass(eq=False, repr=False)
class Precedent:
    catalog: Catalog
    changes: Sequence[PastChange]
    now: datetime
    options: EvidenceOptions
    deactivated: frozenset[str] = frozenset()  # The ids and e-mails of former Slack members.
    repairs: frozenset[int] = frozenset()  # The ids of the changes that ended a leak or an exposure.
    _sources: dict[str, frozenset[str]] = field(default_factory=dict, init=False)

    def with_changes(self, changes: Sequence[PastChange]) -> "Precedent":
        return replace(self, changes=changes)

    @cached_property
    def history(self) -> ChangeHistory:
        samples = (p for p in self.changes if p.incident_at or (p.is_sample and p.change.kind.moves_data))
        return ChangeHistory([self.observe(past) for past in samples], self.now, self.options)

    def weigh(self, past: PastChange) -> Evidence:
        return self.history.weigh(self.observe(past))

    def cite(self, evidence: Evidence) -> tuple[Cited, ...]:
        cited = (self._by_id.get(number) for number in evidence.precedents[:_MOST_CITED])
        return tuple(Cited(past.change.summary, past.seen_at, past.incident_url) for past in cited if past)

    def observe(self, past: PastChange) -> Observation:
        node, member = self.catalog.node(past.change.urn), past.origin and past.origin.slack_member
        people = (past.author, member.id if member else "", *self.catalog.owners(node))
        return Observation(
            *(past.id, self._merged.get(past.deploy, past.deploy), past.seen_at, node, past.change.kind),
            *(past.documented, past.author),
            departed=past.author_left or any(self._has_left(person) for person in people if person),
            sources=self._root_tables(node),
            incident_at=past.incident_at,
        )

    @cached_property
    def _by_id(self) -> dict[int, PastChange]:
        return {past.id: past for past in self.changes}

    @cached_property
    def _merged(self) -> dict[str, str]:
        """Map deploys that are blamed for the same incident to one name, so that they count once."""
        first: dict[tuple[str, datetime], str] = {}
        names: dict[str, str] = {}
        for past in self.changes:
            if past.incident_at:
                current = names.setdefault(past.deploy, past.deploy)
                other = names[first.setdefault((past.incident_asset, past.incident_at), past.deploy)]
                if current != other:
                    names = {deploy: other if name == current else name for deploy, name in names.items()}
        return names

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
