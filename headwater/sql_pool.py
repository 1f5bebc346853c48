"""Parses a whole catalog's SQL on several cores, ahead of building its graph."""

import logging
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context

from analysis.catalog.catalog import Catalog
from analysis.graph.derived import SqlText, nodes_with_sql
from analysis.graph.waves import waves
from headwater.subprocesses import end_with_parent, tune_for_large_catalogs
from jobs import deadlines

log = logging.getLogger(__name__)

_WORTH_A_POOL, _MOST_WORKERS, _AT_ONCE, _LOGGED_EVERY = 300, 4, 10, 5000


def read_sql(catalog: Catalog) -> None:
    """Starts workers only once so many texts have been new that it pays."""
    workers, parsed = min(os.cpu_count() or 1, _MOST_WORKERS), 0
    if workers < 2 or len(nodes_with_sql(catalog)) < _WORTH_A_POOL:
        return
    with ExitStack() as stack:
        pool = None
        for texts in waves(catalog):
            if pool is None and parsed + len(texts) >= _WORTH_A_POOL:
                pool = stack.enter_context(ProcessPoolExecutor(workers, get_context("spawn"), _prepare))
            readings = (
                pool.map(SqlText.parse, texts, chunksize=_AT_ONCE) if pool else map(SqlText.parse, texts)
            )
            for text, reading in zip(texts, readings, strict=True):
                catalog.sql_readings[text.key] = reading
                if (parsed := parsed + 1) % _LOGGED_EVERY == 0:
                    deadlines.renew()
                    log.info("Reading the catalog's SQL: %d texts so far.", parsed)


def _prepare() -> None:
    end_with_parent()
    tune_for_large_catalogs()
