"""Which assets may raise a finding. The mirror holds the others too, for lineage to pass through."""

from collections.abc import Collection
from dataclasses import dataclass

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.findings.traits import domains_of, fits, spellings


@dataclass(frozen=True, slots=True)
class Filter:
    platforms: tuple[str, ...] = ()
    environments: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    names: tuple[str, ...] = ()

    def verdicts(self, catalog: Catalog, urn: str, was_in: Collection[str]) -> list[bool | None]:
        """Tests the asset on each key that is set. None if it cannot say: a chart has no environment."""
        twins = catalog.twins(urn)
        verdicts: list[bool | None] = []
        for patterns, part in ((self.platforms, urns.platform), (self.environments, urns.environment)):
            if patterns:
                values = [text.casefold() for twin in twins if (text := part(twin))]
                verdicts.append(fits(patterns, values) if values else None)
        if self.domains:
            is_known = any(twin in catalog.assets for twin in twins)
            domains = spellings(catalog, domains_of(catalog, twins)) if is_known else was_in
            verdicts.append(fits(self.domains, domains))
        if self.names:
            names = (name for name in spellings(catalog, twins) if not urns.is_urn(name))
            verdicts.append(fits(self.names, names))
        return verdicts


@dataclass(frozen=True, slots=True)
class Scope:
    include: Filter = Filter()
    exclude: Filter = Filter()

    def holds(self, catalog: Catalog, urn: str, was_in: Collection[str] = ()) -> bool:
        """Tells if it fits all of `include` and none of `exclude`. `was_in` has a deleted one’s domains."""
        return self == EVERYTHING or (
            False not in self.include.verdicts(catalog, urn, was_in)
            and True not in self.exclude.verdicts(catalog, urn, was_in)
        )


EVERYTHING = Scope()
