"""The settings for which the catalog is evidence. What the settings say already is not proposed again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import all_models, family, serving_or_newest, training_tables
from analysis.catalog.serving import may_serve
from analysis.catalog.twins import is_mlflow_input
from analysis.findings.traits import fits, spellings
from analysis.graph import Graph
from analysis.leakage.declared import Declared, LeakageOptions
from analysis.policy.marks import Marker
from analysis.sql.algorithms import reachable
from analysis.wording import count, listed, plain_words
from connectors.packs import load_pack, shipped
from headwater.init import Proposal
from headwater.settings import Settings

MOST_ENTRIES = 10  # Routes, owners or tables.

_IN_USE = {"production", "prod", "live", "serving", "deployed", "champion"}
_FILLER = {"mlflow", "model", "stage", "status", "state", "lifecycle", "in", "is"}
_NOT_IN_USE = {"non", "not", "no", "pre", "false", "candidate", "former", "previous", "old", "ex", "ready"}
# Of DataHub's environments, those that are not production.
_TRIAL = {"DEV", "TEST", "TST", "QA", "UAT", "SIT", "EI", "PRE", "STG", "NON_PROD", "RVW", "SANDBOX", "SBX"}
_DECISION_TIMES = {
    *(
        f"{noun} {unit}"
        for noun in ("prediction", "decision", "scoring", "as of")
        for unit in ("time", "date", "ts")
    ),
    *("predicted at", "decided at", "scored at", "as of"),
}
_AVAILABLE = "available_at"


def serving_marks(catalog: Catalog, settings: Settings) -> Iterator[Proposal]:
    """Proposes the tags and aliases that models carry, and that say that a model is in use."""
    tags, aliases = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for model in all_models(catalog):
        for tag in catalog.assets[model].tags:
            tags[catalog.name(tag)].add(model)
        for alias in catalog.assets[model].aliases:
            aliases[alias].add(model)
    yield from _marks(catalog, "tags", "tag", tags, settings.serving.tags)
    yield from _marks(catalog, "aliases", "alias", aliases, settings.serving.aliases)


def _marks(
    catalog: Catalog, key: str, noun: str, carriers: Mapping[str, set[str]], configured: Sequence[str]
) -> Iterator[Proposal]:
    sure, possible, known = list[str](), list[str](), {name.casefold() for name in configured}
    for name, models in sorted(carriers.items()):
        words = set(plain_words(name).split()) - _FILLER
        # A mark on several versions of one model may say where it is registered, not which version runs.
        singles_out = len({family(catalog, model) for model in models}) == len(models)
        if name.casefold() in known or (words and words <= _IN_USE and singles_out):
            sure.append(name)
        elif words & _IN_USE and not words & _NOT_IN_USE:
            possible.append(name)

    def evidence(names: Sequence[str]) -> str:
        return listed([f"the {noun} {name} is on {count(len(carriers[name]), 'model')}" for name in names])

    values = [*configured, *(name for name in sure if name.casefold() not in known)]
    if sure:
        yield Proposal("serving", {key: values}, f"In the catalog, {evidence(sure)}.", is_sure=True)
    if possible:
        reason = f"Use this list instead if it marks only models that are serving: {evidence(possible)}."
        yield Proposal("serving", {key: [*values, *possible[:MOST_ENTRIES]]}, reason)


def scope(graph: Graph, settings: Settings) -> Iterator[Proposal]:
    """Proposes to leave out each trial environment, unless something in use is made from it."""
    catalog, excluded = graph.catalog, settings.scope.exclude.environments
    by_environment = defaultdict(list)
    for node in catalog.nodes:
        for environment in _environments(catalog, node):
            by_environment[environment].append(node)
    # Where nothing is in production, the trial is what the team wants watched.
    if settings.scope.environments or not by_environment.keys() - _TRIAL:
        return
    trials = sorted(name for name in by_environment.keys() & _TRIAL if not fits(excluded, [name.casefold()]))
    feeding = [name for name in trials if _feeds_production(catalog, by_environment[name])]
    if idle := [name for name in trials if name not in feeding]:
        sizes = listed(
            [f"{name} has {count(len(by_environment[name]), 'asset')}" for name in idle], len(idle)
        )
        reason = f"{sizes}, from which nothing in production, no dashboard and no serving model is made."
        reason += f" That is not so of {listed(feeding)}, which stays in scope." if feeding else ""
        others = settings.scope.exclude.model_dump(mode="json", exclude_defaults=True)
        yield Proposal(
            "scope", {"exclude": others | {"environments": [*excluded, *idle]}}, reason, is_sure=True
        )


def _environments(catalog: Catalog, node: str) -> set[str]:
    return {urns.environment(twin).upper() for twin in catalog.twins(node)} - {""}


def _feeds_production(catalog: Catalog, nodes: Iterable[str]) -> bool:
    return any(
        _environments(catalog, node) - _TRIAL
        or urns.entity_type(node) in (AssetType.CHART, AssetType.DASHBOARD)
        or may_serve(catalog, node)
        for node in reachable(nodes, catalog.downstreams)
    )


def routes(graph: Graph, settings: Settings) -> Iterator[Proposal]:
    """Proposes a route for each top domain, or with no domains, for each group that owns assets."""
    catalog = graph.catalog
    key, found = "domains", _top_domains(catalog)
    if not found:
        owning = _owners(catalog).items()
        key, found = (
            "owners",
            Counter({urn: n for urn, n in owning if urns.entity_type(urn) == AssetType.GROUP}),
        )
    routed = [pattern for route in settings.routes for pattern in getattr(route, key)]
    for urn, assets in _largest(found):
        if not fits(routed, spellings(catalog, [urn])):
            name = catalog.name(urn)
            reason = f"{name} has {count(assets, 'asset')}. Give the id of the channel for their cards."
            yield Proposal("routes", {"channel": "", key: [name]}, reason)


def _top_domains(catalog: Catalog) -> Counter[str]:
    """Counts the assets in each top domain. One that holds most of them gives way to its subdomains."""
    sizes = Counter(domain for node in catalog.nodes for domain in catalog.domains(node))
    tops = Counter({domain: size for domain, size in sizes.items() if not catalog.domains(domain)})
    for top, size in tops.most_common(1):
        below = {domain: sizes[domain] for domain in sizes if catalog.domains(domain) == {top}}
        if len(below) > 1 and size > tops.total() / 2:
            del tops[top]
            tops.update(below)
    return tops


def owners(graph: Graph, settings: Settings) -> Iterator[Proposal]:
    """Lists the owners who cannot be found in Slack by an e-mail address, and so are not mentioned."""
    catalog, known = graph.catalog, {name.casefold() for name in settings.owners}

    def is_unknown(urn: str) -> bool:
        email = catalog.assets[urn].email if urn in catalog.assets else ""
        is_findable = urns.entity_type(urn) != AssetType.USER or "@" in (email or urns.qualified_name(urn))
        return not (is_findable or catalog.is_removed(urn) or known & spellings(catalog, [urn]))

    if unknown := Counter({urn: n for urn, n in _owners(catalog).items() if is_unknown(urn)}):
        reason = f"DataHub has no e-mail address for {count(len(unknown), 'owner')}."
        values = {urns.qualified_name(urn): "" for urn, _ in _largest(unknown)}
        yield Proposal(
            "owners", values, f"{reason} Give a Slack member id for each that cards should mention."
        )


def _owners(catalog: Catalog) -> Counter[str]:
    return Counter(owner for node in catalog.nodes for owner in catalog.owners(node))


def _largest(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:MOST_ENTRIES]


def policy(graph: Graph, settings: Settings) -> Iterator[Proposal]:
    """Proposes the packs that restrict a marked attribute. Only a person knows which law applies."""
    if settings.policy.packs:
        return
    marker, packs = Marker(graph, settings.policy.attributes), []
    attributes, columns = set[str](), set[int]()
    for pack in (load_pack(name, Path()) for name in shipped()):
        if marks := {
            rule: points for rule, points in marker.marks(pack).items() if rule in pack.restrictions
        }:
            packs.append(pack)
            attributes.update(rule.attribute for rule in marks)
            columns.update(*marks.values())
    if packs:
        laws = " ".join(f"{pack.id}: {pack.applies_to}" for pack in packs)
        found = f"Tags or terms mark {listed(sorted(attributes), 5)} on {count(len(columns), 'column')}."
        reason = f"{found} Keep the packs whose law applies to you. {laws}"
        yield Proposal("policy", {"packs": [pack.id for pack in packs]}, reason)


def leakage(graph: Graph, settings: Settings) -> Iterator[Proposal]:
    """Proposes times by their names. A wrong one would clear a model that leaks, so none is sure."""
    catalog, configured = graph.catalog, settings.leakage
    declared = Declared(graph, LeakageOptions(configured.post_outcome, configured.decision_columns))
    tables = sorted(
        {table for model in serving_or_newest(catalog) for table in training_tables(catalog, model)}
    )
    holders = defaultdict(list)
    for table in tables:
        columns = [column.name.casefold() for column in catalog.columns(table)]
        if set(columns).isdisjoint(declared.decision_columns([table])):
            for column in catalog.columns(table):
                if plain_words(column.name) in _DECISION_TIMES:
                    holders[column.name.casefold()].append(catalog.name(table))
    if holders:
        places = listed([f"{names[0]}.{column}" for column, names in holders.items()])
        reason = f"Models learn from tables with {places}. Keep each that holds the time of a row's decision."
        yield Proposal("leakage", {"decision_columns": [*configured.decision_columns, *holders]}, reason)
    sources = (node for node in reachable(tables, catalog.upstreams) if not is_mlflow_input(node))
    dated = {node for node in sources if catalog.locate(node, _AVAILABLE)} - declared.carriers - {*tables}
    if first := sorted(node for node in dated if dated.isdisjoint(catalog.upstreams(node)))[:MOST_ENTRIES]:
        values = {**configured.post_outcome, **{urns.qualified_name(node): _AVAILABLE for node in first}}
        reason = (
            f"These feed a model and have a column {_AVAILABLE}. Keep each that gets rows after the decision."
        )
        yield Proposal("leakage", {"post_outcome": values}, reason)
