"""Decides, from dates alone, which deployments learned from a source while it was bad."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.endpoints import is_evaluation
from analysis.catalog.models import (
    has_lineage,
    serving_without_lineage,
    unlisted_features,
    unplaced_models,
    versions,
)
from analysis.catalog.serving import (
    candidates,
    deployment_entity,
    deployment_urn,
    left_behind,
    ml_exposures,
    serving,
)
from analysis.catalog.twins import is_mlflow_input
from analysis.recall import ModelVerdict, Period, RecallOptions, RecallScope, RecallStatus, Unit
from analysis.recall.walk import RecallWalk
from analysis.wording import listed


def find_recall_scope(catalog: Catalog, source: str, period: Period, options: RecallOptions) -> RecallScope:
    walk = RecallWalk(catalog, source, period, options)
    listings = candidates(catalog)
    live = (node for node in walk.reached if not catalog.is_removed(node))
    groups = [node for node in live if urns.entity_type(node) == AssetType.MODEL_GROUP]
    verdicts = {
        deployment: [
            _of_candidates(catalog, group, walk.models)
            for group in {group[0]: group for group in models.values()}.values()
            if not walk.models.keys().isdisjoint(group)
        ]
        for deployment, models in listings.items()
    }
    running = {unit: [model for model in models if model in walk.models] for unit, models in listings.items()}
    deployed = {model for models in listings.values() for model in models}
    for unit, model in left_behind(catalog):
        if (judged := walk.models.get(model)) and judged.fate is not RecallStatus.SPARED:
            reason = (
                f"It may still run {judged.asset.name}, which was deleted from the catalog: {judged.reason}"
            )
            verdicts[unit].append(ModelVerdict(judged.asset, RecallStatus.UNKNOWN, reason))
            running[unit].append(model)
    for group in groups:
        # Where a version lists the deployment too, that is the version which runs.
        if unversioned := sorted(_deployed(catalog, group) - listings.keys()):
            members = versions(catalog, group)
            verdict = _of_group(catalog, group, members, walk.models)
            for deployment in unversioned:
                verdicts.setdefault(deployment, []).append(verdict)
                running.setdefault(deployment, []).extend(m for m in members if m in walk.models)
    units = [
        _unit(catalog, deployment, found, running[deployment], options)
        for deployment, found in verdicts.items()
        if found
    ]
    units += [
        Unit(judged.asset, judged.fate, judged.reason, (model,), has_status=False)
        for model, judged in walk.models.items()
        if catalog.members(model) and model not in deployed and serving(catalog, model).serving
    ]
    return RecallScope(
        catalog.ref(source),
        period,
        tuple(sorted(units, key=_order)),
        tuple(sorted(walk.models.values(), key=_order)),
        tuple(_blind_spots(catalog, walk, groups, units)),
    )


def _order(item: Unit | ModelVerdict) -> tuple[int, str, str]:
    return item.fate.rank, item.asset.name, item.asset.urn


def _deployed(catalog: Catalog, urn: str) -> set[str]:
    return {deployment_urn(catalog, target) for target in catalog.downstreams(urn, AssetType.DEPLOYMENT)}


def _unit(
    catalog: Catalog, deployment: str, verdicts: list[ModelVerdict], models: list[str], options: RecallOptions
) -> Unit:
    worst = min(verdicts, key=_order)
    reason = worst.reason
    if worst.fate == RecallStatus.SPARED and len(verdicts) > 1:
        others = [each.asset.name for each in verdicts if each is not worst]
        reason = f"{reason.removesuffix('.')}; it also runs {listed(others)}, likewise spared."
    return Unit(
        catalog.ref(deployment),
        worst.fate,
        reason,
        tuple(sorted(set(models))),
        catalog.property(deployment, options.site_property),
        has_status=deployment_entity(catalog, deployment) is not None,
    )


def _of_candidates(
    catalog: Catalog, group: Sequence[str], models: Mapping[str, ModelVerdict]
) -> ModelVerdict:
    """Judge a deployment that runs one of these models, by what holds whichever of them it is."""
    reached = [models[model] for model in group if model in models]
    worst = min(reached, key=_order)
    if len(group) == 1:
        return worst
    opening = f"The catalog does not say which of {len(group):,} models it runs"
    affected = sum(each.fate is RecallStatus.AFFECTED for each in reached)
    if affected == len(group):
        return replace(worst, reason=f"{opening}, but all are affected: {worst.reason}")
    if worst.fate is not RecallStatus.SPARED:
        share = f", and {affected:,} {'is' if affected == 1 else 'are'} affected" if affected else ""
        return ModelVerdict(worst.asset, RecallStatus.UNKNOWN, f"{opening}{share}: {worst.reason}")
    if unseen := [catalog.name(m) for m in group if m not in models and not has_lineage(catalog, m)]:
        reason = f"{opening}, and nothing records what {listed(unseen)} learned from."
        return ModelVerdict(worst.asset, RecallStatus.UNKNOWN, reason)
    return replace(worst, reason=f"{opening}, but none is affected: {worst.reason}")


def _of_group(
    catalog: Catalog, group: str, members: list[str], models: Mapping[str, ModelVerdict]
) -> ModelVerdict:
    """Judge a model group, whose running version is unknown, by the fate that all versions share."""
    fates = {models[member].fate if member in models else None for member in members}
    ref = catalog.ref(group)
    for fate in (RecallStatus.AFFECTED, RecallStatus.SPARED):
        if fates == {fate}:
            return ModelVerdict(ref, fate, f"It runs some version of {ref.name}, and all are {fate}.")
    reason = f"The catalog does not say which version of {ref.name} it runs."
    return ModelVerdict(ref, RecallStatus.UNKNOWN, reason)


def _blind_spots(catalog: Catalog, walk: RecallWalk, groups: list[str], units: list[Unit]) -> Iterator[str]:
    # What an affected model also read changes nothing; what a spared one also read may.
    clean = {
        node for node, flows in walk.reached.items() if any(fate == RecallStatus.SPARED for _, fate in flows)
    }
    inputs = {up for node in clean for up in catalog.upstreams(node) if up not in walk.reached}
    on_the_way = (node for node in walk.reached if urns.entity_type(node) != AssetType.DEPLOYMENT)
    deployments = catalog.of_type(AssetType.DEPLOYMENT)
    listed_anywhere = {deployment_urn(catalog, unit) for unit in deployments if catalog.upstreams(unit)}
    listed_anywhere |= {urn for urn in deployments if any(map(is_evaluation, catalog.members(urn)))}
    cut_off = [model for model in serving_without_lineage(catalog) if model not in walk.models]
    unseen = "no lineage to a table, so the source may have fed them unseen"
    spots = {
        f"Serving, with {unseen}": [model for model in cut_off if serving(catalog, model).serving],
        f"Possibly serving, with {unseen}": [
            model for model in cut_off if not serving(catalog, model).serving
        ],
        "Models that read the source but are only dbt exposures, so this recall cannot stop them": [
            model for model in ml_exposures(catalog) if model in walk.reached
        ],
        "Features that no model lists, so which models learned from them is not known": [
            feature for feature in unlisted_features(catalog) if feature in walk.reached
        ],
        f"Models with no serving signal and {unseen}": [
            model for model in unplaced_models(catalog) if model not in walk.models
        ],
        "Named in lineage but never ingested, so their dates and links are missing": [
            node
            for node in {*on_the_way, *inputs}
            if not any(twin in catalog.assets for twin in catalog.twins(node))
        ],
        "Logged as training inputs with no link to a table, so they may hold the source's data": [
            node
            for node in inputs
            if is_mlflow_input(node) and node in catalog.assets and not catalog.upstreams(node)
        ],
        "Deployments that were never ingested, so they have no site or status": [
            unit.asset.urn for unit in units if not unit.has_status and unit.asset.urn not in walk.models
        ],
        "Deployments that no model lists, so what they run is not known": [
            urn for urn in deployments if urn not in listed_anywhere and deployment_urn(catalog, urn) == urn
        ],
        "Model groups that jobs use without naming a version": [
            group
            for group in groups
            if any(urns.entity_type(to) != AssetType.DEPLOYMENT for to in catalog.downstreams(group))
        ],
    }
    for words, nodes in spots.items():
        if nodes:
            yield f"{words}: {listed(sorted(map(catalog.name, nodes)), most=5)}."
