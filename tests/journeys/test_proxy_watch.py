"""A watched model gets a new version, and is measured in a process of its own."""

import sqlite3
import threading
import time
from contextlib import closing
from functools import partial

import pytest

from analysis.catalog.catalog import Catalog
from analysis.errors import HeadwaterError
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.proxies.assess import unmeasured
from analysis.summaries import briefing
from connectors.datahub.aspects import to_assets
from connectors.datahub.files import load_entities
from headwater.subprocesses import run_in_subprocess
from sandbox.slack import APPROVER
from sandbox.story.hiring import Hiring, write_people
from sandbox.story.records import model, save, table
from tests.commands import headwater
from tests.journeys.test_language_model import case_of
from tests.journeys.world import words


def test_a_new_version_that_gives_away_disability_is_told_once_with_its_cause(make_world, tmp_path):
    header, *rows = (line.split(",") for line in write_people(tmp_path / "people.csv").read_text().split())
    with closing(sqlite3.connect(tmp_path / "people.db")) as warehouse, warehouse:
        warehouse.execute(f"create table people ({' numeric,'.join(header)})")
        warehouse.executemany("insert into people values (?, ?, ?, ?)", rows)
    source = {"url": "sqlite:///people.db", "sql": "select * from people"}
    world = make_world(proxies=[{"model": "screening", "protected": ["disability"], **source}])
    world.sweep(Hiring().catalog())
    assert world.measure_proxies() == []
    world.sweep(Hiring(has_flag=True, versions=2).catalog())
    [card] = world.measure_proxies()
    assert world.measure_proxies() == []
    halves = [field["text"] for field in card["blocks"][1]["fields"]]
    assert halves[0] == "Accuracy\n0.696 → 0.731 (+0.035)" and "disability (yes against no)" in halves[1]
    told = briefing.evidence(case_of(world, card).finding)
    assert "A group of disability: The AUC rose" in told and "yes" not in told
    for said in (
        "Evidence: Measured",
        "Without public_coverage_flag",
        "Enters as raw_person.pubcov",
        "screening_2 is not serving",
    ):
        assert said in words(card)
    assert ".public_coverage_flag reaches" in world.ask_in(card, "what would this column reach?")
    assert "screening_2 has a proxy: disability" in words(world.command("restricted"))
    assert "screening_2 cannot be trusted" in words(world.command("status screening_2"))
    world.click(APPROVER, card, "Details")
    assert "12,000 rows" in words(world.slack.modal(APPROVER))
    world.click(APPROVER, card, "Approve")
    assert [(i["entities"], i["priority"]) for i in world.incidents] == [
        ([table("workforce_features", "dbt")], 1)
    ]
    for answer in (
        words(world.command("why screening_2")),
        headwater("why", "screening_2", cwd=tmp_path).stdout,
    ):
        assert "The AUC rose by" in answer and "Suspect 1: screening_2: now reads" in answer

    for catalog, said in ((Hiring(True, 2, serving=2), "is serving"), (Hiring(True, 2), "is not serving")):
        world.sweep(catalog.catalog())
        assert f"screening_2 {said}." in words(world.current(card))


def test_data_that_cannot_be_read_is_told_once_without_its_rows(make_world, tmp_path):
    (tmp_path / "people.csv").write_text("schooling,disability\n1,no\n2,no,Made-up Person")
    world = make_world(proxies=[{"model": "screening", "protected": ["disability"], "file": "people.csv"}])
    world.sweep(Hiring().catalog())
    [notice] = world.measure_proxies()
    assert "cannot be measured" in words(notice) and "Made-up" not in words(notice)
    assert "line 3: cell 3" in words(notice)
    write_people(tmp_path / "people.csv")
    assert ["measured for proxies again" in words(message) for message in world.measure_proxies()] == [True]


def test_work_apart_ends_at_its_limit_or_when_the_bot_stops():
    stopping, endless = threading.Event(), partial(time.sleep, 600)
    with pytest.raises(HeadwaterError, match="did not finish"):
        run_in_subprocess(endless, 0.001, stopping)
    stopping.set()
    assert run_in_subprocess(endless, 10, stopping) is None


def test_a_version_that_serves_after_a_newer_one_was_measured_is_measured_too(tmp_path):
    catalog = Catalog(
        to_assets(load_entities([save(Hiring(True, 2, 1).catalog(), tmp_path / "catalog.json")]))
    )
    assert unmeasured(Names(Graph(catalog)), "screening", {model("screening_2")}) == {
        model("screening_1"): [model("screening_2")]
    }
