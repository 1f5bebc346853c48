"""New queries that no table names arrive all day, and are no reason to review every open finding."""

from jobs.watches import changes
from sandbox.story.records import entity


def query(number):
    statement = {"value": f"select {number}", "language": "SQL"}
    stamp = {"time": 0, "actor": "urn:li:corpuser:unknown"}
    known = {"statement": statement, "source": "SYSTEM", "created": stamp, "lastModified": stamp}
    return entity(f"urn:li:query:q{number}", queryProperties=known)


def test_only_a_change_that_something_stands_on_has_open_findings_reviewed(world, card, monkeypatch):
    world.sweep([])
    reviewed, reassess = [], changes.reassess_changes
    monkeypatch.setattr(changes, "reassess_changes", lambda *given: reviewed.append(1) or reassess(*given))
    before = world.bot.mirror.snapshot()
    for number in range(2):
        world.sweep(query(number))
    after = world.bot.mirror.snapshot()
    assert (after.generation, after.manifest.graph) == (before.generation + 2, before.manifest.graph)
    assert not reviewed
    world.sweep(entity("urn:li:tag:gold", tagProperties={"name": "Gold"}))
    assert reviewed
