from datetime import UTC, datetime, timedelta

from analysis.changes import Change, Kind
from analysis.precedent import Evidence, EvidenceOptions, PastChange, Tier, weigh

NOW = datetime(2026, 6, 1, tzinfo=UTC)
CHANGE = Change("urn:li:dataset:a", Kind.SQL_CHANGED, None, None, None, "")


def past(sweep, days_ago, incident_after=None, change=CHANGE):
    seen = NOW - timedelta(days=days_ago)
    return PastChange(sweep, sweep, seen, change, incident_after and seen + timedelta(days=incident_after))


def test_recent_and_unlike_changes_leave_the_label_at_baseline():
    unlike = Change("urn:li:dataset:a", Kind.COLUMN_ADDED, "x", None, None, "")
    history = [past(1, 13), past(2, 50, 1, unlike)]
    assert weigh(CHANGE, history, NOW, EvidenceOptions()) == Evidence(Tier.BASELINE, assumed_rate=0.2)


def test_harmful_and_settled_deploys_are_each_counted_once():
    history = [past(1, 60, 9), past(1, 60), past(2, 30), past(2, 30), past(3, 4, 3), past(4, 1)]
    assert weigh(CHANGE, history, NOW, EvidenceOptions()) == Evidence(
        Tier.ORGANISATION, 2, 3, timedelta(days=6)
    )
