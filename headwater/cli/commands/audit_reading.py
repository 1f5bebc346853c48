"""Reads from DataHub what the audit of one model needs, which is a small part of a large catalog."""

import re
from collections.abc import Iterable
from contextlib import suppress

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType
from analysis.catalog.catalog import Catalog, ServingRules
from analysis.catalog.models import version_of
from analysis.errors import HeadwaterError
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.leakage.training import definition
from connectors.datahub.client import DataHub, DataHubError
from connectors.datahub.excerpt import Excerpt
from connectors.datahub.sweep import sweep
from connectors.dbt.variants import variants

_WORD = re.compile(r"\w+")
_MODELS = (AssetType.MODEL, AssetType.MODEL_GROUP)


def read_for_audit(datahub: DataHub, name: str, declared: Iterable[str], serving: ServingRules) -> Names:
    """Reads all upstream of the named model. `declared` names the settings' post-outcome tables."""
    try:
        names = _names(_excerpt_for(datahub, name).assets.values(), serving)
    except DataHubError as error:
        if type(error) is not DataHubError:
            raise
        # DataHub refuses a whole batch for one malformed URN, which an old edge can still hold.
    else:
        if all(_is_known(names, table) for table in declared):
            return names
        # A table that was never ingested is known only from its readers, which may be anywhere.
    return _names(sweep(datahub, {}).changed.values(), serving)


def _is_known(names: Names, table: str) -> bool:
    return any(not match.column for match in names.find(table, suggests=False).matches)


def _excerpt_for(datahub: DataHub, name: str) -> Excerpt:
    excerpt = Excerpt(datahub)
    upstream = excerpt.read_upstream(_versions(excerpt, name))
    # SQL may read post-outcome rows by an edge that the lineage lacks, so each table it may name is traced.
    words = _words_in_sql(Catalog(excerpt.assets[urn] for urn in upstream & excerpt.assets.keys()))
    named = (tables for bare, tables in excerpt.tables_by_name.items() if words >= {*_WORD.findall(bare)})
    excerpt.read_upstream(set[str]().union(*named))
    excerpt.read_details(upstream)
    return excerpt


def _names(assets: Iterable[Asset], serving: ServingRules | None = None) -> Names:
    return Names(Graph(Catalog(assets, serving)))


def _versions(excerpt: Excerpt, name: str) -> set[str]:
    """Returns each model version that the name may mean. The audit says so if that is not one."""
    holders = (*_MODELS, AssetType.RUN, AssetType.JOB)
    names = _names(asset for urn, asset in excerpt.assets.items() if urns.entity_type(urn) in holders)
    found = set()
    for match in names.find(name, suggests=False).matches:
        with suppress(HeadwaterError):
            found.add(version_of(names.graph.catalog, match.urn))
    return found


def _words_in_sql(catalog: Catalog) -> set[str]:
    tables = catalog.of_type(AssetType.DATASET)
    texts = {text for table in tables for text in definition(catalog, table, variants).variants}
    texts.update(sql.text for table in tables for sql in catalog.sql(table))
    return {word for text in texts for word in _WORD.findall(text.casefold())}
