import pytest

from ledger import database as module


@pytest.mark.parametrize("shares", [True, False])
def test_a_subprocess_leaves_sqlites_write_lock_free_between_two_writes(database, monkeypatch, shares):
    rests, clock = [], iter([10.0, 10.03, 20.0, 25.0])
    fake = type("Time", (), {"monotonic": lambda: next(clock), "sleep": rests.append})
    monkeypatch.setattr(module, "time", fake)
    database.shares_write_lock = shares

    for _ in range(2):
        with database.write():
            pass

    is_needed = shares and database.engine.dialect.name == "sqlite"
    assert rests == (pytest.approx([0.06, 0.2]) if is_needed else [])
