"""What routes, scope and snoozes can tell a finding by. Names are compared without regard to case."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.changes import Change
from analysis.findings import Severity
from analysis.findings.delivery import Snooze
from analysis.findings.facts import Belonging, RoutingHints
from analysis.findings.finding import Finding
from analysis.findings.plans import RaiseIncident


@dataclass(frozen=True)
class Traits:
    assets: tuple[str, ...]  # With their twins.
    names: frozenset[str]
    domains: frozenset[str]
    owners: tuple[str, ...]
    tags: frozenset[str]
    kinds: frozenset[str]
    severity: Severity
    segments: tuple[str, ...] = ()


def rule_of(finding: Finding) -> str:
    """Names what raised it: the worst change's kind, or else its feature."""
    changes = finding.facts.hints.changes
    return changes[0].kind if changes else finding.facts.feature


def traits_of(finding: Finding, catalog: Catalog) -> Traits:
    """Looks a finding up in the catalog. One on a model is also about the table with its incident."""
    hints = finding.facts.hints
    plan = () if hints.changes else finding.plan
    hosts = [step.asset.urn for step in plan if isinstance(step, RaiseIncident)]
    twins = (twin for urn in (finding.subject, *hosts) if urn for twin in catalog.twins(urn))
    assets = tuple(dict.fromkeys(twins))
    now = belonging(catalog, assets, hints.changes)
    was = hints.before or now
    return Traits(
        assets,
        spellings(catalog, assets) | _metric_names(hints),
        spellings(catalog, now.domains or was.domains),
        now.owners or was.owners,
        spellings(catalog, {*now.labels, *was.labels}),
        frozenset({finding.facts.feature, *(change.kind.value for change in hints.changes)}),
        finding.severity,
        hints.segments,
    )


def traits_of_metric(urn: str, catalog: Catalog) -> Traits:
    """Returns what routes would see in an episode of a metric that is measured on this asset."""
    assets = tuple(catalog.twins(urn))
    now = belonging(catalog, assets, ())
    domains, labels = spellings(catalog, now.domains), spellings(catalog, now.labels)
    kinds = frozenset({"metric"})
    return Traits(assets, spellings(catalog, assets), domains, now.owners, labels, kinds, Severity.HIGH)


def belonging(catalog: Catalog, assets: Sequence[str], changes: Sequence[Change]) -> Belonging:
    """Returns the assets' domains and owners, and their labels with those of the changed columns."""
    held = [catalog.assets[urn] for urn in assets if urn in catalog.assets]
    columns = {(name or "").casefold() for change in changes for name in (change.column, *change.affected)}
    by_column = map(catalog.labels, assets)
    labels = {label for found in by_column for column in ("", *columns) for label in found.get(column, ())}
    owners = dict.fromkeys(owner for asset in held for owner in asset.owners)
    return Belonging(tuple(sorted(domains_of(catalog, assets))), tuple(owners), tuple(sorted(labels)))


def _metric_names(hints: RoutingHints) -> set[str]:
    """Returns the series' name, and its metric's: a segment's adds to that after a bracket or a colon."""
    name = hints.series.casefold()
    cuts = re.finditer(r" \(|: ", name) if hints.is_segment else ()
    return {name, *(name[: cut.start()] for cut in cuts)} - {""}


def domains_of(catalog: Catalog, assets: Iterable[str]) -> set[str]:
    direct = {domain for urn in assets if urn in catalog.assets for domain in catalog.assets[urn].domains}
    return direct.union(*map(catalog.domains, direct))


def spellings(catalog: Catalog, named: Iterable[str]) -> frozenset[str]:
    """Returns the ways in which a person may write each URN in the settings."""
    ways = ((urn, urns.qualified_name(urn), catalog.name(urn)) for urn in named)
    return frozenset(text.casefold() for spelt in ways for text in spelt)


def fits(patterns: Iterable[str], names: Iterable[str]) -> bool:
    """Whether any name matches any pattern, in which only * and ? are special."""
    globs = [pattern.casefold().replace("[", "[[]") for pattern in patterns]
    return any(fnmatchcase(name, glob) for name in names for glob in globs)


def covering(snoozes: Iterable[Snooze], finding_id: int, traits: Traits, now: datetime) -> Snooze | None:
    """Returns the snooze that lasts longest, of those that cover the finding now.

    Snoozes of segments cover it until the first of them ends, if each segment that moved has one.
    """
    running = [
        snooze
        for snooze in sorted(snoozes, key=lambda snooze: snooze.ends_at, reverse=True)
        if snooze.starts_at <= now < snooze.ends_at
        and snooze.finding_id in (None, finding_id)
        and (not snooze.asset or snooze.asset in traits.assets)
        and (not snooze.kind or snooze.kind in traits.kinds)
    ]

    def longest(names: Collection[str]) -> Snooze | None:
        return next((one for one in running if not one.pattern or fits([one.pattern], names)), None)

    if whole := longest([name for name in traits.names if not urns.is_urn(name)]):
        return whole
    each = [longest(_metric_names(RoutingHints(series=name, is_segment=True))) for name in traits.segments]
    return min(filter(None, each), key=lambda snooze: snooze.ends_at) if each and all(each) else None
