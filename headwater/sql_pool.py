"""Parses a whole catalog's SQL on several cores, ahead of building its graph."""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context

from analysis.catalog.catalog import Catalog
from analysis.graph.derived import SqlText, nodes_with_sql
from analysis.graph.waves import waves
from analysis.progress import tracked
from analysis.sql.results import Lineage
from headwater.subprocesses import end_with_parent, tune_for_large_catalogs
from jobs import deadlines

_WORTH_A_POOL, _MOST_WORKERS, _AT_ONCE = 300, 4, 10


def read_sql(catalog: Catalog) -> None:
    workers = min(os.cpu_count() or 1, _MOST_WORKERS)
    if workers > 1 and len(nodes_with_sql(catalog)) >= _WORTH_A_POOL:
        for key, reading in tracked(_parsed(catalog, workers), "Reading the catalog's SQL"):
            catalog.sql_readings[key] = reading


def _parsed(catalog: Catalog, workers: int) -> Iterator[tuple[str, Lineage | str]]:
    """Starts the workers only once so many texts have been new that it pays."""
    pool, total = None, 0
    with ExitStack() as stack:
        for texts in waves(catalog):
            total += len(texts)
            if pool is None and total >= _WORTH_A_POOL:
                pool = stack.enter_context(
                    ProcessPoolExecutor(workers, get_context("spawn"), _prepare, (os.getpid(),))
                )
            readings = (
                pool.map(SqlText.parse, texts, chunksize=_AT_ONCE) if pool else map(SqlText.parse, texts)
            )
            yield from zip((text.key for text in texts), readings, strict=True)
            deadlines.renew()


def _prepare(parent: int) -> None:
    end_with_parent(parent)
    tune_for_large_catalogs()
