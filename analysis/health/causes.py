"""Works out which fault follows from which, so that one cause makes one card."""

from collections.abc import Callable, Mapping, Sequence

from analysis.health import ABANDONED, CheckKind, Fault, sizes
from analysis.health.history import Outlook
from analysis.health.watched import Watched


def first_causes(
    faults: Sequence[Fault], watched: Watched, outlooks: Mapping[str, Outlook], now: int
) -> dict[str, Fault]:
    """Maps the key of each fault that follows from another to the first fault in its chain."""
    keyed = {fault.key: fault for fault in faults}
    unexplained: dict[str, dict[str, Fault]] = {}
    for key, fault in keyed.items():
        unexplained.setdefault(fault.urn, {})[key] = fault
    direct: dict[str, str] = {}

    def first(key: str) -> str:
        while key in direct:
            key = direct[key]
        return key

    def is_explained(cause: Fault, fault: Fault) -> bool:
        if not _explains(cause, fault, watched.is_freshness_test, now):
            return False
        is_waiting = fault.kind is CheckKind.FRESHNESS and not (cause.ended or fault.ended)
        return not is_waiting or _is_held_up(cause, fault, watched, outlooks)

    # The earliest goes first, so it claims what several could explain, and a cycle ends at it.
    for cause_key, cause in sorted(keyed.items(), key=lambda item: _place(item[1])):
        can_explain = cause.is_news or cause.kind is CheckKind.FRESHNESS
        for table in unexplained.keys() & watched.below(cause.urn) if can_explain else ():
            for key, fault in list(unexplained[table].items()):
                if key != first(cause_key) and is_explained(cause, fault):
                    direct[key] = cause_key
                    del unexplained[table][key]
            if not unexplained[table]:
                del unexplained[table]
    return {key: keyed[first(key)] for key in direct}


def _place(fault: Fault) -> tuple[int, bool, str]:
    return fault.began, fault.kind is CheckKind.TESTS, fault.urn


def _explains(cause: Fault, fault: Fault, is_freshness_test: Callable[[str], bool], now: int) -> bool:
    if not _can_follow(cause, fault, is_freshness_test):
        return False
    # A table that stopped loading long ago still explains what went wrong then, but nothing since.
    if not cause.is_news and fault.began > cause.deadline + ABANDONED:
        return False
    if cause.is_faint and not _shows_in(cause, fault):
        return False
    if cause.kind is CheckKind.FRESHNESS:
        margin = min(cause.deadline - cause.began, cause.step) // 2
        earliest, latest = cause.began - margin, cause.began + margin
    else:
        # It went wrong at some time between two looks at it.
        earliest, latest = cause.last_good + 1, cause.began
    if fault.kind is not CheckKind.FRESHNESS:
        latest += max(cause.step, fault.step)  # It can take some bad loads for a count or a test to show it.
    # A table that has been well since the cause began does not depend on it in that way.
    if earliest > fault.began or fault.last_good > latest:
        return False
    if cause.ended is None:
        return True
    is_short = fault.rows is not None and fault.rows.value < fault.rows.expected
    has_come = cause.kind is CheckKind.FRESHNESS and cause.ended <= fault.began
    # A late load that is short too is a second fault. Only a slower table can still lack the missed loads.
    if has_come and is_short and fault.step < 2 * cause.step:
        return False
    has_outlasted = (fault.ended or now) > cause.ended + fault.patience
    return cause.ended > fault.last_good and not has_outlasted


def _shows_in(faint: Fault, fault: Fault) -> bool:
    """A load inside its band is not why another is far worse, or why the next one is short."""
    is_same_load = faint.ended is None or fault.began < faint.ended - faint.step // 2
    return is_same_load and bool(faint.rows and fault.rows and sizes.accounts_for(faint.rows, fault.rows))


def _can_follow(cause: Fault, fault: Fault, is_freshness_test: Callable[[str], bool]) -> bool:
    is_same_table = cause.urn == fault.urn
    if fault.kind is CheckKind.TESTS:
        if all(map(is_freshness_test, fault.tests)):
            return cause.kind is CheckKind.FRESHNESS or (not is_same_table and cause.kind is CheckKind.TESTS)
        return cause.kind is CheckKind.VOLUME or (not is_same_table and cause.kind is CheckKind.TESTS)
    if fault.kind is CheckKind.VOLUME:
        return cause.kind is CheckKind.FRESHNESS or (not is_same_table and cause.kind is CheckKind.VOLUME)
    # A build skips the models below a test that fails.
    return not is_same_table and cause.kind is not CheckKind.VOLUME


def _is_held_up(cause: Fault, fault: Fault, watched: Watched, outlooks: Mapping[str, Outlook]) -> bool:
    """Whether some path between them has stood still. A table that has loaded since holds up nothing."""
    below, since = watched.below(cause.urn), (cause.began + max(cause.deadline, cause.began)) // 2

    def stands_still(urn: str) -> bool:
        return urn in below and (urn not in outlooks or outlooks[urn].last_load <= since)

    return cause.urn in watched.catalog.ancestors(fault.urn, stands_still)
