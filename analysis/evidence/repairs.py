"""Finds the changes that repaired a leak, which lessen a model's risk and so must not add to it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from analysis.catalog.catalog import Catalog
from analysis.evidence.precedent import PastChange
from analysis.findings.finding import Finding
from analysis.leakage.facts import LeakageFacts
from analysis.leakage.verdicts import CheckMethod, LeakageCheck, LeakageVerdict

_AUDITED_WITHIN = timedelta(hours=1)  # An audit follows the sweep that saw the change.

# The finding of a leak, and the verdicts on any version of its model that came next.
LeakAndSequels = tuple[Finding[LeakageFacts], Sequence[Finding[LeakageFacts]]]


def leak_repairs(
    catalog: Catalog, changes: Sequence[PastChange], leaks: Iterable[LeakAndSequels]
) -> frozenset[int]:
    """Returns the ids of the edits on a leak's path, in the deploy after which its SQL was proved safe."""
    return frozenset(past.id for pair in leaks for past in _repairs(catalog, changes, *pair))


def _repairs(
    catalog: Catalog,
    changes: Sequence[PastChange],
    leak: Finding[LeakageFacts],
    sequels: Sequence[Finding[LeakageFacts]],
) -> Iterator[PastChange]:
    for check in (check for check in leak.facts.audit.checks if check.standing.is_suspect):
        mended = next((one.found_at for one in sequels if _is_mended(check, one.facts.audit.checks)), None)
        if mended and check.table:
            since, path = max(leak.found_at, mended - _AUDITED_WITHIN), {check.table.name, *check.path}
            between = (past for past in changes if since < past.seen_at <= mended)
            edits = [past for past in between if catalog.name(past.change.urn) in path]
            yield from (past for past in edits if past.deploy == edits[-1].deploy and _bears_on(past, check))


def _is_mended(leak: LeakageCheck, later: Sequence[LeakageCheck]) -> bool:
    """A version that was trained on the leak stays in doubt, and one that omits the column proves nothing."""
    on_table = [
        one for one in later if one.table == leak.table and one.route is not CheckMethod.EARLIER_AUDIT
    ]
    is_covered = any(not one.features or {*leak.features} <= {*one.features} for one in on_table)
    return is_covered and all(one.standing is LeakageVerdict.CLEAR_FOR_RELEASE for one in on_table)


def _bears_on(past: PastChange, leak: LeakageCheck) -> bool:
    """An edit to another column in the same deploy is a risk like any other, as is a dropped column."""
    change = past.change
    is_elsewhere = change.column and change.column.casefold() not in map(str.casefold, leak.features)
    return change.kind.alters_values and not is_elsewhere
