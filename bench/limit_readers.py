"""Reads an input as far as its command does before the analysis, for `bench.limits`."""

from datetime import UTC, datetime
from pathlib import Path

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog, ServingRules
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.leakage import PostOutcome, ProofQuestion
from analysis.leakage.proof import prove
from analysis.sql.lineage import lineage
from connectors.datahub.aspects import to_assets
from connectors.datahub.files import load_entities
from connectors.tables.backlog import read_backlog


def catalog(path: Path) -> object:
    return Names(Graph(Catalog(to_assets(load_entities([path])), ServingRules())))


def backlog(path: Path) -> object:
    entities = {urns.dataset_urn("dbt", "shop.orders"): {"datasetProperties": {"name": "orders"}}}
    return read_backlog(path, Names(Graph(Catalog(to_assets(entities), ServingRules()))), datetime.now(UTC))


def sql(path: Path) -> object:
    """Analyses the SQL both for its lineage and for leakage."""
    text = path.read_text()
    return lineage(text, None, {}), prove(
        text, None, ProofQuestion((PostOutcome("t", "loaded_at"),), ("at",))
    )
