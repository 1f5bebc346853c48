"""Which columns a model is known to read, and which version came before it."""

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Stop
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import serving, serving_models
from analysis.catalog.twins import is_stand_in
from analysis.errors import HeadwaterError


def known_inputs(catalog: Catalog, model: str) -> list[Stop]:
    """From the names of its features and the schema that its run logged. Empty if only tables are known.

    The table may lack the column: a run can log one that it computed, or that has been dropped since.
    """
    if urns.entity_type(model) == AssetType.FEATURE:
        return [Stop(table, catalog.name(model)) for table in catalog.upstreams(model)]
    inputs: list[Stop] = []
    for node in catalog.upstreams(model):
        if urns.entity_type(node) == AssetType.FEATURE:
            inputs += known_inputs(catalog, node)
        elif urns.entity_type(node) == AssetType.RUN:
            for logged in catalog.upstreams(node):
                if catalog.schema_writers.get(logged) == node:
                    tables = catalog.upstreams(logged) or [logged]
                    inputs += [
                        Stop(table, column.name) for table in tables for column in catalog.columns(logged)
                    ]
    return inputs


def versions(catalog: Catalog, urn: str) -> list[str]:
    """The models of a group, or of a model's groups, oldest first."""
    groups = [
        node for node in (urn, *catalog.downstreams(urn)) if urns.entity_type(node) == AssetType.MODEL_GROUP
    ]
    members = {node for group in groups for node in catalog.upstreams(group) if catalog.members(node)}
    models = (node for node in members if urns.entity_type(node) == AssetType.MODEL)
    return sorted(models, key=lambda model: (catalog.assets[model].created, len(model), model))


def family(catalog: Catalog, model: str) -> str:
    """Its group, or the model itself if it has none."""
    groups = (node for node in catalog.downstreams(model) if urns.entity_type(node) == AssetType.MODEL_GROUP)
    return next(groups, model)


def training_tables(catalog: Catalog, model: str) -> list[str]:
    """The nearest tables upstream on every route. MLflow's stand-in counts only if none is behind it."""
    tables: list[str] = []
    seen, waiting = {model}, [model]
    while waiting:
        for node in catalog.upstreams(waiting.pop()):
            if node not in seen:
                seen.add(node)
                passes = urns.entity_type(node) != AssetType.DATASET or (
                    is_stand_in(node) and catalog.upstreams(node)
                )
                (waiting if passes else tables).append(node)
    return sorted(tables)


def previous_version(catalog: Catalog, model: str) -> str | None:
    line = versions(catalog, model)
    return line[line.index(model) - 1] if model in line[1:] else None


def cut_off(catalog: Catalog) -> list[str]:
    """Serving models that no walk can reach, because nothing records which table they learned from."""
    return [model for model in serving_models(catalog) if not has_lineage(catalog, model)]


def has_lineage(catalog: Catalog, model: str) -> bool:
    return not all(map(is_stand_in, training_tables(catalog, model)))


def all_models(catalog: Catalog) -> list[str]:
    """Those that the catalog describes."""
    return [node for node in catalog.of_type(AssetType.MODEL) if catalog.members(node)]


def serving_or_newest(catalog: Catalog) -> list[str]:
    """Each serving version, and the newest of each model. Newest first."""
    models = all_models(catalog)
    newest = {(versions(catalog, own) or [own])[-1] for own in {family(catalog, model) for model in models}}
    chosen = (model for model in models if model in newest or serving(catalog, model).serving)
    return sorted(chosen, key=lambda model: (-catalog.assets[model].created, model))


def version_of(catalog: Catalog, urn: str) -> str:
    """A model as it is, or a group's newest version."""
    if urns.entity_type(urn) == AssetType.MODEL:
        return urn
    if urns.entity_type(urn) == AssetType.MODEL_GROUP and (line := versions(catalog, urn)):
        return line[-1]
    raise HeadwaterError(f"{catalog.name(urn)} is no model, nor a group with a version. Name a model.")
