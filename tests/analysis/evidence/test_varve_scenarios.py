"""Varve's six scenarios, whose people are made up.

Its threshold, pipeline step and feature are our threshold, SQL and expression changes.
"""

from datetime import UTC, datetime

import pytest
from pytest import approx

from analysis.changes import Kind
from analysis.evidence import Tier
from analysis.evidence.tiers import resolve
from analysis.findings import Severity
from tests.analysis.evidence.histories import change, harmless, weigh

THRESHOLD, STEP, FEATURE = Kind.THRESHOLD_CHANGED, Kind.SQL_CHANGED, Kind.EXPRESSION_CHANGED


def on(month, day):
    return datetime(2026, month, day, tzinfo=UTC)


SIX = {
    asset: change(asset=asset, kind=kind, at=at, author=author, departed=left, incident_at=incident_at)
    for asset, kind, at, author, left, incident_at in [
        ("customers", THRESHOLD, on(5, 20), "alvarez", True, on(7, 8)),
        ("addresses", STEP, on(4, 10), "alvarez", True, on(6, 15)),
        ("order_items", FEATURE, on(4, 15), "alvarez", True, None),
        ("products", FEATURE, on(6, 1), "chen", False, None),
        ("countries", THRESHOLD, on(7, 1), "santos", False, None),
        ("inventory", STEP, on(7, 10), "vance", True, None),
    ]
}


def outcome(asset, more=()):
    evidence = weigh(SIX[asset], [*SIX.values(), *more])
    return resolve(Severity.MEDIUM if SIX[asset].kind is FEATURE else Severity.HIGH, evidence)[0], evidence


@pytest.mark.parametrize(
    ("asset", "severity", "tier", "harmful", "samples"),
    [
        ("customers", Severity.HIGH, Tier.THIS_ASSET, 1, 1),
        ("addresses", Severity.HIGH, Tier.THIS_ASSET, 1, 1),
        ("order_items", Severity.MEDIUM, Tier.SAME_AUTHOR, 2, 2),
        ("inventory", Severity.HIGH, Tier.ORGANISATION, 1, 1),
        # Varve lowers these two, on no other evidence than themselves.
        ("products", Severity.MEDIUM, Tier.BASELINE, 0, 0),
        ("countries", Severity.HIGH, Tier.BASELINE, 0, 0),
    ],
)
def test_the_six_on_their_own(asset, severity, tier, harmful, samples):
    resolved, evidence = outcome(asset)
    assert (resolved, evidence.tier, evidence.harmful, evidence.samples) == (severity, tier, harmful, samples)
    assert evidence.is_cause == (asset in ("customers", "addresses"))


def test_the_rates_of_the_two_with_precedents():
    assert outcome("order_items")[1].rate == approx((2 + 12 * 0.4) / 14)
    assert outcome("inventory")[1].rate == approx((1 + 12 * 0.4) / 13)


# The other changes lift both from 30%. A harmless one whose author left is worth (2/3) / (3/7) = 1.6.
#   products:  (2 + 3.6) / 15 = 0.373, then 12 × 0.373 / 13.6 = 0.329
#              and 12 × 0.329 / (12 + n) < 0.15 from n = 15
#   countries: (1 + 3.6) / 15.6 = 0.295, then (1 + 12 × 0.295) / 13 = 0.349; likewise from n = 16
@pytest.mark.parametrize(("asset", "enough"), [("products", 15), ("countries", 16)])
def test_the_two_downgrades_come_once_enough_similar_changes_have_settled(asset, enough):
    kind = SIX[asset].kind
    for number in range(enough):
        assert outcome(asset, harmless(number, kind=kind))[0] is not Severity.LOW
    assert outcome(asset, harmless(enough, kind=kind, age=13))[1].tier is Tier.BASELINE
    severity, evidence = outcome(asset, harmless(enough, kind=kind, age=14))
    assert (severity, evidence.tier, evidence.samples) == (Severity.LOW, Tier.ORGANISATION, enough)
