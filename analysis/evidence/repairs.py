"""Finds the changes that repaired a leak or removed a restricted attribute, which add to no risk."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.evidence.change_log import ChangeLog
from analysis.evidence.precedent import PastChange
from analysis.findings.finding import Finding
from analysis.leakage.facts import LeakageFacts
from analysis.leakage.verdicts import CheckMethod, LeakageCheck, LeakageVerdict
from analysis.policy import Exposure
from analysis.policy.facts import ExposureFacts

_AUDITED_WITHIN = timedelta(hours=1)  # An audit follows the sweep that saw the change.

# The finding of a leak, and the verdicts on any version of its model that came next.
LeakAndSequels = tuple[Finding[LeakageFacts], Sequence[Finding[LeakageFacts]]]


def leak_repairs(catalog: Catalog, changes: ChangeLog, leaks: Iterable[LeakAndSequels]) -> frozenset[int]:
    """Returns the ids of the edits on a leak's path, in the deploy after which its SQL was proved safe."""
    return frozenset(past.id for pair in leaks for past in _repairs(catalog, changes, *pair))


def _repairs(
    catalog: Catalog,
    changes: ChangeLog,
    leak: Finding[LeakageFacts],
    sequels: Sequence[Finding[LeakageFacts]],
) -> Iterator[PastChange]:
    for check in (check for check in leak.facts.audit.checks if check.standing.is_suspect):
        mended = next((one.found_at for one in sequels if _is_mended(check, one.facts.audit.checks)), None)
        if mended and check.table:
            since, path = max(leak.found_at, mended - _AUDITED_WITHIN), {check.table.name, *check.path}
            between = (past for past in changes.between(since, mended) if since < past.seen_at)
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


def attribute_removals(
    catalog: Catalog, changes: ChangeLog, findings: Iterable[Finding[ExposureFacts]]
) -> frozenset[int]:
    """Returns the ids of the edits that did nothing but cut a path that a finding told of.

    Only the first deploy to do so counts, since the columns on the path are ordinary ones after it.
    """
    cutting = (Kind.COLUMN_REWIRED, Kind.FILTER_CHANGED, Kind.INPUTS_CHANGED)
    found = set[int]()
    for finding in findings:
        for exposure in finding.facts.exposures:
            path = (exposure.model.urn, *(stop.urn for stop in exposure.stops))
            on_path = changes.on(twin for urn in path for twin in catalog.twins(urn))
            edits = (past for past in on_path if past.change.kind in cutting)
            later = sorted(
                (past for past in edits if past.seen_at > finding.found_at), key=lambda one: one.seen_at
            )
            cuts = [past for past in later if _only_cuts(catalog, past.change, exposure)]
            found.update(past.id for past in cuts if past.deploy == cuts[0].deploy)
    return frozenset(found)


def _only_cuts(catalog: Catalog, change: Change, exposure: Exposure) -> bool:
    node = catalog.node(change.urn)
    if node != exposure.model.urn and all(catalog.node(stop.urn) != node for stop in exposure.stops):
        return False
    names = {name.casefold() for name in exposure.names}
    before, after = ((text or "").casefold() for text in (change.before, change.after))
    if change.kind is Kind.FILTER_CHANGED:
        columns = {one.name.casefold() for table in catalog.upstreams(node) for one in catalog.columns(table)}
        named = columns.intersection(re.findall(r"\w+", before))
        return not after and bool(named) and named <= names
    if change.kind is Kind.COLUMN_REWIRED:
        names = {f"{catalog.name(stop.urn)}.{stop.column}".casefold() for stop in exposure.stops}
    had, has = (set(filter(None, text.split(", "))) for text in (before, after))
    return has < had and had - has <= names
