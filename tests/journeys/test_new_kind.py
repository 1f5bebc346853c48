"""A new kind of finding is the three files in tests/toy and its registration. All else comes with them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from headwater import features
from headwater.features import FindingKind
from sandbox.slack import APPROVER, FINANCE_CHANNEL
from sandbox.story.records import TEAM, dbt_model
from tests.journeys.test_undo import approve, marks, states, undo
from tests.journeys.world import buttons, words
from tests.toy.card import OrphanCard
from tests.toy.facts import OrphanFacts
from tests.toy.watch import OrphanWatch

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    watches = features.watches
    monkeypatch.setattr(features, "KINDS", [*features.KINDS, FindingKind(OrphanFacts, OrphanCard)])
    monkeypatch.setattr(features, "watches", lambda bot: [*watches(bot), OrphanWatch()])


def orphan(name, *owner):
    return dbt_model(name, {"id": "raw_orders.id"}, "select id from raw_orders", *owner)


def test_it_is_posted_approved_written_undone_and_withdrawn(world):
    [card] = world.sweep(orphan("stray"))
    assert "Medium · stray has no owner" in words(card) and world.sweep() == []
    assert buttons(card) == ["Approve", "Dismiss", "Snooze", "Details"]
    assert "stray has no owner" in words(world.command("history stray"))

    approve(world, card)
    [urn] = world.incidents[0]["entities"]
    assert (states(world), marks(world, urn)) == (["ACTIVE"], (1, 1))
    undo(world, card)
    assert (states(world), marks(world, urn)) == (["RESOLVED"], (0, 0))

    world.sweep(orphan("stray", TEAM))
    assert "Withdrawn: it has an owner now" in words(world.current(card))


def test_it_is_scoped_snoozed_routed_and_grouped(make_world):
    routes, scope = [{"channel": FINANCE_CHANNEL, "kinds": ["ownership"]}], {"exclude": {"names": ["tmp_*"]}}
    world = make_world(quiet={}, routes=routes, scope=scope)
    world.sweep(world.shop.catalog())
    world.command("snooze old_* for 2h")
    world.sweep([record for name in ("tmp_a", "old_a", "new_a", "new_b") for record in orphan(name)])

    [card] = world.slack.messages(FINANCE_CHANNEL)
    assert "2 findings arrived together" in words(card) and "Approve all 2" in buttons(card)
    assert "snoozed" in words(world.command("unposted old_a", APPROVER))
    assert "out_of_scope" in words(world.command("unposted tmp_a", APPROVER))


def test_leaving_out_any_part_of_an_interface_fails_the_type_check(tmp_path):
    source = "\n".join(
        re.sub(r"from tests\..*\n", "", (ROOT / "tests" / "toy" / f"{name}.py").read_text())
        for name in ("facts", "card", "watch")
    )
    source += (
        "from headwater.features import FindingKind\nFindingKind(OrphanFacts, OrphanCard)\nOrphanWatch()\n"
    )
    parts = (
        "kind",
        "feature",
        "outcomes",
        "subject",
        "is_alarm",
        "briefing",
        "body",
        "details",
        "observe",
        "duty",
    )
    (tmp_path / "whole.py").write_text(source)
    for part in parts:
        without, renamed = re.subn(rf"^(    (?:def )?){part}\b", rf"\1not_{part}", source, flags=re.MULTILINE)
        assert renamed == 1
        (tmp_path / f"without_{part}.py").write_text(without)

    command = [sys.executable, "-m", "mypy", *tmp_path.glob("*.py")]
    said = subprocess.run(
        command, cwd=ROOT, env={**os.environ, "MYPYPATH": str(ROOT)}, capture_output=True, text=True
    )
    refused = set(re.findall(r"(\w+)\.py:\d+: error: .*abstract", said.stdout))
    assert refused == {f"without_{part}" for part in parts} and "whole.py" not in said.stdout, said.stdout
