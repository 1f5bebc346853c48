"""Finds the asset or DataHub user that a name in a file of past changes means in today's catalog."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.evidence.people import match
from analysis.graph.names import Names, Target
from connectors.authorship import datahub_users


def find_assets(names: Names, text: str) -> list[Target]:
    """Returns the assets that a name can mean, each under its node's URN."""
    matches = list(names.find(text).matches)
    table, dot, column = text.rpartition(".")
    if not urns.is_urn(text):
        if not dot:
            # A dropped table's name may live on as some other table's column.
            matches = [target for target in matches if target.column is None]
        elif not matches:
            # The table may have lost the column since.
            tables = (t for t in names.find(table).matches if urns.entity_type(t.urn) == AssetType.DATASET)
            matches = [Target(t.urn, column or None) for t in tables if t.column is None]
    return [replace(target, urn=names.graph.catalog.node(target.urn)) for target in matches]


def find_users(catalog: Catalog, authors: set[str], aliases: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Maps each author who is one DataHub user, past or present, to the URN that live changes use too."""
    users = datahub_users(catalog, with_deleted=True)
    return {
        author: found.id
        for author in authors
        if (found := match(author, author if "@" in author else "", users, aliases))
    }
