"""Chooses a finding's channel, and whom to mention."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.findings import Severity
from analysis.findings.delivery import MentionRule, Routing
from analysis.findings.traits import Traits, fits, spellings
from analysis.wording import plain_words

DEFAULT_RULE = "slack.channel"
_MOST_MENTIONS = 5


@dataclass(frozen=True, slots=True)
class Route:
    channel: str
    domains: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    severities: tuple[Severity, ...] = ()
    fallback: tuple[str, ...] = ()

    def takes(self, traits: Traits, catalog: Catalog) -> bool:
        keys = (
            (self.domains, traits.domains),
            (self.owners, spellings(catalog, traits.owners)),
            (self.tags, traits.tags),
            (self.kinds, traits.kinds),
            (self.severities, {traits.severity.value}),
        )
        return all(fits(wanted, names) for wanted, names in keys if wanted)


@dataclass(frozen=True)
class Directory:
    """Slack's ids of members by e-mail address, and of user groups by handle."""

    by_email: Mapping[str, str]
    by_handle: Mapping[str, str]


@dataclass(frozen=True)
class Router:
    channel: str
    routes: Sequence[Route] = ()
    fallback: tuple[str, ...] = ()
    owners: Mapping[str, str] = field(default_factory=dict)
    mention_from: Severity | None = Severity.MEDIUM

    def route(self, traits: Traits, catalog: Catalog, directory: Directory, calls: bool) -> Routing:
        """Chooses the channel and the mentions. Unless the finding `calls` for someone, there are none."""
        rule, route = self._first_route(traits, catalog)
        known = (self._in_slack(owner, catalog, directory) for owner in traits.owners)
        owners = tuple(dict.fromkeys(filter(None, known)))
        tiers = {
            MentionRule.INDIVIDUAL: tuple(owner for owner in owners if not owner.startswith("S")),
            MentionRule.GROUP: owners,
            MentionRule.FALLBACK: route.fallback or self.fallback,
        }
        if calls and self.mention_from and traits.severity.rank <= self.mention_from.rank:
            for by, mentions in tiers.items():
                if mentions:
                    return Routing(route.channel, rule, mentions[:_MOST_MENTIONS], by, owners)
        return Routing(route.channel, rule, owners=owners)

    def channel_for(self, traits: Traits, catalog: Catalog) -> str:
        return self._first_route(traits, catalog)[1].channel

    def channels_by_asset(self, traits: Traits) -> list[str]:
        """The channels that a finding could be bound for, were its asset's domains, owners and tags known."""
        channels = []
        for route in self.routes:
            wanted = ((route.kinds, traits.kinds), (route.severities, {traits.severity.value}))
            if all(fits(patterns, names) for patterns, names in wanted if patterns):
                if not (route.domains or route.owners or route.tags):
                    break
                channels.append(route.channel)
        return channels

    def _first_route(self, traits: Traits, catalog: Catalog) -> tuple[str, Route]:
        taken = ((f"routes #{n}", r) for n, r in enumerate(self.routes, 1) if r.takes(traits, catalog))
        return next(taken, (DEFAULT_RULE, Route(self.channel)))

    def _in_slack(self, owner: str, catalog: Catalog, directory: Directory) -> str | None:
        """Finds an owner's Slack id, never by a likeness of names, since owners may be approvers."""
        if catalog.is_removed(owner):
            return None
        ways = spellings(catalog, [owner])
        if named := next((who for name, who in self.owners.items() if name.casefold() in ways), None):
            return named
        if urns.entity_type(owner) == AssetType.GROUP:
            handles = (plain_words(name) for name in (urns.qualified_name(owner), catalog.name(owner)))
            return next(filter(None, map(directory.by_handle.get, handles)), None)
        email = catalog.assets[owner].email if owner in catalog.assets else ""
        return directory.by_email.get((email or urns.qualified_name(owner)).strip().casefold())
