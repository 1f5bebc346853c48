"""One catalog entity, normalised: no stamps, run ids or meaningless order, so equal means unchanged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from analysis.catalog.run_history import Loader, RunHistory


class AssetType(StrEnum):
    """DataHub's entity types that the mirror holds."""

    DATASET = "dataset"
    JOB = "dataJob"
    RUN = "dataProcessInstance"
    CHART = "chart"
    DASHBOARD = "dashboard"
    FEATURE = "mlFeature"
    PRIMARY_KEY = "mlPrimaryKey"
    FEATURE_TABLE = "mlFeatureTable"
    MODEL = "mlModel"
    MODEL_GROUP = "mlModelGroup"
    DEPLOYMENT = "mlModelDeployment"
    QUERY = "query"
    FIELD = "schemaField"
    USER = "corpuser"
    GROUP = "corpGroup"
    TAG = "tag"
    TERM = "glossaryTerm"
    ASSERTION = "assertion"
    DOMAIN = "domain"


# These describe other assets; data does not flow through them.
DESCRIPTIVE = frozenset(
    {
        AssetType.QUERY,
        AssetType.FIELD,
        AssetType.USER,
        AssetType.GROUP,
        AssetType.TAG,
        AssetType.TERM,
        AssetType.ASSERTION,
        AssetType.DOMAIN,
    }
)


class Edge(NamedTuple):
    """Data flows from `source` to `target`."""

    source: str
    target: str


class ColumnEdge(NamedTuple):
    """Data flows from one column to another. `target_column` is empty for a target such as a chart."""

    source: str
    source_column: str
    target: str
    target_column: str


class PathStep(NamedTuple):
    """An asset, or one of its columns."""

    urn: str
    column: str


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    path: str  # As DataHub stores it. A write must repeat it exactly.
    type: str = ""
    tags: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Sql:
    text: str  # Compiled, where the catalog has that form.
    written: str = ""  # What a person typed; empty for SQL that was recorded from a run.
    language: str = "sql"
    ran_at: int = field(default=0, compare=False)  # Epoch milliseconds of its last known run; 0 if unknown.
    history: RunHistory | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Asset:
    urn: str
    name: str = ""
    removed: bool = False
    columns: Sequence[Column] = ()  # A tuple, or packed.
    edges: tuple[Edge, ...] = ()
    column_edges: Sequence[ColumnEdge] = ()
    has_computed_fields: bool = False  # A chart field that names no dataset could read any column.
    sql: tuple[Sql, ...] = ()
    queries: tuple[str, ...] = ()
    loaders: tuple[Loader, ...] = field(default=(), compare=False)  # Its queries, and some earlier ones.
    owners: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    siblings: tuple[str, ...] = ()
    template: str = ""  # The job or table of which a run is one execution.
    subject: str = ""  # The table that an assertion tests.
    aliases: tuple[str, ...] = ()
    status: str = ""
    email: str = ""
    created: int = 0  # Epoch milliseconds, for models and runs; 0 if unknown.
    metrics: tuple[tuple[str, str], ...] = ()
    properties: tuple[tuple[str, str], ...] = ()
    domains: tuple[str, ...] = ()  # For a domain, its parent.
    # What a table's schema, or an assertion on a table, guarantees. Columns are in lower case.
    keys: tuple[tuple[str, ...], ...] = ()
    not_null: tuple[str, ...] = ()
    digest: int = field(default=0, compare=False)  # Of the aspects that a sweep made it from.


@dataclass(frozen=True, slots=True)
class Ref:
    """An asset as a card names it."""

    urn: str
    name: str
    platform: str = ""
