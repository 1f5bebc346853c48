"""Which of the models that list an endpoint it may run, where a connector lists it on too many.

Vertex AI's connector puts a model's endpoints on every version. SageMaker's puts an endpoint on every model
that shares a container image or an artifact with anything that was ever deployed there.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType

# SageMaker's connector stores these records as Python prints them.
_MODEL_IMAGE = re.compile(r"'Image': '([^']+)'")
_DEPLOYED_IMAGE = re.compile(r"'(?:Specified|Resolved)Image': '([^']+)'")


def alternatives(endpoint: Asset | None, listing: Sequence[Asset]) -> list[list[Asset]]:
    """Group the models that list an endpoint, so that it runs at least one of each group and no other.

    A model that is alone in its group is known to run there.
    """
    groups: dict[str, list[Asset]] = defaultdict(list)
    on_sagemaker = []
    for model in listing:
        match urns.platform(model.urn):
            case "sagemaker":
                on_sagemaker.append(model)
            case "vertexai":
                groups[_vertex_model(model)].append(model)
            case _:
                groups[model.urn].append(model)
    return [*groups.values(), *(_on_sagemaker(endpoint, on_sagemaker) if on_sagemaker else ())]


def lists_too_many(model: str) -> bool:
    """Tell whether its connector may list an endpoint on it that runs another model."""
    return urns.platform(model) in ("sagemaker", "vertexai")


def is_evaluation(deployment: Asset) -> bool:
    """Tell whether this is a model's evaluation, which Vertex AI's connector stores as a deployment."""
    return urns.platform(deployment.urn) == "vertexai" and "evaluationId" in dict(deployment.properties)


def _vertex_model(version: Asset) -> str:
    groups = (target for _, target in version.edges if urns.entity_type(target) == AssetType.MODEL_GROUP)
    return next(groups, "")


def _on_sagemaker(endpoint: Asset | None, models: list[Asset]) -> list[list[Asset]]:
    """Rule out what was made after the endpoint's last update, and what has an image that it does not run."""
    properties = dict(endpoint.properties) if endpoint else {}
    if updated := _millis(properties.get("LastModifiedTime", "")):
        models = [model for model in models if model.created <= updated] or models
    deployed = set(_DEPLOYED_IMAGE.findall(properties.get("ProductionVariants", "")))
    by_image: dict[str, list[Asset]] = defaultdict(list)
    for model in models:
        found = _MODEL_IMAGE.search(dict(model.properties).get("PrimaryContainer", ""))
        by_image[found[1] if found else ""].append(model)
    running = [group for image, group in by_image.items() if image in deployed]
    return running if running and "" not in by_image else [models]


def _millis(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return 0
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000
