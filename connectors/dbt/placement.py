"""Gives each node of two manifests the URN of its table, whichever target each was built for."""

import re
from collections import defaultdict

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.twins import is_mlflow_input
from connectors.dbt.manifest import DbtManifest, DbtNode

_BY_TARGET = re.compile(r"\btarget\s*[.\[]|\benv_var\b")


def place(before: DbtManifest, after: DbtManifest, catalog: Catalog) -> tuple[dict[str, str], dict[str, str]]:
    """Maps each manifest's unique ids to URNs. Two nodes share a URN when they build the same table."""
    index = _Index(catalog)
    old = {
        key: index.by_id(node) or index.by_name(node) or _default_urn(node)
        for key, node in before.nodes.items()
    }
    new = {
        key: old[key]
        for key, node in after.nodes.items()
        if key in before.nodes and not _moved(before.nodes[key], node)
    }
    # A renamed model that keeps its alias goes on building the same table.
    vacated = {_address(node): old[key] for key, node in before.nodes.items() if key not in new}
    taken = {urn for key, urn in old.items() if before.nodes[key].resource_type != "source"}
    for key, node in after.nodes.items():
        if key in new:
            continue
        if node.resource_type == "source":
            new[key] = index.by_name(node) or _default_urn(node)
        else:
            choices = (index.by_id(node), index.by_name(node), _default_urn(node))
            free = next((urn for urn in choices if urn and urn not in taken), urns.dataset_urn("dbt", key))
            new[key] = vacated.pop(_address(node), free)
    return old, new


def _address(node: DbtNode) -> tuple[str, ...]:
    """Returns where the project says that the table goes, before any target has its say."""
    if node.resource_type == "exposure":
        return (node.unique_id,)
    if node.resource_type == "source":
        return (node.identifier, node.unrendered_database, node.unrendered_schema)
    stated = node.unrendered_config
    return (
        str(stated.get("alias") or node.title).casefold(),
        str(stated.get("schema") or stated.get("target_schema") or ""),
        str(stated.get("database") or stated.get("target_database") or ""),
        "ephemeral" if node.is_ephemeral else "",
    )


def _moved(old: DbtNode, new: DbtNode) -> bool:
    if old.is_ephemeral != new.is_ephemeral:
        return True
    if old.resource_type == "source":
        # Only newer manifests hold the unrendered names, and an identifier can follow the target.
        return old.parts != new.parts and any(
            a and b and a != b for a, b in zip(_address(old), _address(new), strict=True)
        )
    # A config() call in the file is stored already rendered for the target.
    by_target = _BY_TARGET.search(old.raw_code + new.raw_code)
    return old.parts != new.parts and _address(old) != _address(new) and not by_target


def _default_urn(node: DbtNode) -> str:
    """Returns the URN that DataHub would give a node that it does not hold."""
    if node.resource_type == "exposure":
        return f"urn:li:dashboard:(dbt,{node.unique_id})"
    return urns.dataset_urn("dbt", ".".join(node.parts))


class _Index:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._ids: dict[str, list[str]] = defaultdict(list)
        self._tables: dict[str, list[str]] = defaultdict(list)
        for asset in catalog.assets.values():
            is_run = urns.entity_type(asset.urn) == AssetType.RUN
            if (key := dict(asset.properties).get("dbt_unique_id")) and not is_run:
                self._ids[key].append(asset.urn)
        for node in catalog.nodes:
            if urns.entity_type(node) == AssetType.DATASET and not is_mlflow_input(node):
                for twin in catalog.twins(node):
                    self._tables[_parts(twin)[-1]].append(twin)

    def by_id(self, node: DbtNode) -> str | None:
        return self._best(node, self._ids.get(node.unique_id, []))

    def by_name(self, node: DbtNode) -> str | None:
        if node.resource_type == "exposure":
            return None
        alike = self._tables.get(node.parts[-1].casefold(), [])
        return self._best(node, [urn for urn in alike if _is_named(urn, node)])

    def _best(self, node: DbtNode, found: list[str]) -> str | None:
        """Picks the likeliest URN, as a project can be ingested once for each environment."""

        def rank(urn: str) -> tuple[bool, bool, bool, bool, str]:
            asset = self._catalog.assets.get(urn)
            elsewhere = urns.environment(urn) != "PROD", not _is_named(urn, node)
            return (bool(asset and asset.removed), *elsewhere, urns.platform(urn) != "dbt", urn)

        best = min(found, key=rank, default=None)
        return best and self._catalog.node(best)


def _parts(urn: str) -> list[str]:
    return urns.qualified_name(urn).casefold().split(".")


def _is_named(urn: str, node: DbtNode) -> bool:
    """Says whether a URN has a node's name. It may add a platform instance, or lack the database."""
    held, wanted = _parts(urn), [part.casefold() for part in node.parts]
    shared = min(len(held), len(wanted))
    return held[-shared:] == wanted[-shared:] and shared >= min(2, len(wanted))
