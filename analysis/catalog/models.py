"""Which columns a model is known to read, and which version came before it."""

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import may_serve, models_that_may_serve, serving
from analysis.catalog.twins import is_mlflow_input
from analysis.errors import HeadwaterError


def known_inputs(catalog: Catalog, model: str) -> list[PathStep]:
    """Return the columns that a model reads, by its features and logged schema. Empty if unknown.

    The table may lack the column: a run can log one that it computed, or that has been dropped since.
    """
    if urns.entity_type(model) == AssetType.FEATURE:
        return [PathStep(table, catalog.name(model)) for table in catalog.upstreams(model)]
    inputs: list[PathStep] = []
    for node in catalog.upstreams(model):
        if urns.entity_type(node) == AssetType.FEATURE:
            inputs += known_inputs(catalog, node)
        elif urns.entity_type(node) == AssetType.RUN:
            for logged in catalog.upstreams(node):
                if catalog.schema_writers.get(logged) == node:
                    tables = catalog.upstreams(logged) or [logged]
                    columns = catalog.columns(logged)
                    inputs += [PathStep(table, column.name) for table in tables for column in columns]
    return inputs


def versions(catalog: Catalog, urn: str) -> list[str]:
    """Return the models of a group, or of a model's groups, oldest first."""
    groups = (n for n in (urn, *catalog.downstreams(urn)) if urns.entity_type(n) == AssetType.MODEL_GROUP)
    models = {m for group in groups for m in catalog.upstreams(group, AssetType.MODEL) if catalog.members(m)}
    return sorted(models, key=lambda model: (catalog.assets[model].created, len(model), model))


def family(catalog: Catalog, model: str) -> str:
    """Return the model's group, or the model itself if it has none."""
    return next(iter(catalog.downstreams(model, AssetType.MODEL_GROUP)), model)


def training_tables(catalog: Catalog, model: str) -> list[str]:
    """Find the nearest upstream tables. An MLflow input dataset counts only if it has no upstream."""

    def passes(node: str) -> bool:
        is_dataset = urns.entity_type(node) == AssetType.DATASET
        return not is_dataset or (is_mlflow_input(node) and bool(catalog.upstreams(node)))

    return sorted(node for node in catalog.ancestors(model, passes) if not passes(node))


def previous_version(catalog: Catalog, model: str) -> str | None:
    ordered = versions(catalog, model)
    return ordered[ordered.index(model) - 1] if model in ordered[1:] else None


def serving_without_lineage(catalog: Catalog) -> list[str]:
    """Find the models that may be serving and that no walk reaches, as no table is recorded upstream."""
    return [model for model in models_that_may_serve(catalog) if not has_lineage(catalog, model)]


def without_signal(catalog: Catalog) -> list[str]:
    """Find the models of which no version has a deployment, or a tag or alias that marks it as serving."""
    models = all_models(catalog)
    with_signal = {family(catalog, model) for model in models if serving(catalog, model).rule}
    return [model for model in models if family(catalog, model) not in with_signal]


def unplaced_models(catalog: Catalog) -> list[str]:
    """Find the models of which the catalog says neither what they read nor whether they serve.

    Where other models of its platform have a serving signal, one without is taken to be idle.
    """
    silent = without_signal(catalog)
    signalling = set(map(urns.platform, set(all_models(catalog)).difference(silent)))
    return [
        model
        for model in silent
        if urns.platform(model) not in signalling and not has_lineage(catalog, model)
    ]


def unlisted_features(catalog: Catalog) -> list[str]:
    """Find the features that lead nowhere. No connector records which models read a feature."""
    features = catalog.of_type(AssetType.FEATURE)
    return [feature for feature in features if catalog.members(feature) and not catalog.downstreams(feature)]


def has_lineage(catalog: Catalog, model: str) -> bool:
    return not all(map(is_mlflow_input, training_tables(catalog, model)))


def all_models(catalog: Catalog) -> list[str]:
    """Return every model that the catalog describes, leaving out those only named by an edge."""
    return [node for node in catalog.of_type(AssetType.MODEL) if catalog.members(node)]


def serving_or_newest(catalog: Catalog) -> list[str]:
    """Return each version that may be serving, and the newest of each model. Newest first."""
    models = all_models(catalog)
    families = {family(catalog, model) for model in models}
    newest = {(versions(catalog, urn) or [urn])[-1] for urn in families}
    chosen = (model for model in models if model in newest or may_serve(catalog, model))
    return sorted(chosen, key=lambda model: (-catalog.assets[model].created, model))


def version_of(catalog: Catalog, urn: str) -> str:
    """Resolve a model to itself, and a model group to its newest version."""
    if urns.entity_type(urn) == AssetType.MODEL:
        return urn
    if urns.entity_type(urn) == AssetType.MODEL_GROUP and (ordered := versions(catalog, urn)):
        return ordered[-1]
    raise HeadwaterError(f"{catalog.name(urn)} is no model, nor a group with a version. Name a model.")
