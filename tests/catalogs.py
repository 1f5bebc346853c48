"""Small catalogs, written as briefly as a test can."""

from dataclasses import replace

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Column, ColumnEdge, Edge, Sql
from analysis.catalog.catalog import Catalog
from analysis.graph import Graph


def t(name, platform="snowflake"):
    return urns.dataset_urn(platform, f"db.main.{name}")


def m(name):
    return f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,{name},PROD)"


def table(name, columns="", reads=(), feeds=None, platform="snowflake", sql=None, **more):
    """`feeds` maps a column to the `table.column` that it comes from, or to several between spaces."""
    urn = t(name, platform)
    pairs = [(source.split("."), column) for column, text in (feeds or {}).items() for source in text.split()]
    return Asset(
        urn,
        columns=tuple(
            Column(urns.column_name(path.split(":")[0]), *path.split(":")) for path in columns.split()
        ),
        edges=tuple(Edge(up if urns.is_urn(up) else t(up), urn) for up in reads),
        column_edges=tuple(ColumnEdge(t(up), source, urn, column) for (up, source), column in pairs),
        sql=(Sql(sql, sql),) if sql else (),
        **more,
    )


def model(name, *trained_on, serving=True, **more):
    tags = ("urn:li:tag:mlflow_production",) if serving else ()
    return Asset(m(name), edges=tuple(Edge(t(up), m(name)) for up in trained_on), tags=tags, **more)


def reading(name, source, *columns, **more):
    """A model that lists its features."""
    features = [f"urn:li:mlFeature:({source},{column})" for column in columns]
    own = replace(model(name, **more), edges=tuple(Edge(urn, m(name)) for urn in features))
    return [
        own,
        *(
            Asset(urn, column, edges=(Edge(t(source), urn),))
            for urn, column in zip(features, columns, strict=True)
        ),
    ]


def graph(*assets):
    return Graph(Catalog(assets))
