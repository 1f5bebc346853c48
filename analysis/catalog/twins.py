"""Finds the datasets that are one table: its dbt node and its warehouse table."""

from collections.abc import Iterable, Iterator, Mapping

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType

MLFLOW_INPUT_PREFIX = "urn:li:dataset:(urn:li:dataPlatform:mlflow,"
ON_DBT = "urn:li:dataset:(urn:li:dataPlatform:dbt,"


def find_twins(assets: Mapping[str, Asset]) -> dict[str, tuple[str, ...]]:
    """Map each twin to all the URNs of its table, the dbt one first."""
    tables: dict[str, frozenset[str]] = {}
    for pair in twin_pairs(assets.values()):
        if not any(urn in assets and assets[urn].removed for urn in pair):
            merged = frozenset(pair).union(*(tables.get(urn, ()) for urn in pair))
            tables.update(dict.fromkeys(merged, merged))
    return {
        urn: tuple(sorted(table, key=lambda twin: (not twin.startswith(ON_DBT), twin)))
        for urn, table in tables.items()
    }


def is_mlflow_input(urn: str) -> bool:
    """Tell whether this is the dataset that MLflow records as a run's input, named after its table."""
    return urn.startswith(MLFLOW_INPUT_PREFIX)


def twin_pairs(assets: Iterable[Asset]) -> Iterator[tuple[str, str]]:
    for asset in assets:
        if urns.entity_type(asset.urn) == AssetType.DATASET:
            yield from ((asset.urn, sibling) for sibling in asset.siblings)
            # DataHub writes `siblings` late, and a metadata file usually has none.
            yield from (edge for edge in asset.edges if same_table(*edge))


def same_table(one: str, other: str) -> bool:
    if one.startswith(ON_DBT) == other.startswith(ON_DBT) or is_mlflow_input(one) or is_mlflow_input(other):
        return False
    # Each side may put its own platform instance in front of database.schema.table.
    names = [urns.qualified_name(urn).casefold().split(".")[-3:] for urn in (one, other)]
    shared = min(map(len, names))
    return names[0][-shared:] == names[1][-shared:] and (shared > 1 or names[0] == names[1])
