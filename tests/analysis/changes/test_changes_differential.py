"""Generated edits, built in DuckDB before and after, against what `check` says of them."""

import pytest

from analysis.graph import reach
from analysis.graph.index import Link
from bench import changes_differential as bench

SEED, EDITS = 0, 30


@pytest.fixture(scope="module")
def trials():
    return list(bench.trials(SEED, range(EDITS)))


def test_every_column_whose_values_differ_is_reached(trials):
    assert sum(bool(trial.differing) for trial in trials) > EDITS / 3
    assert [(trial.number, trial.missed) for trial in trials if trial.missed] == []


def test_no_edit_that_is_called_harmless_alters_a_column(trials):
    harmless = [trial for trial in trials if trial.called_harmless]
    assert len(harmless) > EDITS / 10
    assert [(trial.number, trial.differing) for trial in harmless if trial.differing] == []


def test_most_columns_that_stay_the_same_are_not_reached(trials):
    needless = sum(len(trial.reached - trial.differing) for trial in trials)
    assert needless < 0.25 * sum(len(trial.columns - trial.differing) for trial in trials)


def test_it_finds_the_columns_that_a_walk_without_fan_outs_misses(trials, monkeypatch):
    monkeypatch.setattr(reach, "FROM_CHANGE", Link(0))
    numbers = [trial.number for trial in trials if trial.kind in ("de-duplication", "grain", "join key")]
    assert any(trial.missed for trial in bench.trials(SEED, numbers))


def test_it_finds_the_columns_that_an_unseen_edit_alters(trials, monkeypatch):
    monkeypatch.setattr("analysis.gate.review.diff", lambda *catalogs, **options: [])
    [trial] = bench.trials(SEED, [next(trial.number for trial in trials if trial.differing)])
    assert trial.called_harmless and trial.missed
