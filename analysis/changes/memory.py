"""Carries what is known of earlier runs from the mirror's assets onto those that a sweep has just read."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes.loaders import TableLoaders
from analysis.changes.parameters import after_run, history_of
from analysis.changes.runs import paired


def remember_runs(
    known: Catalog, read: Mapping[str, Asset], now: datetime, harmed: Collection[str] = ()
) -> dict[str, Asset]:
    """Returns the assets that have SQL or loaders, with their history. Some may not be among those `read`.

    On the tables that an edit has `harmed`, an earlier query that returns is never taken for a second loader.
    """
    at = int(now.timestamp() * 1000)
    # The SQL of a job or a dbt model has no time of its own, but each run of one is an entity.
    runs = Counter(asset.template for urn, asset in read.items() if urn not in known.assets)
    defined = [asset for asset in read.values() if asset.sql]
    loaded = [asset for asset in known.assets.values() if asset.queries] if defined else []
    # Most logged queries only read, and need no history.
    writing = {q for was in loaded for q in (*was.queries, *(loader.query for loader in was.loaders))}
    writing.update(query for asset in read.values() for query in asset.queries)
    found = {
        asset.urn: _with_history(known.assets.get(asset.urn), asset, at)
        for asset in defined
        if asset.urn in writing or urns.entity_type(asset.urn) != AssetType.QUERY
    }
    for urn in runs.keys() & known.assets.keys():
        was = known.assets[urn]
        if (job := found.get(urn) or read.get(urn, was)).sql:
            found[urn] = replace(job, sql=tuple(_counted(sql) if sql in was.sql else sql for sql in job.sql))
    tables = {was.urn for was in loaded if not found.keys().isdisjoint(was.queries)}
    tables.update(urn for urn, asset in read.items() if asset.queries)
    assets = {**read, **found}
    for urn in sorted(filter(lambda urn: is_loaded_by_queries(known, urn), tables)):
        table = table_loaders(known, assets, urn, known.node(urn) in harmed)
        if (latest := read.get(urn)) and (latest.sql or not latest.queries):
            continue
        found[urn] = table.follow(latest)
        for query, predecessor in table.predecessors.items():
            if (old := table.sql_before(predecessor)) and (new := table.sql_now(query)):
                found[query] = replace(assets.get(query) or known.assets[query], sql=(after_run(old, new),))
    return found


def has_new_runs(known: Catalog, assets: Iterable[Asset]) -> bool:
    """Whether any has more history than the mirror holds, though it is otherwise the same."""

    def memory(asset: Asset) -> object:
        return asset.loaders, [sql.history for sql in asset.sql]

    return any((was := known.assets.get(now.urn)) and memory(was) != memory(now) for now in assets)


def dated(asset: Asset, at: int) -> Asset:
    """Gives the time of its ingestion to SQL that does not say when it ran."""
    if not (at and asset.sql):
        return asset
    return replace(asset, sql=tuple(replace(sql, ran_at=sql.ran_at or at) for sql in asset.sql))


def is_loaded_by_queries(catalog: Catalog, urn: str) -> bool:
    """Whether logged queries are all that is known of a table's SQL. A dbt model is defined by its own."""
    was = catalog.assets.get(urn)
    return bool(was and was.queries) and not any(twin.sql for twin in catalog.members(urn))


def table_loaders(
    known: Catalog, later: Mapping[str, Asset], urn: str, was_harmed: bool = False
) -> TableLoaders:
    def sql_in(assets: Mapping[str, Asset], query: str) -> Sql | None:
        return asset.sql[0] if (asset := assets.get(query)) and asset.sql else None

    return TableLoaders(
        known.assets[urn],
        lambda query: sql_in(known.assets, query),
        lambda query: sql_in(later, query) or sql_in(known.assets, query),
        was_harmed,
    )


def _with_history(was: Asset | None, now: Asset, at: int) -> Asset:
    earlier = {new: old for old, new in paired(was.sql if was else (), now.sql)}
    return replace(now, sql=tuple(_continued(earlier.get(sql), sql, at) for sql in now.sql))


def _continued(old: Sql | None, new: Sql, at: int) -> Sql:
    if old is None:
        return replace(new, ran_at=new.ran_at or at)
    is_same_run = old.text == new.text and (new.ran_at <= old.ran_at or not old.ran_at)
    lacks_compiled_form = old.written == new.written and new.written in (old.text, new.text)
    if is_same_run or lacks_compiled_form:
        return replace(new, ran_at=old.ran_at or new.ran_at or at, history=old.history)
    return after_run(old, replace(new, ran_at=new.ran_at or at))


def _counted(sql: Sql) -> Sql:
    history = history_of(sql)
    return replace(sql, history=replace(history, runs=history.runs + 1))
