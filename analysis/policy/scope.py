"""Which packs a team has chosen, and which models each applies to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import family, training_tables
from analysis.policy import Pack
from analysis.wording import plain_words


@dataclass(frozen=True)
class Use:
    """A pack and its scope: any model that matches a domain, tag or name, or all if none is given."""

    pack: Pack
    domains: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    models: tuple[str, ...] = ()

    def covers(self, catalog: Catalog, model: str) -> bool:
        if not (self.domains or self.tags or self.models):
            return True
        model_and_group = (model, family(catalog, model))
        # Connectors rewrite a model's tags and give a new version no domain, so its tables speak for it too.
        with_tables = (*model_and_group, *training_tables(catalog, model))
        tags = (label for urn in with_tables for label in catalog.labels(urn).get("", ()))
        domains = (domain for urn in with_tables for domain in catalog.domains(urn))
        filters = ((model_and_group, self.models), (tags, self.tags), (domains, self.domains))
        return any(_any_called(catalog, candidates, patterns) for candidates, patterns in filters)


@dataclass(frozen=True)
class Policy:
    uses: tuple[Use, ...] = ()
    declared: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def unknown_attributes(self, packs: Iterable[Pack]) -> list[str]:
        rules = (rule for pack in packs for rule in (*pack.restrictions, *pack.watched))
        known = {plain_words(label) for rule in rules for label in rule.labels}
        return [name for name in self.declared if plain_words(name) not in known]

    def only(self, packs: Sequence[Pack]) -> "Policy":
        """Apply just these packs to every model. With none given, keep the configured ones."""
        return replace(self, uses=tuple(map(Use, packs))) if packs else self


def _any_called(catalog: Catalog, candidates: Iterable[str], patterns: Sequence[str]) -> bool:
    return bool(patterns) and any(
        name == pattern or fnmatchcase(name.casefold(), pattern.casefold())
        for urn in candidates
        for name in (urn, urns.qualified_name(urn), catalog.name(urn))
        for pattern in patterns
    )
