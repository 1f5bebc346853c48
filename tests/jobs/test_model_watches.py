"""The leakage and policy watches look only at touched models, and find what looking at all would."""

from contextlib import ExitStack
from dataclasses import replace
from random import Random

import pytest

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Edge, Sql
from analysis.leakage.audit import Auditor
from analysis.policy.exposure import find_exposures
from bench.model_catalog import POST_OUTCOME, RACE, SETTINGS, HeldCatalog, decisions, features, generated
from bench.scale.probes import bot as bare_bot
from headwater.settings import Settings
from headwater.wiring import Headwater, wall_clock
from jobs.watch import Round
from jobs.watches import model_memory, policy, policy_exposures
from ledger import chain, staging
from ledger.features import leakage
from ledger.features import policy as exposures
from tests.catalogs import m, model, reading, t, table


class Site:
    def __init__(self, stack, folder, now):
        folder.mkdir()
        bare = stack.enter_context(bare_bot("http://127.0.0.1:9", folder))
        settings = Settings(**{**bare.settings.model_dump(), **SETTINGS})
        self.bot = Headwater(replace(bare.configuration, settings=settings), bare.database, lambda: now[0])
        self.held = HeldCatalog(self.bot, generated(8, 4, 12))

    def observe(self):
        for watch in self.bot.reconciler.watches:
            if watch.name in ("policy", "leakage"):
                self.bot.reconciler.observe(watch)

    def stored(self):
        with self.bot.database.read() as connection:
            return list(chain.read(connection)), leakage.latest(connection), set(exposures.told(connection))


@pytest.fixture
def now():
    return [wall_clock()]


@pytest.fixture
def site(tmp_path, now):
    with ExitStack() as stack:
        yield lambda name: Site(stack, tmp_path / name, now)


def edits():
    """Lists edits, each with the assets that it stores. Undoing one restores or removes them."""
    reads_report = Sql("select id, prediction_time, income, segment from db.main.report")
    yield [features(1, leaks=True)]
    yield [features(0, leaks=False)]
    yield [decisions(3, has_race=True)]
    yield [replace(decisions(3, has_race=False), sql=(reads_report,)), table("report", "id")]
    yield [table("report", "id", ["payments"])]
    yield [replace(decisions(1, has_race=False), tags=(POST_OUTCOME,))]
    yield [Asset(urns.field_urn(t("decisions_1"), "segment"), tags=(RACE,))]
    yield [Asset(RACE, name="something else")]
    yield [replace(features(3, leaks=False), removed=True)]
    yield [model("model_2", "features_1")]
    yield reading("model_4", "features_0", "paid", "segment", serving=False)
    yield reading("newcomer", "features_2", "segment")
    yield [
        Asset("urn:li:dataJob:(urn:li:dataFlow:(a,b,c),d)", edges=(Edge(t("payments"), t("decisions_2")),))
    ]


def test_every_edit_and_its_undoing_give_the_ledger_of_looking_at_everything(site, now, monkeypatch):
    fast, whole = site("fast"), site("whole")
    original, dice = dict(fast.held.snapshot.catalog.assets), Random(1)
    undoing = dice.sample(list(edits()), 8)
    steps = [([], []), *((assets, []) for assets in edits())]
    for named in ([asset.urn for asset in assets] for assets in undoing):
        steps.append(([original[u] for u in named if u in original], set(named) - set(original)))
    for assets, gone in steps:
        now[0] = wall_clock()
        for each in (fast, whole):
            each.held.change(*assets, without=gone)
        with monkeypatch.context() as patched:
            patched.setattr(staging, "MAX_WEIGHT", 4)
            fast.observe()
        with monkeypatch.context() as patched:
            patched.setattr(model_memory.ModelMemory, "recalls", lambda *_: False)
            patched.setattr(
                policy, "current_exposures", lambda c, p: (find_exposures(c.snapshot.graph, p), [])
            )
            whole.observe()
        assert fast.stored() == whole.stored(), assets
        bot, snapshot = fast.bot, fast.held.snapshot
        found, _ = policy_exposures.current_exposures(Round(bot.database, snapshot, None, now[0]), bot.policy)
        assert found.reaching == find_exposures(snapshot.graph, bot.policy).reaching


def test_only_the_models_downstream_of_a_change_are_looked_at(site, monkeypatch):
    one, audited, walked = site("one"), [], []
    one.observe()
    audit, walk = Auditor.audit, policy_exposures.exposures_of
    monkeypatch.setattr(
        Auditor, "audit", lambda self, urn, *more: audited.append(urn) or audit(self, urn, *more)
    )
    monkeypatch.setattr(
        policy_exposures, "exposures_of", lambda *given: walked.extend(given[2]) or walk(*given)
    )

    one.held.change(table("idle_1", "other"), table("a_new_one", "id", ["payments"]))
    one.observe()
    assert audited == walked == []

    one.held.change(decisions(3, has_race=True))
    one.observe()
    assert sorted(audited) == walked == [m("model_3"), m("model_7")]
