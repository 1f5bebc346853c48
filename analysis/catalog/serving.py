"""Whether a model is serving, and by which rule."""

from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType
from analysis.catalog.catalog import Catalog

# An endpoint goes on answering while it is updated or rolled back.
_LIVE = frozenset({"IN_SERVICE", "UPDATING", "ROLLING_BACK", ""})


class Serving(NamedTuple):
    serving: bool | None  # None: not a model or deployment, or the catalog cannot tell.
    rule: str = ""


def serving(catalog: Catalog, urn: str) -> Serving:
    match urns.entity_type(urn):
        case AssetType.MODEL:
            return _model(catalog, urn)
        case AssetType.DEPLOYMENT:
            return _deployment(catalog, urn)
    return Serving(None)


def serving_models(catalog: Catalog) -> list[str]:
    return [model for model in catalog.of_type(AssetType.MODEL) if serving(catalog, model).serving]


def deployment_entity(catalog: Catalog, listed_urn: str) -> Asset | None:
    """Find the deployment that a model lists. None if it was never ingested, or is deleted."""
    found = catalog.assets.get(listed_urn) or _by_arn(catalog, listed_urn)
    return found if found and not found.removed else None


def deployment_urn(catalog: Catalog, listed_urn: str) -> str:
    """Return the URN of the listed deployment's entity, or the listed URN if there is none."""
    found = deployment_entity(catalog, listed_urn)
    return found.urn if found else listed_urn


def deployments_of(catalog: Catalog) -> dict[str, list[str]]:
    """Map each listed deployment, by `deployment_urn`, to all the models that list it."""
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
    return {deployment: sorted(listing) for deployment, listing in models.items()}


def _model(catalog: Catalog, urn: str) -> Serving:
    model = catalog.assets.get(urn)
    if model is None:
        return Serving(None, "not in the catalog")
    deployments = [_deployment(catalog, target) for target in catalog.downstreams(urn, AssetType.DEPLOYMENT)]
    if live := [found for found in deployments if found.serving]:
        return live[0]
    rules = catalog.serving_rules
    tags = {name.casefold() for tag in model.tags for name in (urns.qualified_name(tag), catalog.name(tag))}
    if tag := next((tag for tag in rules.tags if tag.casefold() in tags), None):
        return Serving(True, f"tag {tag}")
    aliases = {alias.casefold() for alias in model.aliases}
    if alias := next((alias for alias in rules.aliases if alias.casefold() in aliases), None):
        return Serving(True, f"alias {alias}")
    unknown = [found for found in deployments if found.serving is None]
    return next(iter(unknown or deployments), Serving(False))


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
