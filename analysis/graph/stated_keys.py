"""The key of a source table, which only its names can state."""

import re

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.sql.names import bare_name

# A column of this kind shows that the table keeps several rows for one id.
_OF_A_HISTORY = re.compile(
    r"(^|_)(valid|effective|snapshot|as_?of|version|period|current|scd|partition)(_|$)"
    r"|^(date|day|week|month|quarter|year|ds|dt|start_date|end_date)$"
)
_HISTORY_TABLE = re.compile(
    r"(^|_)(history|hist|snapshots?|versions|changes|cdc|log|daily|weekly|monthly)(_|$)"
)


def holds_stated_key(catalog: Catalog, table: str, columns: set[str]) -> bool:
    """Says whether the columns hold `id`, or `customer_id` for `customers`, of a source without history."""
    name = bare_name(urns.qualified_name(table))
    keeps_history = _HISTORY_TABLE.search(name) or any(
        _OF_A_HISTORY.search(column.name.lower()) for column in catalog.columns(table)
    )
    if keeps_history or catalog.upstreams(table):
        return False
    # Beside `id`, a column such as `customer_id` may be anything.
    if any(column.name.lower() == "id" for column in catalog.columns(table)):
        return "id" in columns
    noun = name.removeprefix("raw_").removeprefix("dim_")
    return f"{noun.removesuffix('s')}_id" in columns
