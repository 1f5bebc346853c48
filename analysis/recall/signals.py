"""When a source was bad, by its metrics, its loads and its assertions, with the evidence for each end."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from analysis.findings import State
from analysis.findings.finding import Case, of_kind
from analysis.health import moment
from analysis.health.facts import FACTS, HealthFacts
from analysis.incidents.facts import ReportFacts
from analysis.metrics import Reading
from analysis.metrics.facts import Course, EpisodeFacts, Move
from analysis.recall import Period, Recovery, Window
from analysis.wording import amount, count

_REAL = (State.OPEN, State.CONFIRMED, State.RESOLVED)
_UNRESOLVED = "its incident is not resolved"
_INSTANT = timedelta(microseconds=1)


def of_cases(cases: Sequence[Case]) -> list[Window]:
    """Returns each series' latest spell, the latest fault of each kind, and each unresolved report."""
    spells: dict[str, tuple[Window, bool]] = {}
    real = (case for case in of_kind(cases, EpisodeFacts) if case.state in _REAL)
    moves = ((move, case) for case in real for move in case.facts.moves)
    for move, case in sorted(moves, key=lambda pair: pair[0].episode.alerted_at):
        window, (earlier, goes_on) = _of_episode(move, case), spells.get(move.metric.name, (None, False))
        has_moved_again = move.course is Course.MOVED_AGAIN
        if earlier and goes_on:
            window = _joined([earlier, window], window)
        elif earlier and earlier.period.end and window.period.start <= earlier.period.end:
            # The earlier one recovered only after this one had begun.
            is_within = (
                move.episode.ended_at or datetime.max.replace(tzinfo=UTC)
            ) <= earlier.period.end + _INSTANT
            window = _joined([earlier, window], earlier if is_within else window)
            has_moved_again &= not is_within
        spells[move.metric.name] = window, has_moved_again
    faults = (of_kind([case for case in cases if case.state in _REAL], kind) for kind in FACTS.values())
    return (
        [window for window, _ in spells.values()]
        + [_of_fault(found[-1]) for found in faults if found]
        + [
            Window(Period(case.facts.began, None), f"reported: {case.finding.title}", _UNRESOLVED)
            for case in of_kind(cases, ReportFacts)
            if case.is_ongoing
        ]
    )


def of_assertions(failing: Sequence[Reading]) -> list[Window]:
    """Finds the latest run of failures. Each reading counts the failing assertions after a test run."""
    last = next((n for n in reversed(range(len(failing))) if failing[n].value), None)
    if last is None:
        return []
    first = next((n + 1 for n in reversed(range(last)) if not failing[n].value), 0)
    passed = f", after passing at {_when(failing[first - 1].at)}" if first else ", as far back as results go"
    began = f"{count(int(failing[first].value), 'assertion')} failed at {_when(failing[first].at)}{passed}"
    start, end = failing[first].at, failing[last].at
    if last + 1 == len(failing):
        return [Window(Period(start, None), began, f"assertions still failed at {_when(end)}")]
    ended = f"assertions last failed at {_when(end)}, and passed at {_when(failing[last + 1].at)}"
    return [Window(Period(start, end), began, ended)]


def propose(windows: Sequence[Window], chosen: Window | None = None) -> Window | None:
    """Proposes a window: the `chosen` one or else the latest, widened by every signal that overlaps it."""
    lead = chosen or max(windows, key=lambda window: window.period.start, default=None)
    if lead is None:
        return None
    agreeing = [lead, *(window for window in windows if _overlap(window.period, lead.period))]
    ongoing = [window for window in agreeing if window.period.end is None]
    last = ongoing[0] if ongoing else max(agreeing, key=lambda each: each.period.end or each.period.start)
    return _joined(agreeing, last)


def health(period: Period, windows: Sequence[Window], now: datetime) -> Recovery | None:
    """Works out when the source recovered. None while a signal is still bad, or nothing gives an end."""
    if any(window.period.end is None for window in windows):
        return None
    ends = [(w.period.end, w.end_evidence) for w in windows if w.period.end and w.period.end >= period.start]
    unopposed = "its window has ended, and no metric or assertion says otherwise"
    end, evidence = max(ends, default=(None, unopposed))
    # Where the source stayed bad for longer than the recall says, a model from those days is not clean.
    end = max(filter(None, (period.end, end)), default=None)
    return Recovery(Period(period.start, end), evidence) if end and end < now else None


def _of_episode(move: Move, case: Case[EpisodeFacts]) -> Window:
    episode, metric, start = move.episode, move.metric, move.onset
    value, expected = (amount(number, metric.unit) for number in (episode.value, episode.expected))
    began = f"{metric.name} read {value} at {_when(episode.alerted_at)}, expected {expected}"
    if move.course is Course.SETTLED:
        # That the detector has adopted a level does not make the data right. Only a person can say so.
        stayed = f"{metric.name} has stayed at its new level"
        if case.state is not State.RESOLVED:
            return Window(Period(start, None), began, stayed)
        resolved_at = case.decisions[-1].at
        return Window(
            Period(start, resolved_at), began, f"{stayed}, and was resolved at {_when(resolved_at)}"
        )
    if episode.ended_at is None or episode.superseded:
        return Window(Period(start, None), began, f"{metric.name} is still outside its band")
    ended = f"{metric.name} was back in its band at {_when(episode.ended_at)}"
    return Window(Period(start, episode.ended_at - _INSTANT), began, ended)


def _of_fault(case: Case[HealthFacts]) -> Window:
    """A load of the wrong size holds the data since the one before it, so its window opens there."""
    fault, title = case.facts.fault, case.finding.title
    start = moment(fault.last_good if fault.rows and not fault.rows.is_total else fault.began)
    began = f"{title}, at {_when(moment(fault.began))}"
    if fault.ended is None or fault.has_lapsed:
        is_resolved = fault.has_lapsed and case.state is State.RESOLVED
        end = case.decisions[-1].at if is_resolved else None
        return Window(Period(start, end), began, f"{title}, and has not been seen to recover")
    ended = moment(fault.ended)
    return Window(Period(start, ended - _INSTANT), began, f"{title}, which ended at {_when(ended)}")


def _joined(windows: Sequence[Window], last: Window) -> Window:
    first = min(windows, key=lambda window: window.period.start)
    return Window(Period(first.period.start, last.period.end), first.start_evidence, last.end_evidence)


def _overlap(one: Period, other: Period) -> bool:
    return (one.end is None or other.start <= one.end) and (other.end is None or one.start <= other.end)


def _when(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M} UTC"
