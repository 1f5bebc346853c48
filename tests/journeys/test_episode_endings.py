"""What a card says of each way in which an episode can end. The episodes are built by hand."""

from dataclasses import replace
from datetime import timedelta

import pytest

from analysis.findings import State
from analysis.metrics.assess import assess_episode
from analysis.metrics.buckets import BucketTiming
from analysis.metrics.facts import Course, WatchedSeries
from analysis.recall import signals
from jobs.watch import BulkRows, Watch
from jobs.watches.episodes import Scored, episode_updates
from ledger import findings
from ledger.features import episodes
from ledger.features import metrics as readings
from sandbox.slack import APPROVER
from tests.analysis.metrics.test_segments import DAY, START, episode, move
from tests.journeys.test_segments import _small_charts, notes  # noqa: F401
from tests.journeys.world import buttons, words


class Given(Watch):
    name, duty = "given", None

    def __init__(self, scored):
        self.scored = scored

    def observe(self, current):
        positions = [readings.Position(s.metric.name, "Sales", b"", s.last_at, "") for s in self.scored]
        rows = BulkRows([row for at in positions for row in readings.series_rows(at.name, at, [], [])])
        yield [rows, *episode_updates(current, "Sales", self.scored)]


@pytest.fixture
def world(make_world):
    world = make_world(quiet={"max_cards": 0})
    world.sweep(world.shop.catalog())
    return world


def score(world, day, *found, replayed_from=None, names=("Sales",)):
    """Gives each series these episodes, at that day's reading. Returns the new cards."""
    at, since = START + day * DAY, None if replayed_from is None else START + replayed_from * DAY
    series = (WatchedSeries(name, "", "orders", "UTC", DAY, name == "Sales") for name in names)
    scored = [Scored(one, BucketTiming(), found, (), since, at - DAY, at, {at}) for one in series]
    world.now += timedelta(minutes=1)
    return world._posted_by(lambda: world.bot.reconciler.observe(Given(scored)))


def confirm(world, card):
    world.click(APPROVER, world.current(card), "Confirm")
    world.submit(APPROVER, {"cause": "unknown"})


@pytest.mark.parametrize("names", [["Sales"], ["Sales (a)", "Sales (b)"]])
def test_a_settled_level_is_no_recovery_until_the_old_one_comes_back(world, names):
    first = episode(calendar="Christmas Day")
    [card] = score(world, 0, first, names=names)
    assert " for Christmas Day." in words(card)
    settled = replace(first, ended_at=START + 28 * DAY, superseded=True, settled=True)
    assert score(world, 28, settled, names=names) == []
    for said in (words(world.current(card)), *notes(world, card)):
        assert "has lasted six weeks, so the band has followed it since Mon 30 Mar" in said
        assert "recovered" not in said.lower() and "card of its own" not in said
    assert buttons(world.current(card))[0] == "Confirm"
    confirm(world, card)

    [between] = score(world, 35, episode(35, value=5), names=names)
    assert score(world, 37, episode(35, 37, value=5), names=names) == []
    assert score(world, 50, replace(first, ended_at=START + 50 * DAY), names=names) == []
    assert "Recovered Tue 21 Apr" in words(world.current(card))
    assert "Recovered Wed 8 Apr" in words(world.current(between))
    [_, back] = notes(world, card)
    assert "is back in its band" in back
    [window, *_] = signals.of_cases(world.database.query(episodes.episodes, "Sales"))
    assert (window.period.start, window.period.end.date()) == (START, (START + 49 * DAY).date())


@pytest.mark.parametrize("names", [["Sales"], ["Sales (a)", "Sales (b)"]])
def test_a_day_of_zero_within_a_promotion_has_a_card_of_its_own(world, names):
    [promotion] = score(world, 0, episode(value=140), names=names)
    [zero] = score(world, 1, episode(0, 1, value=140, superseded=True), episode(1, value=0), names=names)
    assert "Sales fell" in words(zero) and "moved together" not in words(zero)
    assert "It moved again on Tue 3 Mar, which has a card of its own" in words(world.current(promotion))
    assert notes(world, promotion) == []


def test_a_replay_judges_only_the_cards_after_its_checkpoint(world):
    cards = []
    for first in (0, 10, 20):
        cards += score(world, first, episode(first))
        score(world, first + 2, episode(first, first + 2))
    confirm(world, cards[2])
    assert score(world, 30, replayed_from=5) == []
    earlier, undecided, decided = (words(world.current(card)) for card in cards)
    assert "Recovered" in earlier and "Withdrawn" not in earlier
    assert "Withdrawn: after a restatement" in undecided
    assert "it would not alert" in decided and "Sales fell to 50" in decided
    assert [len(notes(world, card)) for card in cards] == [1, 1, 1]


def test_segments_that_have_a_finding_each_keep_it(world):
    """As earlier releases stored them."""
    names = ["Sales (a)", "Sales (b)"]
    score(world, -1, names=names)
    context = world.bot.reconciler._round().context
    with world.database.write() as connection:
        for name in names:
            finding = assess_episode(move(name), None, BucketTiming(), context)
            findings.add(connection, finding, State.OPEN)
    world.deliver()
    assert score(world, 1, episode(), names=names, replayed_from=-35) == []
    assert score(world, 2, episode(0, 2), names=names) == []
    cases = world.database.query(episodes.episodes, "Sales")
    assert [(case.facts.name, case.facts.course) for case in cases] == [(n, Course.RECOVERED) for n in names]
