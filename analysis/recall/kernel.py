"""Decides, from dates alone, which deployments learned from a source while it was bad."""

from collections.abc import Iterator, Mapping

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import serving_without_lineage, versions
from analysis.catalog.serving import deployment_entity, deployment_urn, deployments_of, serving
from analysis.catalog.twins import is_mlflow_input
from analysis.recall import ModelVerdict, Period, RecallOptions, RecallScope, RecallStatus, Unit
from analysis.recall.walk import RecallWalk
from analysis.wording import listed


def find_recall_scope(catalog: Catalog, source: str, period: Period, options: RecallOptions) -> RecallScope:
    walk = RecallWalk(catalog, source, period, options)
    listings = deployments_of(catalog)
    live = (node for node in walk.reached if not catalog.is_removed(node))
    groups = [node for node in live if urns.entity_type(node) == AssetType.MODEL_GROUP]
    verdicts = {
        deployment: [walk.models[model] for model in models if model in walk.models]
        for deployment, models in listings.items()
    }
    running = {deployment: [each.asset.urn for each in found] for deployment, found in verdicts.items()}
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
        if catalog.members(model) and not _deployed(catalog, model) and serving(catalog, model).serving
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
    spots = {
        "Serving, with no lineage to a table, so the source may have fed them unseen": [
            model for model in serving_without_lineage(catalog) if model not in walk.models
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
