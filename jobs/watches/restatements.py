"""Keeps one card for a metric's restated history: it shows the net change, and closes on repair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from functools import partial

from analysis.findings import State
from analysis.findings.finding import Case
from analysis.metrics import Reading
from analysis.metrics.buckets import usual_step
from analysis.restatements import AcceptedHistory, Comparison, Extent, judge, net
from analysis.restatements.assess import assess_restatement, measure, reassess_restatement
from analysis.restatements.facts import Restatement, RestatementFacts
from blocks.cards.restatements import changed_again, repaired
from jobs.watch import Batches, Note, Raise, Revise, Round, StoreRows, Update, Withdraw
from jobs.watches.incidents import revised_candidate
from jobs.watches.metric_changes import MetricRead
from ledger import checkpoints
from ledger.codec import encode
from ledger.features import episodes, restatements

_RESTORED = "its history is back to what it was"
_REDEFINED = "the metric’s settings have changed, so its history cannot be compared any more"
_NOT_KEPT = "the history that it was measured against is no longer kept"
_JOINED = "an earlier restatement of this metric is open again, and its card has the net change"
_ACCEPTING = (State.EXPECTED, State.FALSE_ALARM)
_UNDOABLE = 5  # How many decided restatements of one metric keep the history that an undo needs.
_NOTABLE = 0.05  # A change in a restatement's size that its card is redrawn for.


class Rewrite(Enum):
    """Why much of a metric's history has changed in one read."""

    RESTATED = auto()
    REPAIRED = auto()
    REDEFINED = auto()


@dataclass(frozen=True)
class HistoryNews:
    """What one read means for a metric's restatements, and what its scoring must know of that."""

    updates: Sequence[Update] = ()
    rewrite: Rewrite | None = None
    is_unsettled: bool = False  # A restatement awaits its repair.
    # By series: the accepted values of repaired periods that the source's window no longer shows,
    restored: Mapping[str, dict[datetime, float]] = field(default_factory=dict)
    # the size of this read's ordinary corrections,
    corrected_days: Mapping[str, float] = field(default_factory=dict)
    # the periods that have fallen further than the restatement explains,
    collapses: Mapping[str, set[datetime]] = field(default_factory=dict)
    # and the newest restated periods' accepted values.
    accepted_levels: Mapping[str, net.Level] = field(default_factory=dict)
    lacks_its_newest: bool = False  # A card tells of the missing periods already.


@dataclass(frozen=True)
class _Tracked:
    case: Case[RestatementFacts]
    history: AcceptedHistory


def history_news(current: Round, read: MetricRead) -> HistoryNews:
    metric, extent = read.metric, read.extent
    if not (metric.can_be_restated and extent):
        return HistoryNews(rewrite=Rewrite.REDEFINED if read.is_redefined else None)
    cases = current.database.query(restatements.of_metric, metric.name)
    if read.is_redefined:
        keys = [restatements.drift_key(metric.name), *(case.finding.key for case in cases)]
        withdrawn = (Withdraw(case, _REDEFINED) for case in cases if case.state is State.OPEN)
        return HistoryNews([*withdrawn, *(_keep(key, None) for key in keys)], Rewrite.REDEFINED)
    return _Follower(current, read, extent, cases).news()


def review_restatements(current: Round) -> Batches:
    for case in current.cases(RestatementFacts, State.OPEN):
        if case.facts.repaired_at:
            yield [Withdraw(case, _RESTORED)]  # Its confirmation has been undone.
        else:
            yield revised_candidate(case, reassess_restatement(case.finding, current.context))


class _Follower:
    """Weighs one read against the metric's restatements so far."""

    def __init__(
        self, current: Round, read: MetricRead, extent: Extent, cases: Sequence[Case[RestatementFacts]]
    ) -> None:
        self._current, self._metric, self._cases = current, read.series[0].metric, cases
        self._extent, self._previous = extent, read.last.extent or extent
        self._options = read.metric.detector
        self._drift_key = restatements.drift_key(read.metric.name)
        accepted = [case.facts.restatement.last for case in cases if case.state in _ACCEPTING]
        self._read = [
            replace(one, vouched_until=max(filter(None, [one.vouched_until, *accepted]), default=None))
            for one in (series.comparison for series in read.series)
        ]
        self._moves = judge.moves(self._read, self._options)
        self._large = judge.restated(self._moves, self._read)
        alerts = current.database.query(episodes.fault_starts, read.metric.name) if self._large else {}
        self._sudden = [one for one in self._large if not judge.mends(one, alerts.get(one.series.name, ()))]

    def news(self) -> HistoryNews:
        tracked, updates = self._tracked()
        for index, one in enumerate(tracked):
            told = one.case.facts.restatement
            if net.is_repaired(self._extended(one), told, self._read, self._extent, self._options):
                return self._repair(tracked[index:], updates)
        undecided = [one for one in tracked if one.case.state is State.OPEN]
        history: AcceptedHistory | None
        if undecided:
            news, history = self._follow(undecided)
        elif mended := next((one for one in tracked if self._comes_closer(one)), None):
            news, history = self._note_partial_repair(mended)
        else:
            news, history = self._raise() or (self._quiet(), None)
        history = history or next((one.history for one in tracked if one.case.is_ongoing), None)
        if news.rewrite:
            updates.append(_keep(self._drift_key, None))
        collapses = judge.collapses(self._moves) if news.rewrite else {}
        news = replace(news, updates=[*updates, *news.updates], collapses=collapses)
        if history is None:
            return news
        return replace(
            news,
            is_unsettled=True,
            accepted_levels=net.accepted_levels(history, self._read),
            lacks_its_newest=net.lacks_its_newest(history, self._read),
        )

    def _tracked(self) -> tuple[list[_Tracked], list[Update]]:
        """Loads the restatements that may yet be repaired, and withdraws any that has lost its history."""
        tracked, updates = [], list[Update]()
        for case in self._cases:
            # Resolve is often clicked before the repair has been read.
            was_upheld = case.state in (State.CONFIRMED, State.RESOLVED) and (case.is_ongoing or self._large)
            if case.state is not State.OPEN and not was_upheld:
                continue
            if history := self._current.database.query(restatements.accepted, case.finding.key):
                tracked.append(_Tracked(case, history))
                self._read += net.gone_series(history, self._read, self._metric.name, case.facts.step)
            elif case.state is State.OPEN:
                updates.append(Withdraw(case, _RESTORED if case.facts.repaired_at else _NOT_KEPT))
        return tracked, updates

    def _extended(self, tracked: _Tracked) -> AcceptedHistory:
        if not self._sudden:
            return tracked.history
        return net.extended(tracked.history, self._moves, self._previous)

    def _net(self, history: AcceptedHistory, *, as_last_read: bool = False) -> list[Comparison]:
        return net.against(history, self._read, self._extent, as_last_read=as_last_read)

    def _repair(self, tracked: Sequence[_Tracked], updates: list[Update]) -> HistoryNews:
        """Closes a restatement, and those that came on top of it."""
        for one in tracked:
            case = one.case
            updates.append(_keep(case.finding.key, None))
            if case.state is State.OPEN:
                updates.append(Withdraw(case, _RESTORED))
            else:
                facts = replace(case.facts, repaired_at=self._current.now)
                can_resolve = bool(case.open_incidents) and State.RESOLVED in case.choices
                updates += [
                    Revise(case, replace(case.finding, facts=facts)),
                    Note(case, repaired(facts, can_resolve)),
                ]
        restored = net.dropped_since(tracked[0].history, self._extent)
        return HistoryNews([*updates, _keep(self._drift_key, None)], Rewrite.REPAIRED, restored=restored)

    def _follow(self, undecided: Sequence[_Tracked]) -> tuple[HistoryNews, AcceptedHistory]:
        """Keeps the open card at the net change. There are several only after an undo."""
        first, *later = undecided
        case, history = first.case, net.merged([one.history for one in undecided])
        told, until = case.facts.restatement, history.trusted_until
        is_only_later = until and all(move.moved[0].at > until for move in self._sudden)
        if self._sudden and is_only_later and not net.undoes(told, self._sudden):
            history = replace(history, trusted_until=None)
        history = self._extended(_Tracked(case, history))
        updates: list[Update] = [_keep(case.finding.key, history)] if history != first.history else []
        for one in later:
            updates += [Withdraw(one.case, _JOINED), _keep(one.case.finding.key, None)]
        latest, was = (measure(self._net(history, as_last_read=it), self._metric) for it in (False, True))
        has_shrunk = bool(latest and was and latest.periods < was.periods)
        if latest and (self._sudden or later or has_shrunk or abs(latest.size - told.size) >= _NOTABLE):
            window = case.facts.window
            if was is None or latest.periods * latest.size > was.periods * was.size:
                window = replace(window, moved_at=self._current.now)  # It may have a further cause.
            facts = replace(case.facts, restatement=latest, window=window)
            finding = reassess_restatement(replace(case.finding, facts=facts), self._current.context)
            updates += (
                [Revise(case, finding, "its history has changed again")] if finding != case.finding else []
            )
        rewrite = Rewrite.RESTATED if self._sudden or (self._large and has_shrunk) else None
        return HistoryNews(updates, rewrite), history

    def _comes_closer(self, tracked: _Tracked) -> bool:
        """Whether this read takes back part of an upheld restatement."""
        if not self._large:
            return False
        history = self._extended(tracked)
        left, was = (judge.moves(self._net(history, as_last_read=it), self._options) for it in (False, True))
        is_less = sum(move.gross for move in left) < sum(move.gross for move in was)
        return is_less or net.undoes(tracked.case.facts.restatement, self._large)

    def _note_partial_repair(self, tracked: _Tracked) -> tuple[HistoryNews, AcceptedHistory]:
        """Tells the thread what is left. The card stays as the person who confirmed it saw it."""
        case, history = tracked.case, self._extended(tracked)
        updates: list[Update] = [_keep(case.finding.key, history)]
        left = measure(self._net(history), self._metric)
        if left and left != measure(self._net(history, as_last_read=True), self._metric):
            updates.append(Note(case, changed_again(replace(case.facts, restatement=left))))
        return HistoryNews(updates, Rewrite.RESTATED), history

    def _raise(self) -> tuple[HistoryNews, AcceptedHistory | None] | None:
        """Raises a sudden restatement, or the small corrections that have added up to one."""
        if self._sudden:
            history = net.begun(self._moves, self._read, self._previous)
        elif (drift := self._drift()) and net.has_drifted(self._net(drift), self._options):
            history = drift
        else:
            return None
        found = measure(self._net(history), self._metric)
        if found is None or self._was_a_false_alarm(found):
            return HistoryNews(rewrite=Rewrite.RESTATED), None
        # From the earlier history, since periods that have vanished lengthen the present step.
        earlier = (series.earlier(*self._previous).items() for series in self._read)
        step = min(filter(None, (usual_step(list(map(Reading._make, one))) for one in earlier)))
        finding = assess_restatement(self._metric, step, found, self._current.context, len(self._cases))
        old = (case for case in self._cases[:-_UNDOABLE] if not case.is_ongoing)
        forgotten = (_keep(case.finding.key, None) for case in old)
        return HistoryNews(
            [Raise(finding), _keep(finding.key, history), *forgotten], Rewrite.RESTATED
        ), history

    def _was_a_false_alarm(self, found: Restatement) -> bool:
        dismissed = (case.facts.restatement for case in self._cases if case.state is State.FALSE_ALARM)
        return any(found.is_no_worse_than(one) for one in dismissed)

    def _drift(self) -> AcceptedHistory | None:
        """Returns the history before its small corrections, if this read has added to them."""
        if not any(map(judge.drifting, self._read)):
            return None
        earlier = self._current.database.query(restatements.accepted, self._drift_key)
        return net.with_drift(earlier, self._read, self._extent)

    def _quiet(self) -> HistoryNews:
        drift = self._drift()
        usual = {move.series.name: move.days for move in self._moves if move not in self._large}
        return HistoryNews([_keep(self._drift_key, drift)] if drift else [], corrected_days=usual)


def _keep(key: str, history: AcceptedHistory | None) -> StoreRows:
    if history is None:
        return StoreRows(partial(restatements.keep, key=key, history=None))
    # Encoding years of readings is too slow for a transaction.
    return StoreRows(partial(checkpoints.put, name=restatements.ACCEPTED + key, value=encode(history)))
