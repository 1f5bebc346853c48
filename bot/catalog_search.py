"""Keeps a search index of the mirror, built on a thread of its own so that no listener waits long for it."""

import logging
import threading
from collections.abc import Callable

from analysis.graph.search import SearchIndex
from ledger.mirror import Snapshot

log = logging.getLogger(__name__)

_STALE_SECONDS = 0.2


class CatalogSearch:
    def __init__(self, snapshot: Callable[[], Snapshot]) -> None:
        self._snapshot = snapshot
        self._lock = threading.Lock()
        self._refreshing: threading.Thread | None = None
        self._generation = 0
        self._index: SearchIndex | None = None

    def refresh(self) -> threading.Thread:
        """Starts to bring the index up to date, unless that is under way."""
        with self._lock:
            if not (self._refreshing and self._refreshing.is_alive()):
                self._refreshing = threading.Thread(target=self._build, name="search index", daemon=True)
                self._refreshing.start()
            return self._refreshing

    def index(self, seconds: float) -> SearchIndex | None:
        """Returns the newest index that is ready in time, which may be that of an earlier sweep."""
        self.refresh().join(seconds if self._index is None else min(seconds, _STALE_SECONDS))
        return self._index

    def _build(self) -> None:
        try:
            snapshot = self._snapshot()
            if snapshot.generation not in (0, self._generation):
                self._index, self._generation = SearchIndex(snapshot.graph), snapshot.generation
        except Exception:
            log.exception("The picker’s search index could not be built")
