from random import Random

import pytest

from bench import leakage_differential as bench

SEED = 1


@pytest.fixture(scope="module")
def trials():
    return list(bench.trials(SEED, 150))


def test_no_query_whose_output_depends_on_future_rows_is_cleared(trials):
    assert [trial.sql for trial in trials if trial.differs and trial.cleared] == []


def test_queries_written_to_be_harmless_are_nearly_all_cleared(trials):
    harmless = [trial for trial in trials if not trial.query.slips]
    held = [(trial.proof.reason, trial.sql) for trial in harmless if not trial.cleared]
    assert len(held) < 0.05 * len(harmless), held


def test_the_databases_expose_the_slips_and_nothing_else(trials):
    slipped = [trial.differs for trial in trials if trial.query.slips]
    assert len(slipped) > 40 and sum(slipped) > 0.8 * len(slipped)
    assert [trial.sql for trial in trials if trial.differs and not trial.query.slips] == []


def test_no_output_depends_on_the_order_of_stored_rows(trials):
    random = Random(SEED)
    rows = bench.tables(random, 40)
    one, other = bench.load(rows, random), bench.load(rows, random)
    for trial in [trial for trial in trials if not trial.query.is_single][:40]:
        assert bench.output(one, trial.query.run) == bench.output(other, trial.query.run), trial.query.sql


def test_every_main_dialect_is_tried(trials):
    assert {trial.dialect for trial in trials} == {"duckdb", *bench.OTHER_DIALECTS}
