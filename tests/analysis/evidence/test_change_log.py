"""Weighing from the log's columns gives what weighing each change's observation does."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from analysis.changes import Change, Kind
from analysis.evidence import EvidenceOptions
from analysis.evidence.change_log import ChangeLog
from analysis.evidence.origins import Origin
from analysis.evidence.people import Match, MatchRule
from analysis.evidence.precedent import PastChange, Precedent
from analysis.evidence.tiers import ChangeHistory
from analysis.findings import redaction
from tests.catalogs import graph, t, table

NOW = datetime(2026, 3, 1, tzinfo=UTC)
CATALOG = graph(
    *(table("a", "x"), table("b", "x", owners=("gone",)), table("c", "x", ["a"])),
    *(table("d", "x", ["b", "c"]), table("e", "x"), table("c", "x", platform="dbt", siblings=(t("c"),))),
).catalog
URNS = [*map(t, "abcde"), t("c", "dbt"), t("deleted")]


def random_changes(seed, number):
    dice = random.Random(seed)
    for n in range(1, number + 1):
        at = NOW - timedelta(days=dice.randrange(-2, 60))
        kind = dice.choice([Kind.SQL_CHANGED, Kind.FILTER_CHANGED, Kind.COLUMN_ADDED])
        origin = Origin("f", slack_member=Match(dice.choice(["U1", "U2", "U3"]), "", MatchRule.EMAIL))
        yield PastChange(
            *(n, f"sweep {dice.randrange(number)}", at, Change(dice.choice(URNS), kind, "x", "1", "2", "x")),
            *(origin, dice.choice(["", "ann", "bo", "gone"]), dice.choice([None, True, False])),
            is_sample=dice.random() < 0.8,
            incident_at=at + timedelta(days=dice.randrange(-1, 5)) if dice.random() < 0.2 else None,
        )


def veil(changes):
    return [redaction.past_change(past) if past.id % 2 else past for past in changes]


@pytest.mark.parametrize("number", [0, 5, 40, 500])
@pytest.mark.parametrize("shown", [list, veil])
def test_an_amended_log_weighs_as_its_observations_do(number, shown):
    changes, options, left = (
        list(random_changes(number, number)),
        EvidenceOptions(),
        frozenset({"gone", "U1"}),
    )
    earlier = ChangeLog(replace(past, incident_at=None) for past in changes[: number // 2])
    assert Precedent(CATALOG, earlier, NOW, options, left).history
    log = earlier.amended(dict(enumerate(changes[: number // 2])), changes[number // 2 :])
    precedent = Precedent(CATALOG, log.veiled(shown), NOW, options, left)
    samples = [precedent.observe(past) for past in shown(changes) if past.is_sample or past.incident_at]
    plain = ChangeHistory(samples, NOW, options)
    for past in [*changes[:30], *random_changes("new", 5)]:
        assert precedent.weigh(past) == plain.weigh(precedent.observe(past))
    assert not any(past.incident_at for past in earlier)


def test_every_way_into_a_veiled_log_passes_the_veil():
    changes = list(random_changes(1, 20))
    log, expected = ChangeLog(changes).veiled(veil), veil(changes)
    assert list(log) == log[:] == [log[n] for n in range(20)] == list(reversed(log))[::-1] == expected
    assert log.on(URNS) == log.with_ids(range(21)) == log.between(NOW - timedelta(days=99)) == expected
