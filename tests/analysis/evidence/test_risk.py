import pytest
from pytest import approx

from analysis.changes import Kind
from analysis.evidence import EvidenceOptions
from analysis.evidence.risk import chance, horizon
from analysis.evidence.tiers import ChangeHistory
from tests.analysis.evidence.histories import DAY, NOW, change, harmless

BLANK = ChangeHistory([], NOW, EvidenceOptions())


def test_a_new_change_carries_the_share_of_its_rate_that_shows_in_the_period():
    assert chance(BLANK, [change(age=0)], days=7).chance == approx(0.15)
    assert chance(BLANK, [change(age=0)]).chance == approx(0.2846, abs=1e-4)


def test_a_quiet_change_has_less_risk_left():
    # Of 100 such changes, 70 are harmless, and 7.5 have yet to show after two half-lives.
    assert chance(BLANK, [change(age=14)], days=7).chance == approx(3.75 / 77.5)


def test_deploys_add_up_as_independent_chances_each_on_its_riskiest_change():
    addition, threshold = change(age=0, deploy="d", kind=Kind.COLUMN_ADDED), change(age=0, deploy="d")
    orphaned = change(age=0, departed=True)
    risk = chance(BLANK, [addition, threshold, orphaned], days=7)
    assert [(part.change, part.chance) for part in risk.parts] == [
        (orphaned, approx(0.2)),
        (threshold, approx(0.15)),
    ]
    assert risk.chance == approx(1 - 0.8 * 0.85)


def test_old_future_and_spent_changes_are_left_out():
    assert horizon(EvidenceOptions()) == 56 * DAY
    spent = [change(age=3, lag=1, deploy="d"), change(age=3, deploy="d")]
    risk = chance(BLANK, [change(age=56), change(age=-1), *spent])
    assert (risk.chance, risk.parts) == (0, ())
    assert len(chance(BLANK, [change(age=55)]).parts) == 1


def test_an_incident_still_to_come_is_not_known():
    (part,) = chance(BLANK, [change(age=0, lag=2)], days=7).parts
    assert (part.evidence.is_cause, part.chance) == (False, approx(0.15))


@pytest.mark.parametrize(("incidents", "lag", "days"), [(4, 3, 7), (5, 3, 3), (5, 0, 1), (5, 40, 14)])
def test_the_half_life_is_learned_from_five_incidents_within_bounds(incidents, lag, days):
    history = ChangeHistory(harmless(incidents, lag=lag), NOW, EvidenceOptions())
    assert chance(history, []).half_life_days == days


def test_no_waiting_period_is_no_error():
    history = ChangeHistory([], NOW, EvidenceOptions(waiting_days=0))
    assert chance(history, [change(age=0)]).chance == approx(0.3)
