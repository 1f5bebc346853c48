"""Measures the changes between two catalogs, for `check` and `changes`."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from analysis.catalog.catalog import Catalog
from analysis.changes import Change
from analysis.changes.consequence import consequence
from analysis.changes.severity import Reliance
from analysis.errors import HeadwaterError
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.measuring import Measurement, Readers
from analysis.measuring.edits import sql_edits
from analysis.measuring.rating import is_edit
from headwater.cli.commands.output import pick, working
from headwater.configuration import Configuration


def is_wanted(configuration: Configuration, url: str | None) -> bool:
    if url is not None and not url.strip():
        raise HeadwaterError("--warehouse is empty. Give a URL, such as duckdb:///shop.duckdb.")
    return bool(url or configuration.settings.warehouse)


def measure(
    configuration: Configuration,
    url: str | None,
    before: Catalog,
    after: Catalog,
    changes: Sequence[Change],
    readers: Mapping[str, Readers] | None = None,
) -> dict[str, Measurement]:
    """Returns a measurement for each edited model. `readers` are looked up, unless they are given."""
    from analysis.measuring.effects import DeployEffects
    from headwater.measuring import metric_queries, open_warehouse, sensitive_columns

    edits, by_asset = sql_edits(before, after, changes, ""), dict[str, list[Change]]()
    for change in changes:
        by_asset.setdefault(change.urn, []).append(change)
    with_sql = {edit.urn for edit in edits if edit.before}
    edited = [urn for urn, each in by_asset.items() if after.node(urn) in with_sql or is_edit(each)]
    try:
        warehouse = open_warehouse(configuration, url)
    except HeadwaterError as error:
        if url:
            raise
        # The settings are shared with the bot, and a fork's pull request gets no secrets.
        return dict.fromkeys(edited, Measurement(reason=str(error).rstrip(".")))
    if warehouse is None or not edited:
        return {}
    graph = Graph(after)
    readers = readers or _readers(configuration, Graph(before), graph, {urn: by_asset[urn] for urn in edited})
    metrics, sensitive = metric_queries(configuration, warehouse), sensitive_columns(configuration, graph)
    effects, found = DeployEffects(after, warehouse, edits, metrics, sensitive, datetime.now(UTC)), {}
    with working("Measuring") as status:
        for urn in edited:
            status.text = f"Measuring {after.name(urn)}"
            found[urn] = effects.measure(urn, readers[urn])
    return found


def as_json(measured: Measurement | None) -> dict[str, object] | None:
    if measured is None:
        return None
    table = measured.table
    counts = ("rows_before", "rows_after", "rows_differing")
    return {
        "status": "measured" if table else "not_measured",
        "reason": measured.reason or None,
        **(pick(table, *counts) if table else dict.fromkeys(counts)),
        "sums": {c.name: c.sums for c in table.columns if c.sums} if table else {},
        "nulls": {c.name: (c.nulls_before, c.nulls_after) for c in table.columns} if table else {},
        **{name: getattr(table, name, ()) for name in ("added", "dropped", "retyped", "left_out")},
        "together": measured.together,
        "metrics": [
            {
                "name": effect.metric + effect.measure,
                "reason": effect.reason or None,
                **{
                    k: None if effect.reason else getattr(effect, k)
                    for k in ("before", "after", "size", "periods")
                },
                "together": effect.together,
            }
            for effect in measured.metrics
        ],
        "inputs": [
            {
                "table": each.table or None,
                "models": each.models,
                "reason": each.reason or None,
                **(pick(each.effect, *counts) if each.effect else dict.fromkeys(counts)),
                "sums": {c.name: c.sums for c in each.effect.columns if c.sums} if each.effect else {},
            }
            for each in measured.inputs
        ],
        "sql": measured.sql or None,
    }


def _readers(
    configuration: Configuration, before: Graph, after: Graph, changes: Mapping[str, Sequence[Change]]
) -> dict[str, Readers]:
    reliance = Reliance.of(Names(after), configuration.declared_metrics, {})
    found = {urn: consequence(before, after, each, reliance) for urn, each in changes.items()}
    return {urn: Readers.of(each.rating.metrics, each.impact) for urn, each in found.items()}
