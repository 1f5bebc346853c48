from dataclasses import replace
from random import Random

import pytest
from pytest import approx

from analysis.changes import Kind
from analysis.evidence import EvidenceOptions, Tier
from analysis.evidence.tiers import ChangeHistory, resolve
from analysis.findings import Severity
from tests.analysis.evidence.histories import DAY, NOW, change, harmless, weigh

ORDERS = frozenset({"raw.orders"})
SUBJECT = change(age=0, asset="revenue", author="author-a", sources=ORDERS)
PLACES = [{}, {"asset": "revenue"}, {"author": "author-a"}, {"sources": ORDERS}]
JOIN = Kind.JOIN_CHANGED


def counts(evidence):
    return evidence.tier, evidence.harmful, evidence.samples


@pytest.mark.parametrize(
    ("fields", "rate", "words"),
    [
        ({}, 0.3, "undocumented threshold change"),
        ({"documented": None, "kind": Kind.SQL_CHANGED}, 0.3, "SQL change"),
        ({"documented": True, "kind": Kind.COLUMN_REMOVED}, 0.2, "documented column removal"),
        ({"departed": True}, 0.4, "undocumented threshold change whose author or owner has since left"),
        ({"kind": Kind.COLUMN_ADDED}, 0.15, "undocumented column addition"),
    ],
)
def test_with_no_history_the_rate_is_the_assumption(fields, rate, words):
    evidence = weigh(change(**fields), [])
    assert counts(evidence) == (Tier.BASELINE, 0, 0)
    assert (evidence.rate, evidence.assumed_rate, evidence.pattern) == (rate, rate, words)


@pytest.mark.parametrize("rate", [0, 0.05, 1])
def test_a_rate_set_for_a_kind_replaces_the_others(rate):
    rates = {Kind.THRESHOLD_CHANGED: rate}
    assert weigh(change(departed=True), [], rates=rates).rate == rate
    learned = weigh(SUBJECT, [*harmless(5), change(lag=1, kind=JOIN, author="author-a")], rates=rates)
    assert 0 <= learned.low <= learned.rate <= learned.high <= 1


def test_the_label_is_the_narrowest_tier_with_an_incident():
    past = harmless(1, asset="revenue", author="author-a", sources=ORDERS)
    assert counts(weigh(SUBJECT, past)) == (Tier.ORGANISATION, 0, 1)
    for tier, fields in [
        (Tier.ORGANISATION, {}),
        (Tier.SHARED_SOURCE, {"sources": ORDERS | {"raw.users"}}),
        (Tier.SAME_AUTHOR, {"author": "author-a", "kind": JOIN}),
        (Tier.THIS_ASSET, {"asset": "revenue"}),
    ]:
        past.append(change(lag=3, **fields))
        evidence = weigh(SUBJECT, past)
        assert (*counts(evidence), evidence.precedents) == (tier, 1, 2, (past[-1].id,))


def test_an_unlike_incident_gives_no_asset_or_source_label():
    assert weigh(SUBJECT, [change(lag=1, kind=JOIN, asset="revenue", sources=ORDERS)]).tier is Tier.BASELINE


def test_unknown_authors_are_not_one_person():
    assert weigh(change(), [change(lag=1, kind=JOIN)]).tier is Tier.BASELINE


def test_precedents_come_latest_first_with_their_median_lag():
    past = [change(age=50, lag=9), change(age=90, lag=30), change(age=20, lag=-1), change()]
    evidence = weigh(SUBJECT, past)
    assert counts(evidence) == (Tier.ORGANISATION, 3, 4)
    assert evidence.precedents == (past[2].id, past[0].id, past[1].id)
    assert evidence.lag == 9 * DAY


def test_one_incident_in_every_tier_at_once_acts_once():
    evidence = weigh(SUBJECT, [change(lag=2, asset="revenue", author="author-a", sources=ORDERS)])
    assert counts(evidence) == (Tier.THIS_ASSET, 1, 1)
    assert evidence.rate == approx(4.6 / 13)
    assert resolve(Severity.HIGH, evidence) == (Severity.HIGH, "")


def test_one_in_twenty_stays_one_in_twenty():
    past = [change(lag=4), *harmless(19)]
    history = ChangeHistory(past, NOW, EvidenceOptions())
    for day in range(5):
        for earlier in past:
            history.weigh(earlier)
        for evidence in history.weigh(SUBJECT), weigh(SUBJECT, past, NOW + day * DAY):
            assert counts(evidence) == (Tier.ORGANISATION, 1, 20)
            assert evidence.rate == approx(4.6 / 32)


def test_the_interval_holds_the_middle_nine_tenths_of_the_beta_distribution():
    # Beta(1, 11) has the closed form 1 - (1 - x) ** 11.
    evidence = weigh(SUBJECT, [], baseline_rate=1 / 12)
    assert (evidence.low, evidence.high) == approx((1 - 0.95 ** (1 / 11), 1 - 0.05 ** (1 / 11)))
    long = weigh(SUBJECT, [*harmless(300, lag=1), *harmless(700)])
    error = 1.645 * (0.3 * 0.7 / 1013) ** 0.5
    assert (long.low, long.high) == approx((0.3 - error, 0.3 + error), abs=0.001)


def test_one_deploy_is_one_sample():
    causes = [change(lag=lag, deploy="bad") for lag in (5, 2)]
    evidence = weigh(SUBJECT, [*harmless(30, deploy="big"), *harmless(3, deploy="bad"), *causes])
    assert (*counts(evidence), evidence.precedents) == (Tier.ORGANISATION, 1, 2, (causes[1].id,))
    assert evidence.rate == approx(4.6 / 14)


def test_a_change_and_its_deploy_are_left_out():
    subject = change(deploy="mine")
    assert counts(weigh(subject, [subject, change(lag=1, deploy="mine")])) == (Tier.BASELINE, 0, 0)


def test_a_change_is_harmless_only_after_the_waiting_period():
    assert counts(weigh(SUBJECT, harmless(30, age=13.99))) == (Tier.BASELINE, 0, 0)
    assert counts(weigh(SUBJECT, harmless(30, age=14))) == (Tier.ORGANISATION, 0, 30)
    assert weigh(SUBJECT, harmless(30, age=14), waiting_days=20).tier is Tier.BASELINE


def test_only_what_was_known_counts():
    past = [change(age=20, lag=25), change(age=-1, lag=1)]
    assert counts(weigh(SUBJECT, past)) == (Tier.ORGANISATION, 0, 1)
    assert counts(weigh(SUBJECT, past, NOW + 5 * DAY)) == (Tier.ORGANISATION, 2, 2)


def test_a_young_incident_counts_at_once_as_a_precedent_but_is_not_borrowed():
    assert weigh(SUBJECT, [*harmless(8), change(age=2, lag=1)]).rate == approx(4.6 / 21)
    past = [*harmless(8), change(age=2, lag=1, kind=JOIN, asset="revenue")]
    assert weigh(SUBJECT, past).rate == approx(3.6 / 20)
    assert weigh(SUBJECT, past, NOW + 12 * DAY).rate == approx((1 + 12 * 0.18) / 13)


def test_a_confirmed_cause_is_shown_as_that_and_never_lowered():
    cause = change(lag=6)
    evidence = weigh(cause, [cause, *harmless(60)])
    assert counts(evidence) == (Tier.THIS_ASSET, 1, 1)
    assert (evidence.is_cause, evidence.lag, evidence.rate) == (True, 6 * DAY, approx(0.05))
    assert resolve(Severity.HIGH, evidence) == (Severity.HIGH, "")


@pytest.mark.parametrize("first", PLACES)
@pytest.mark.parametrize("second", PLACES)
def test_two_harmless_changes_lower_nothing_and_twenty_five_make_it_low(first, second):
    few = [change(**first), change(**second), *harmless(100, kind=JOIN, **first)]
    assert resolve(Severity.HIGH, weigh(SUBJECT, few)) == (Severity.HIGH, "")
    many = weigh(SUBJECT, [*harmless(16, **first), *harmless(9, **second)])
    assert many.rate == approx(3.6 / 37, abs=0.001)
    assert resolve(Severity.HIGH, many)[0] is Severity.LOW


@pytest.mark.parametrize("quiet", [{}, {"asset": "revenue"}, {"sources": ORDERS}])
@pytest.mark.parametrize("cause", [{}, {"kind": JOIN, "age": 2}, {"kind": JOIN, "asset": "revenue"}])
def test_one_incident_after_the_authors_other_change_brings_it_back(quiet, cause):
    evidence = weigh(SUBJECT, [*harmless(25, **quiet), change(lag=1, author="author-a", **cause)])
    assert counts(evidence) == (Tier.SAME_AUTHOR, 1, 1)
    assert evidence.rate == approx((1 + 12 * 3.6 / 37) / 13)
    assert resolve(Severity.HIGH, evidence)[0] is Severity.MEDIUM


def test_with_same_author_off_authors_make_no_difference():
    past = [*harmless(25), change(lag=1, author="author-a")]
    evidence = weigh(SUBJECT, past, same_author=False)
    assert (*counts(evidence), evidence.rate) == (Tier.ORGANISATION, 1, 26, approx(4.6 / 38))
    assert evidence == weigh(replace(SUBJECT, author="author-b"), past)


@pytest.mark.parametrize(("documented", "samples"), [(True, 5), (False, 6), (None, 7)])
def test_unknown_documentation_is_like_both(documented, samples):
    past = [*harmless(1, documented=True), *harmless(2), *harmless(4, documented=None), change(departed=True)]
    assert weigh(change(documented=documented), past).samples == samples


def test_other_patterns_are_borrowed_from_the_third_similar_change():
    documented = harmless(24, documented=True)
    assert weigh(SUBJECT, [*documented, *harmless(2)]).rate == approx(3.6 / 14)
    borrowed, like = weigh(SUBJECT, [*documented, *harmless(3)]).working
    # Odds of 1/4 against 3/7 make 24 documented changes worth 14 undocumented ones.
    assert (borrowed.samples, borrowed.harmless, borrowed.rate) == (24, 14, approx(3.6 / 26))
    assert (like.weight, like.rate) == (26, approx(3.6 / 29))


def test_the_worked_example_of_the_manual():
    past = [change(lag=3), *harmless(17), change(lag=5, author="author-a"), *harmless(3, author="author-a")]
    evidence = weigh(SUBJECT, [*past, *harmless(2, asset="revenue")])
    assert counts(evidence) == (Tier.SAME_AUTHOR, 1, 4)
    assert [(row.harmful, row.harmless, row.weight, round(row.rate, 3)) for row in evidence.working] == [
        (1, 17, 12, 0.153),
        (1, 3, 23, 0.168),
        (0, 2, 21, 0.153),
    ]


def tangled(seed):
    rng = Random(seed)
    return [
        change(
            age=rng.uniform(14, 200),
            lag=rng.uniform(0, 14) if rng.random() < 0.2 else None,
            deploy=f"shared-{rng.randrange(90)}",
            asset=rng.choice("abcdef"),
            kind=rng.choice([JOIN, Kind.THRESHOLD_CHANGED, Kind.COLUMN_ADDED]),
            documented=rng.choice([True, False, None]),
            author=rng.choice(["", "author-a", "author-b", "author-c"]),
            sources=frozenset(rng.sample("stuvwxyz", 2)),
        )
        for _ in range(120)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_working_holds_each_other_deploy_once_and_gives_the_rate(seed):
    past = tangled(seed)
    history = ChangeHistory(past, NOW, EvidenceOptions())
    for subject in past:
        evidence = history.weigh(subject)
        others = [other for other in past if other.deploy != subject.deploy]
        assert sum(row.samples for row in evidence.working) == len({o.deploy for o in others})
        assert sum(row.harmful for row in evidence.working) == len(
            {o.deploy for o in others if o.incident_at}
        )
        rate = evidence.assumed_rate
        for row in evidence.working:
            weight = min(max(round(3.6 / rate), 12), 12 * row.samples)
            rate = (row.harmful + weight * rate) / (row.harmful + row.harmless + weight)
        assert evidence.rate == approx(rate)
        assert weigh(subject, others[::-1]).rate == approx(rate)
