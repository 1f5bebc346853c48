import pytest

from analysis.evidence import Evidence, Tier
from analysis.evidence.tiers import resolve
from analysis.findings import Severity

LEARNED = [Tier.THIS_ASSET, Tier.SAME_AUTHOR, Tier.SHARED_SOURCE, Tier.ORGANISATION]


@pytest.mark.parametrize("tier", [*LEARNED, Tier.BASELINE])
@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        (0.25, "critical high medium low"),
        (0.2499, "medium medium medium low"),
        (0.15, "medium medium medium low"),
        (0.35 - 0.2, "medium medium medium low"),
        (0.1499, "low low low low"),
    ],
)
def test_the_rule_is_the_same_at_every_tier_and_only_a_downgrade_has_a_reason(tier, rate, expected):
    for provisional, wanted in zip(Severity, expected.split(), strict=True):
        severity, reason = resolve(provisional, Evidence(tier, rate=rate))
        assert (severity, bool(reason)) == (wanted, wanted != provisional)


@pytest.mark.parametrize("tier", [Tier.PROVEN, Tier.MEASURED])
def test_what_is_proven_or_measured_is_never_lowered(tier):
    assert resolve(Severity.CRITICAL, Evidence(tier)) == (Severity.CRITICAL, "")


@pytest.mark.parametrize(
    ("tier", "rate", "reason"),
    [
        (Tier.ORGANISATION, 0.087, "about 9% of similar changes lead to an incident, under 15%"),
        (Tier.ORGANISATION, 0.149, "about 14% of similar changes lead to an incident, under 15%"),
        (Tier.SAME_AUTHOR, 0.249, "about 24% of similar changes lead to an incident, under 25%"),
        (Tier.ORGANISATION, 0.004, "fewer than 1% of similar changes lead to an incident, under 15%"),
        (Tier.BASELINE, 0.2, "an assumed 20% of similar changes lead to an incident, under 25%"),
    ],
)
def test_the_reason_never_rounds_up_to_its_limit(tier, rate, reason):
    assert resolve(Severity.HIGH, Evidence(tier, rate=rate))[1] == reason
