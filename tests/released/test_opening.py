"""What a release stored opens whole, and verifies."""

import json
import os
import subprocess
import sys
from collections import Counter
from datetime import datetime

import pytest

from analysis.changes import Change
from analysis.evidence.origins import Origin
from analysis.findings.delivery import Routing, Snooze
from analysis.findings.finding import Finding
from analysis.findings.plans import Step
from analysis.leakage import Rebuild
from analysis.proxies import Recording
from analysis.sql.results import Lineage
from headwater.features import stored_kinds
from ledger.codec import decode, plain
from ledger.features.changes import Unfiled
from ledger.inbox import Question
from ledger.mirror import MirrorManifest
from ledger.outbox import Reply
from tests.commands import headwater
from tests.released.releases import query, tables_of

STORED_AS = {
    ("findings", "body"): Finding,
    ("findings", "routing"): Routing,
    ("findings", "snooze"): Snooze,
    ("snoozes", "body"): Snooze,
    ("changes", "body"): Change,
    ("changes", "origin"): Origin | None,
    ("writes", "step"): Step,
    ("audits", "rebuild"): Rebuild | None,
    ("recordings", "body"): Recording,
    ("sql_readings", "body"): Lineage | str,
    ("mirror", "manifest"): MirrorManifest,
    ("unfiled", "body"): Unfiled,
    ("inbox", "payload"): Question | None,
    ("outbox", "payload"): Reply | None,
}


def without_additions(now, stored):
    """`now`, less the fields that `stored` does not have."""
    if isinstance(now, dict) and isinstance(stored, dict):
        return {key: without_additions(now[key], stored[key]) for key in now.keys() & stored.keys()}
    if isinstance(now, list) and isinstance(stored, list) and len(now) == len(stored):
        return list(map(without_additions, now, stored))
    return now


def test_the_fixtures_hold_every_kind_both_open_and_decided(release, tmp_path):
    database = release.unpack("headwater.db", tmp_path)
    found = set(query(database, "select kind, state from findings"))
    approved = (
        "change",
        "backlog",
        "exposure",
        "proxy",
        "closing",
        "leakage",
        "recall",
        "rewrite",
        "release",
    )
    decided = {(kind, "approved") for kind in approved} | {("episode", "confirmed"), ("report", "confirmed")}
    assert found >= decided | {(kind, "open") for kind, _ in decided} | {("baseline", "notice")}
    others = {
        "endorsed",
        "dismissed",
        "expected",
        "false_alarm",
        "resolved",
        "withdrawn",
        "quiet",
        "unposted",
    }
    assert {state for _, state in found} >= others


def test_migrating_keeps_every_row_of_every_table(release, migrated, tmp_path):
    released = release.unpack("headwater.db", tmp_path)
    kept = dict(query(migrated, "select name, value from checkpoints"))
    assert dict(query(released, "select name, value from marks")).items() <= kept.items()
    for name, done_at, mark in query(released, "select name, done_at, mark from chores"):
        assert kept[f"task {name}"] == f"{datetime.fromisoformat(f'{done_at}Z').isoformat()} {mark}"
    for table in set(tables_of(released)) - {"marks", "chores"}:
        names = query(released, f"select name from pragma_table_info('{table}')")
        rows = "select " + ", ".join(f'"{name}"' for (name,) in names) + f" from {table}"
        assert not Counter(query(released, rows)) - Counter(query(migrated, rows)), table


@pytest.mark.parametrize(("table", "column"), STORED_AS)
def test_every_stored_value_decodes_with_nothing_lost(migrated, table, column):
    """Decoding passes over a field that it does not know, so a renamed one would be lost in silence."""
    rows = query(migrated, f"select {column} from {table} where {column} is not null")
    assert rows
    for (text,) in rows:
        stored = json.loads(text)
        kind = STORED_AS[table, column]
        if kind is Finding:
            kind = Finding[stored_kinds()[stored["facts"]["kind"]].facts]
        assert without_additions(plain(decode(kind, text)), stored) == stored


def test_the_database_and_the_export_verify_with_the_recorded_head(release, migrated, tmp_path):
    head, entries = release.summary["head"], release.summary["entries"]
    export = release.unpack("ledger.json", tmp_path)
    for source, folder in (([], migrated.parent), ([export], tmp_path)):
        done = headwater("ledger", "verify", *source, "--head", head, "--json", cwd=folder)
        assert done.returncode == 0, done.stdout + done.stderr
        verdict = json.loads(done.stdout)
        assert (verdict["ok"], verdict["head"], verdict["entries"]) == (True, head, entries)


def test_a_new_export_says_all_that_the_release_exported(release, migrated):
    exported = json.loads(release.read("ledger.json"))
    now = json.loads(headwater("ledger", "export", cwd=migrated.parent).stdout)
    assert without_additions(now, exported) == exported


def test_the_fixtures_cannot_be_made_again_from_later_source(release, tmp_path):
    command = [sys.executable, release.folder / "make.py", tmp_path / "fixtures"]
    env = {**os.environ, "PYTHONPATH": str(release.folder.parents[2])}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and f"not a clean checkout of {release.summary['release']}" in done.stderr
    assert list(tmp_path.iterdir()) == []
