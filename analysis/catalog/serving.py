"""Whether a model is serving, and by which rule."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.endpoints import alternatives

# An endpoint goes on answering while it is updated or rolled back.
_LIVE = frozenset({"IN_SERVICE", "UPDATING", "ROLLING_BACK", ""})
_VERSION = re.compile(r"[-_./]v?\d[\d._-]*$")
_EXPOSURE_PREFIX = "urn:li:dashboard:(dbt,"

# For each deployment, each model that it may run, with all of which that is one (oldest first).
Candidates = dict[str, dict[str, tuple[str, ...]]]


class Serving(NamedTuple):
    serving: bool | None  # None: not a model or deployment, or the catalog cannot tell.
    rule: str = ""


# Worked out once for each catalog, since hundreds of versions can each list dozens of endpoints.
_CANDIDATES: WeakKeyDictionary[Catalog, Candidates] = WeakKeyDictionary()
_STATES: WeakKeyDictionary[Catalog, dict[str, Serving]] = WeakKeyDictionary()


def serving(catalog: Catalog, urn: str) -> Serving:
    known = _STATES.setdefault(catalog, {})
    if urn not in known:
        known[urn] = _state(catalog, urn)
    return known[urn]


def _state(catalog: Catalog, urn: str) -> Serving:
    match urns.entity_type(urn):
        case AssetType.MODEL:
            return _model(catalog, urn)
        case AssetType.DEPLOYMENT:
            return _deployment(catalog, urn)
        case AssetType.DASHBOARD if is_model(catalog, urn):
            return _exposure(catalog, urn)
    return Serving(None)


def is_model(catalog: Catalog, urn: str) -> bool:
    """Tell whether it is a model: a registered one, or a dbt exposure of type `ml`."""
    if urn.startswith(_EXPOSURE_PREFIX):
        return catalog.property(urn, "exposure_type") == "ml"
    return urns.entity_type(urn) == AssetType.MODEL


def ml_exposures(catalog: Catalog) -> list[str]:
    """Return the models that a dbt project declares, which DataHub holds as dashboards."""
    return [urn for urn in catalog.nodes[catalog.starting(_EXPOSURE_PREFIX)] if is_model(catalog, urn)]


def model_nodes(catalog: Catalog) -> list[str]:
    return [*catalog.of_type(AssetType.MODEL), *ml_exposures(catalog)]


def serving_models(catalog: Catalog) -> list[str]:
    return [model for model in model_nodes(catalog) if serving(catalog, model).serving]


def may_serve(catalog: Catalog, urn: str) -> bool:
    """Tell whether it is a model in the catalog that is serving, or possibly serving."""
    is_held = is_model(catalog, urn) and bool(catalog.members(urn))
    return is_held and serving(catalog, urn).serving is not False


def models_that_may_serve(catalog: Catalog) -> list[str]:
    return [model for model in model_nodes(catalog) if may_serve(catalog, model)]


def deployment_entity(catalog: Catalog, listed_urn: str) -> Asset | None:
    """Find the deployment that a model lists. None if it was never ingested, or is deleted."""
    found = catalog.assets.get(listed_urn) or _by_arn(catalog, listed_urn)
    return found if found and not found.removed else None


def deployment_urn(catalog: Catalog, listed_urn: str) -> str:
    """Return the URN of the listed deployment's entity, or the listed URN if there is none."""
    found = deployment_entity(catalog, listed_urn)
    return found.urn if found else listed_urn


def deployments_of(catalog: Catalog) -> dict[str, list[str]]:
    """Map each listed deployment, by `deployment_urn`, to all the models that it may run."""
    return {deployment: sorted(models) for deployment, models in candidates(catalog).items()}


def candidates(catalog: Catalog) -> Candidates:
    """Work out which models each deployment runs or may run."""
    if catalog not in _CANDIDATES:
        _CANDIDATES[catalog] = _find_candidates(catalog)
    return _CANDIDATES[catalog]


def left_behind(catalog: Catalog) -> Iterator[tuple[str, str]]:
    """Pair each deleted model with the deployments that may still run it, as no later version lists them."""
    for asset in catalog.assets.values():
        if asset.removed and urns.entity_type(asset.urn) == AssetType.MODEL:
            listed = (target for _, target in asset.edges if urns.entity_type(target) == AssetType.DEPLOYMENT)
            for unit in (deployment_urn(catalog, target) for target in listed):
                others = candidates(catalog).get(unit, {})
                if (
                    others
                    and asset.urn not in others
                    and not any(_replaces(catalog, m, asset) for m in others)
                ):
                    yield unit, asset.urn


def _replaces(catalog: Catalog, model: str, deleted: Asset) -> bool:
    is_later = _age(catalog.assets.get(model) or Asset(model)) > _age(deleted)
    return is_later and not _families(catalog, model).isdisjoint(_families(catalog, deleted.urn))


def _families(catalog: Catalog, model: str) -> set[str]:
    """Return a model's groups, and its name without the version."""
    edges = catalog.assets[model].edges if model in catalog.assets else ()
    groups = {target for _, target in edges if urns.entity_type(target) == AssetType.MODEL_GROUP}
    return groups | {_VERSION.sub("", urns.qualified_name(model))}


def undecided(catalog: Catalog, model: str) -> dict[str, tuple[str, ...]]:
    """Map each live deployment that may or may not run the model to all the models that it could be."""
    listed = (deployment_urn(catalog, urn) for urn in catalog.downstreams(model, AssetType.DEPLOYMENT))
    groups = ((urn, candidates(catalog)[urn].get(model, ())) for urn in listed)
    return {urn: group for urn, group in groups if len(group) > 1 and serving(catalog, urn).serving}


def _find_candidates(catalog: Catalog) -> Candidates:
    groups = [
        (deployment, tuple(model.urn for model in group))
        for deployment, listing in _listings(catalog).items()
        for group in alternatives(deployment_entity(catalog, deployment), listing)
    ]
    live = Counter(
        model
        for deployment, group in groups
        if _deployment(catalog, deployment).serving is not False
        for model in group
    )
    found: Candidates = {}
    for deployment, group in groups:
        marked = tuple(model for model in group if _mark(catalog, model))
        # With more endpoints than marked models, one of them may run a model that has no mark.
        if marked and len(marked) >= max(live[model] for model in group):
            group = marked
        found.setdefault(deployment, {}).update(dict.fromkeys(group, group))
    return found


def _listings(catalog: Catalog) -> dict[str, list[Asset]]:
    """Map each deployment to the models that list it, oldest first."""
    models: dict[str, set[str]] = {}
    for source in catalog.of_type(AssetType.MODEL):
        for target in catalog.downstreams(source, AssetType.DEPLOYMENT):
            models.setdefault(deployment_urn(catalog, target), set()).add(source)
    # Deleting a model from the catalog does not stop what runs it.
    taken = set(models)
    for asset in catalog.assets.values():
        if asset.removed and urns.entity_type(asset.urn) == AssetType.MODEL:
            listed = (target for _, target in asset.edges if urns.entity_type(target) == AssetType.DEPLOYMENT)
            for target in listed:
                if (entity := deployment_entity(catalog, target)) and entity.urn not in taken:
                    models.setdefault(entity.urn, set()).add(asset.urn)
    return {
        deployment: sorted((catalog.assets.get(urn) or Asset(urn) for urn in listing), key=_age)
        for deployment, listing in models.items()
    }


def _age(model: Asset) -> tuple[int, int, str]:
    return model.created, len(model.urn), model.urn


def _model(catalog: Catalog, urn: str) -> Serving:
    if urn not in catalog.assets:
        return Serving(None, "not in the catalog")
    deployments = [_run_by(catalog, urn, target) for target in catalog.downstreams(urn, AssetType.DEPLOYMENT)]
    if live := [found for found in deployments if found.serving]:
        return live[0]
    if mark := _mark(catalog, urn):
        return Serving(True, mark)
    unknown = [found for found in deployments if found.serving is None]
    return next(iter(unknown or deployments), Serving(False))


def _run_by(catalog: Catalog, model: str, listed_urn: str) -> Serving:
    """Tell whether a deployment that the model lists is serving that model."""
    state, deployment = serving(catalog, listed_urn), deployment_urn(catalog, listed_urn)
    group = candidates(catalog)[deployment].get(model, ())
    if state.serving is False or len(group) == 1:
        return state
    name = f"deployment {catalog.name(deployment)}"
    if not group:
        return Serving(False, f"{name} runs another")
    return Serving(None, f"one of {len(group):,} that {name} may run") if state.serving else state


def _exposure(catalog: Catalog, urn: str) -> Serving:
    """Take a declared model for a live one. In dbt's terms, one of low maturity is new or experimental."""
    if catalog.property(urn, "maturity") == "low" and not _mark(catalog, urn):
        return Serving(None, "dbt exposure of low maturity")
    return Serving(True, "dbt exposure")


def _mark(catalog: Catalog, urn: str) -> str:
    """Name the tag or alias that marks the model as serving, if it has one."""
    model, rules = catalog.assets.get(urn) or Asset(urn), catalog.serving_rules
    tags = {name.casefold() for tag in model.tags for name in (urns.qualified_name(tag), catalog.name(tag))}
    if tag := next((tag for tag in rules.tags if tag.casefold() in tags), None):
        return f"tag {tag}"
    aliases = {alias.casefold() for alias in model.aliases}
    return next((f"alias {alias}" for alias in rules.aliases if alias.casefold() in aliases), "")


def _deployment(catalog: Catalog, urn: str) -> Serving:
    name = f"deployment {catalog.name(urn)}"
    found = catalog.assets.get(urn) or _by_arn(catalog, urn)
    if found is None:
        return Serving(None, f"{name} is not in the catalog")
    if found.status in _LIVE:
        return Serving(True, name)
    return Serving(None if found.status == "UNKNOWN" else False, f"{name} is {found.status}")


def _by_arn(catalog: Catalog, urn: str) -> Asset | None:
    """Find an endpoint by ARN, which is how SageMaker's models list one whose entity goes by name."""
    arn = urns.qualified_name(urn)
    found = catalog.assets.get(urn.replace(arn, arn.rpartition("/")[2]))
    return found if found and not found.removed and ("EndpointArn", arn) in found.properties else None
