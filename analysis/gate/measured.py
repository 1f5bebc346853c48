"""Adds what was measured in the warehouse to a review, and blocks on a metric that moves too far."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from analysis.changes import Change
from analysis.evidence import Tier
from analysis.gate import GateVerdict, Reason, Rule
from analysis.gate.review import Review, ReviewedChange
from analysis.measuring import Measurement, Readers
from analysis.measuring.rating import measured_severity
from analysis.measuring.words import metric_change

Measure = Callable[[Sequence[Change], Mapping[str, Readers]], Mapping[str, Measurement]]


def with_measurements(review: Review, measure: Measure, limit_percent: float | None) -> Review:
    """`measure` takes the changes and what they reach, and gives a measurement for each edited model."""
    by_asset: dict[str, list[ReviewedChange]] = {}
    for item in review.changes:
        by_asset.setdefault(item.change.urn, []).append(item)
    readers = {
        urn: Readers.of((name for item in items for name in item.metrics), *(item.impact for item in items))
        for urn, items in by_asset.items()
    }
    found = measure([item.change for item in review.changes], readers)
    changes = [_rated(item, found.get(item.change.urn)) for item in review.changes]
    changes.sort(key=lambda item: (item.severity.rank, item.asset.name))
    reasons = list(review.reasons)
    if limit_percent is not None:
        for urn, measured in found.items():
            reasons += _reasons(by_asset[urn][0], measured, readers[urn], limit_percent)
    reasons = list({reason.summary: reason for reason in reasons}.values())
    return replace(review, changes=tuple(changes), reasons=tuple(sorted(reasons, key=lambda r: -r.verdict)))


def _rated(item: ReviewedChange, measured: Measurement | None) -> ReviewedChange:
    if measured is None or measured.table is None or item.tier is Tier.PROVEN:
        return replace(item, measured=measured)
    if item.change.kind.adds or not item.change.kind.moves_data:  # What moved is another change's doing.
        return replace(item, measured=measured, tier=Tier.MEASURED)
    severity = measured_severity(item.severity, measured, [item.change], item.impact)
    remarks = item.remarks if severity is item.severity else ()
    return replace(item, measured=measured, severity=severity, tier=Tier.MEASURED, remarks=remarks)


def _reasons(item: ReviewedChange, measured: Measurement, readers: Readers, limit: float) -> Iterator[Reason]:
    urn, name = item.change.urn, item.asset.name
    unknown = {metric: measured.reason for metric in readers.metrics if measured.table is None}
    for effect in measured.metrics:
        if effect.reason:
            unknown[effect.metric] = effect.reason
        elif effect.size * 100 > limit:
            summary = f"{metric_change(effect)}, and the limit is {limit:g}%"
            yield Reason(GateVerdict.BLOCKED, Rule.METRIC_MOVES, urn, summary)
    for metric, why in unknown.items():
        summary = f"What the edit to {name} does to {metric} was not measured, as {why}"
        yield Reason(GateVerdict.COULD_NOT_TELL, Rule.METRIC_NOT_MEASURED, urn, summary)
