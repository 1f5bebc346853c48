"""What the ML connectors leave out of a catalog, and what mends it: for the first card and for `doctor`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import all_models, family, has_lineage, unlisted_features, without_signal
from analysis.catalog.serving import serving, undecided
from analysis.findings.scope import Scope
from analysis.wording import count

_PLATFORMS = {
    "databricks": "Unity Catalog",
    "mlflow": "MLflow",
    "sagemaker": "SageMaker",
    "vertexai": "Vertex AI",
}
_TAG_IT = "Tag the live version in DataHub, and list that tag under `[serving]`."
# By platform, with the advice for any other under "".
_FOR_LINEAGE = {
    "mlflow": "Log each run’s input with its source, and set `source_mapping_to_platform` in the recipe.",
    "sagemaker": "Keep `extract_jobs` on in the recipe, or else write `mlModelTrainingData`.",
    "vertexai": "Keep `include_training_jobs` and `use_ml_metadata_for_lineage` on in the recipe, "
    "or else write `mlModelTrainingData`.",
    "": "No recipe setting adds it: write `mlModelTrainingData`, or declare a dbt exposure of type `ml`.",
}
_FOR_SIGNAL = {
    "databricks": "Set `include_ml_model_aliases: true` in the recipe, "
    "and list the live version’s alias under `[serving]`.",
    "mlflow": "No recipe setting adds one: move the live version to the Production stage, "
    "or list its stage’s tag or its alias under `[serving]`.",
    "": f"No recipe setting adds one. {_TAG_IT}",
}


def gaps(catalog: Catalog, scope: Scope) -> tuple[str, ...]:
    """Count the models and features that no change can be followed to, each with its remedy."""
    models = [model for model in all_models(catalog) if scope.holds(catalog, model)]
    live = {model for model in models if serving(catalog, model).serving}
    served = {family(catalog, model) for model in live}
    # Once a version is known to serve, what the other versions lack does not matter.
    open_cases = [model for model in models if model in live or family(catalog, model) not in served]
    cut_off = [model for model in open_cases if not has_lineage(catalog, model)]
    silent = set(without_signal(catalog)).intersection(models)
    shared = [model for model in open_cases if model not in live and undecided(catalog, model)]
    features = [feature for feature in unlisted_features(catalog) if scope.holds(catalog, feature)]
    found = [
        *_by_platform(cut_off, "no lineage to a table", _FOR_LINEAGE),
        *_by_platform(silent, "no serving signal", _FOR_SIGNAL),
        *_by_platform(shared, "an endpoint that may run another instead", {"": _TAG_IT}),
    ]
    if features:
        found.append(
            f"{count(len(features), 'feature')} reach{'es' * (len(features) == 1)} no model. No recipe "
            "setting links them: after each ingestion, list them in each model’s `mlFeatures`."
        )
    return tuple(found)


def _by_platform(models: Iterable[str], lack: str, advice: Mapping[str, str]) -> Iterator[str]:
    """Write one sentence for each platform that has a connector, and one for all the others."""
    tally = Counter(name if (name := urns.platform(model)) in _PLATFORMS else "" for model in models)
    for platform, number in sorted(tally.items(), key=lambda item: (-item[1], item[0])):
        counted = count(number, f"{_PLATFORMS.get(platform, '')} model".strip())
        yield f"{counted} {'has' if number == 1 else 'have'} {lack}. {advice.get(platform, advice[''])}"
