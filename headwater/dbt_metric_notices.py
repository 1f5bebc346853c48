"""Tells the channel, once, which of dbt's metrics are not watched, and when the manifest has moved on."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

from analysis.findings.plans import fingerprint
from analysis.wording import listed
from blocks import dbt_metrics as notices
from headwater.dbt_metrics import AllMetrics
from ledger import checkpoints, outbox
from ledger.codec import encode
from ledger.database import Database

log = logging.getLogger(__name__)

_CHECKPOINT = "told of dbt metrics"
_STALE, _UNREAD = _UNREADABLE = "stale", "unread"
_MOST_NAMES = 10
_RESTART = "Restart Headwater to watch them as they now are."


@dataclass
class DbtMetricNotices:
    """Compares the manifest with what the bot read at its start. A metric that fails has its own notice."""

    watched: AllMetrics
    database: Database
    channel: str
    clock: Callable[[], datetime]
    _failures: int = field(default=0, init=False)  # The rounds in a row that could not use the manifest.

    def run(self) -> None:
        latest = replace(self.watched)  # A copy reads the manifest anew.
        self._failures = self._failures + 1 if latest.problem else 0
        if self._failures == 1 and self.watched.of_dbt:
            return  # dbt may be rewriting it, and nothing is lost meanwhile.
        news = {fingerprint(sentence): sentence for sentence in self.watched.caveats}
        if latest.problem:
            news[_STALE if self.watched.of_dbt else _UNREAD] = self._unreadable(latest)
        elif changed := self._changed(latest):
            key = fingerprint([(metric.name, metric.sql, metric.asset) for metric in latest.of_dbt])
            news[key] = f"dbt has added, changed or removed {listed(changed, _MOST_NAMES)}. {_RESTART}"
        self._tell(news)

    def _unreadable(self, latest: AllMetrics) -> str:
        effect = (
            "its metrics are watched as last read"
            if self.watched.of_dbt
            else "none of its metrics is watched"
        )
        return f"{latest.imported.problem} Meanwhile, {effect}."

    def _changed(self, latest: AllMetrics) -> list[str]:
        before, after = ({m.name: (m.sql, m.asset) for m in each.of_dbt} for each in (self.watched, latest))
        return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))

    def _tell(self, news: dict[str, str]) -> None:
        """Posts what has not been told. `news` has each sentence under a key that outlives a restart."""
        with self.database.write() as connection:
            told = checkpoints.decoded(connection, _CHECKPOINT, list[str], list[str]())
            is_unreadable, was_unreadable = (not {*keys}.isdisjoint(_UNREADABLE) for keys in (news, told))
            # What was told stays so while the manifest cannot be compared with what is watched.
            kept = {*told} - {*_UNREADABLE} if is_unreadable or self.watched.problem else set()
            checkpoints.put(connection, _CHECKPOINT, encode(sorted({*news, *kept})))
            if sentences := [sentence for key, sentence in news.items() if key not in told]:
                outbox.tell_channel(connection, self.channel, notices.notice(sentences), self.clock())
            elif was_unreadable and not is_unreadable:
                outbox.tell_channel(connection, self.channel, notices.all_clear(), self.clock())
        for sentence in sentences:
            log.warning("%s", sentence)
