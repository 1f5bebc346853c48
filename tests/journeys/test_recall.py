"""A recall in Slack: its dates, its approvers, its writes, the interlock and the release."""

import csv
import io
import json
from datetime import timedelta

import pytest
import requests

from analysis.recall import RECALLED_TAG
from headwater.routes import build_routes
from sandbox.serving import serve
from sandbox.slack import APPROVER, MEMBER, SECOND_APPROVER
from sandbox.story.fleet import CAMERA, Fleet, robot
from sandbox.story.records import entity, lineage, mlflow_model, model, table
from tests.commands import headwater
from tests.journeys.world import buttons, words

LENIENT = {"max_site_share": 1}
BAD = model("picker_2")


@pytest.fixture
def make_fleet(make_world):
    def made(**settings):
        world = make_world(**settings)
        world.fleet = Fleet(world.now.date())
        world.sweep(world.fleet.catalog())
        return world

    return made


def propose(world, dates="from 2026-02-09 to 2026-02-22"):
    world.wait(seconds=1)
    assert "posted it" in words(world.command(f"recall dock_camera {dates}", MEMBER))
    return world.slack.messages()[-1]


def approve(world, card, user=APPROVER, label="Approve"):
    world.click(user, world.current(card), label)
    return words(world.current(card))


def take_back(world, recall):
    world.wait(seconds=1)
    world.click(MEMBER, world.current(recall), "Propose a release")
    assert "takes the recall back as a mistake" in approve(world, world.slack.messages()[-1])


def down(world):
    statuses = (world.hub.aspect(robot(n), "mlModelDeploymentProperties").get("status") for n in range(12))
    return [n for n, status in enumerate(statuses) if status == "OUT_OF_SERVICE"]


def releases(cards):
    return [card for card in cards if "Release" in card["text"]]


def marks(world):
    tags = (world.hub.aspect(BAD, "globalTags") or {}).get("tags", [])
    return [own["tag"] for own in tags], (world.hub.aspect(BAD, "editableMlModelProperties") or {}).get(
        "description"
    )


def test_a_large_recall_needs_two_different_approvers(make_fleet):
    world = make_fleet()
    card = propose(world)
    for said in ("5 affected, 7 spared, 0 unknown, of 12 downstream", "Leeds: 4 affected", "4 of 4 at Leeds"):
        assert said in words(card)
    assert "First approval" in approve(world, card)
    approve(world, card)
    assert "someone else’s" in world.whispered(APPROVER)
    assert world.our_writes == [] and world.bot.interlock.ask("robot-00").allowed
    assert "read back: OUT_OF_SERVICE on 5 deployments" in approve(world, card, SECOND_APPROVER)
    assert (
        down(world) == [0, 1, 3, 6, 9] and marks(world)[0] == [RECALLED_TAG] and "Recalled" in marks(world)[1]
    )
    [document] = [
        world.hub.aspect(urn, "documentInfo")["contents"]["text"] for urn in world.hub.urns("document")
    ]
    assert APPROVER in document and SECOND_APPROVER in document
    assert [entry["outcome"] for entry in world.entries("decision")] == ["endorsed", "approved"]
    assert world.sweep() == []

    world.click(MEMBER, world.current(card), "Download")
    rows = list(csv.DictReader(io.StringIO(world.slack.files[-1].content.decode("utf-8-sig"))))
    assert len(rows) == 12 and sum(row["fate"] == "affected" for row in rows) == 5


def test_a_first_approval_lapses_when_the_recall_changes(make_fleet):
    world = make_fleet()
    card = propose(world)
    approve(world, card)
    world.sweep(world.fleet.version(2, [0, 1, 2, 3, 6, 9]))
    assert "6 affected" in approve(world, card, SECOND_APPROVER) and down(world) == []
    approve(world, card)
    assert len(down(world)) == 6


def test_units_that_are_down_already_count_towards_the_limit(make_fleet):
    world = make_fleet(recall={**LENIENT, "max_deployments": 5})
    card = propose(world)
    assert "second" not in words(card)
    world.sweep(entity(robot(2), mlModelDeploymentProperties={"status": "OUT_OF_SERVICE"}))
    assert "6 deployments would be down (1 already)" in words(world.current(card))


@pytest.mark.parametrize(
    ("label", "stopped"), [("Stop 6, with the unknown", 6), ("Stop only the 5 affected", 5)]
)
def test_unknowns_are_put_to_the_approver(make_fleet, label, stopped):
    world = make_fleet()
    undated = entity(
        model("undated_1"),
        mlModelProperties={"deployments": [robot(2)]},
        mlModelTrainingData={"trainingData": [{"dataset": CAMERA}]},
    )
    world.sweep(undated)
    card = propose(world)
    assert "1 unknown" in words(card) and "Approve" not in buttons(card)
    approve(world, card, label=label)
    approve(world, card, SECOND_APPROVER)
    assert len(down(world)) == stopped and world.bot.interlock.ask("robot-02").allowed == (stopped == 5)


def failing_runs(world, *results):
    """One result a day, up to yesterday."""
    urn = "urn:li:assertion:focus"
    info = {
        "type": "DATASET",
        "datasetAssertion": {"dataset": CAMERA, "scope": "DATASET_ROWS", "operator": "_NATIVE_"},
    }
    records = entity(urn, assertionInfo=info)
    for ago, result in enumerate(reversed(results), 1):
        at = int((world.now - timedelta(days=ago)).timestamp() * 1000)
        event = {"timestampMillis": at, "runId": str(at), "asserteeUrn": CAMERA, "assertionUrn": urn}
        records += entity(urn, assertionRunEvent={**event, "status": "COMPLETE", "result": {"type": result}})
    return records


def test_failing_assertions_propose_the_dates_and_a_person_corrects_them(make_fleet):
    world = make_fleet()
    world.sweep(failing_runs(world, "SUCCESS", *["FAILURE"] * 14, "SUCCESS"))
    assert world.slack.command(MEMBER, "recall dock_camera").ok
    world.deliver()
    form = world.slack.modal(MEMBER)
    assert [block["element"].get("initial_date") for block in form["blocks"] if block["type"] == "input"] == [
        None,
        "2026-02-15",
        "2026-02-28",
    ]
    assert "1 assertion failed at 2026-02-15" in words(form) and "passed at 2026-03-01" in words(form)
    assert "before the first" in world.submit(MEMBER, {"last": "2026-02-01"})["errors"]["last"]
    for values, said in (
        ({"source": "dock_camara"}, "Did you mean dock_camera"),
        ({"source": "dock_camera", "first": "2026-02-09"}, "posted it"),
    ):
        world.submit(MEMBER, values)
        world.wait(seconds=2)
        world.deliver()
        assert said in words(world.slack.modal(MEMBER))
    card = words(world.slack.messages()[-1])
    assert "First: set by the person" in card and "Last: assertions last failed" in card
    assert "has a card already" in words(world.command("recall dock_camera from 2026-02-09 to 2026-02-28"))


def test_the_writes_resume_after_a_failure_show_their_progress_and_pass_over_a_scrapped_unit(make_fleet):
    world = make_fleet(recall=LENIENT)
    card = propose(world)
    world.load(entity(robot(9), status={"removed": True}))
    world.hub.fail("mlModelDeployment/batchGet", 503, skip=6, times=3)
    shown = approve(world, card)
    assert "read back: OUT_OF_SERVICE on 2 deployments" in shown and "pending: OUT_OF_SERVICE on 3" in shown
    assert not world.bot.interlock.ask("robot-06").allowed
    world.restart()
    world.wait(minutes=1)
    world.deliver()
    assert down(world) == [0, 1, 3, 6] and "robot-09 has been deleted" in words(world.current(card))
    assert [write.aspect for write in world.our_writes].count("mlModelDeploymentProperties") == 4


def test_what_an_ingestion_erases_is_written_again_only_after_asking(make_fleet):
    world = make_fleet(recall=LENIENT)
    card = propose(world)
    approve(world, card)
    world.sweep([*world.fleet.robots(), *entity(BAD, globalTags={"tags": []})])
    world.sweep()
    [question] = world.slack.messages(thread_ts=card["ts"])
    assert "no longer shows 6 writes" in words(question)
    assert down(world) == [] and world.bot.interlock.ask("robot-00").rule == "recalled"
    world.click(APPROVER, question, "Approve")
    assert len(down(world)) == 5 and marks(world)[0] == [RECALLED_TAG]


def test_a_release_waits_for_a_healthy_source_and_restores_just_what_was_changed(make_fleet):
    world = make_fleet(recall=LENIENT)
    theirs = entity(
        BAD,
        globalTags={"tags": [{"tag": "urn:li:tag:vision"}]},
        editableMlModelProperties={"description": "Picks boxes."},
    )
    odd = [
        *entity(robot(0), mlModelDeploymentProperties={"status": "OUT_OF_SERVICE"}),
        *entity(robot(1), mlModelDeploymentProperties={"status": "UPDATING"}),
    ]
    world.sweep([*theirs, *odd, *failing_runs(world, *["FAILURE"] * 21)])
    approve(world, card := propose(world, "from 2026-02-09"))
    assert releases(world.sweep(world.fleet.retrained([0, 1]))) == []
    world.wait(days=2)
    [release] = releases(world.sweep(failing_runs(world, "SUCCESS")))
    assert (
        "Release 2 units" in words(release) and "3 more stay held" in words(release) and len(down(world)) == 5
    )
    approve(world, release)
    assert down(world) == [0, 3, 6, 9] and RECALLED_TAG in marks(world)[0]
    assert world.hub.aspect(robot(1), "mlModelDeploymentProperties")["status"] == "UPDATING"
    assert [world.bot.interlock.ask(robot(n)).rule for n in (0, 1, 3)] == [
        "out_of_service",
        "clear",
        "recalled",
    ]
    [rest] = releases(world.sweep(world.fleet.retrained([0, 1, 3, 6, 9])))
    approve(world, rest)
    assert down(world) == [0] and "Still recalled: picker_2" in words(rest)
    assert RECALLED_TAG in marks(world)[0] and "Recalled" in marks(world)[1]
    take_back(world, card)
    assert marks(world) == (["urn:li:tag:vision"], "Picks boxes.")


def test_a_unit_that_two_recalls_hold_comes_back_with_the_second_release(make_fleet):
    world = make_fleet(recall=LENIENT)
    recalls = []
    for dates in ("from 2026-02-09 to 2026-02-15", "from 2026-02-12 to 2026-02-22"):
        recalls.append(propose(world, dates))
        approve(world, recalls[-1])
    first, second = releases(world.sweep(world.fleet.retrained(world.fleet.on_bad_model())))
    assert "another recall holds them" in approve(world, first)
    assert len(down(world)) == 5
    world.click(APPROVER, second, "Approve")
    assert "has changed" in world.whispered(APPROVER) and len(down(world)) == 5
    approve(world, second)
    take_back(world, recalls[0])
    assert down(world) == [] and marks(world)[0] == [RECALLED_TAG] and marks(world)[1].count("Recalled") == 1
    take_back(world, recalls[1])
    assert marks(world) == ([], None)


def test_a_mistaken_recall_is_released_by_as_many_approvers_as_it_needed(make_fleet):
    world = make_fleet()
    card = propose(world)
    for user in (APPROVER, SECOND_APPROVER):
        approve(world, card, user)
    world.click(MEMBER, world.current(card), "Propose a release")
    release = world.slack.messages()[-1]
    approve(world, release)
    assert world.sweep() == [] and len(down(world)) == 5
    approve(world, release, SECOND_APPROVER)
    assert down(world) == [] and world.sweep() == []
    released = world.current(card)
    assert "Released" in words(released) and "Critical" not in words(released)
    assert buttons(released) == ["Details", "Download"]


def test_a_serving_model_stands_in_where_there_are_no_deployments(make_world):
    world = make_world()
    dated = {"customProperties": {"data_start": "2026-02-10", "data_end": "2026-02-11"}}
    batch = entity(table("batch"), datasetProperties=dated, upstreamLineage=lineage("", [CAMERA], "COPY", {}))
    world.sweep(
        [
            *entity(CAMERA, datasetProperties={"name": "dock_camera"}),
            *batch,
            *mlflow_model("picker_2", "production", "batch", ["x"]),
        ]
    )
    approve(world, propose(world))
    assert world.bot.interlock.ask("picker_2").rule == "recalled" and RECALLED_TAG in marks(world)[0]


def test_the_interlock_refuses_when_it_is_held_or_cannot_tell(make_fleet, tmp_path_factory):
    world = make_fleet(recall=LENIENT)
    approve(world, propose(world))
    live = {"DATAHUB_GMS_URL": world.hub_url, "DATAHUB_GMS_TOKEN": world.hub.token}
    held = headwater("interlock", robot(0), "--json", cwd=world.folder, env=live)
    assert (held.returncode, json.loads(held.stdout)["rule"]) == (3, "recalled")
    assert headwater("interlock", "robot-02", cwd=world.folder, env=live).returncode == 0
    assert headwater("interlock", "robot-02", cwd=tmp_path_factory.mktemp("empty"), env=live).returncode == 3

    with (
        serve(build_routes(None, world.bot.interlock, "made-up-token")) as url,
        serve(build_routes(None, world.bot.interlock)) as unset,
    ):

        def ask(name, token="made-up-token", at=url):
            headers = {"Authorization": f"Bearer {token}"}
            return requests.get(
                f"{at}/interlock", {"deployment": name}, headers=headers, timeout=30
            ).status_code

        assert [ask(name) for name in ("robot-02", "robot-00", "nobody", robot(77), "")] == [
            200,
            423,
            503,
            503,
            503,
        ]
        assert ask("robot-02", "wrong") == ask("robot-02", "", unset) == 401
        world.hub.fail("/openapi", 503, times=10)
        assert ask("robot-02") == 503


def test_a_model_from_the_days_after_the_window_is_not_clean_if_the_source_was_still_bad(make_fleet):
    world = make_fleet(recall=LENIENT)
    approve(world, propose(world, "from 2026-02-09 to 2026-02-15"))
    late = {"trainingData": [{"dataset": CAMERA.replace("dock_camera", "captures_2026-02-16")}]}
    moved = entity(model("late_1"), mlModelProperties={"deployments": [robot(0)]}, mlModelTrainingData=late)
    bad_for_longer = failing_runs(world, *["FAILURE"] * 20, "SUCCESS")
    assert releases(world.sweep([*bad_for_longer, *world.fleet.version(2, [1, 3, 6, 9]), *moved])) == []


def test_a_fine_tune_of_a_recalled_model_that_lost_its_lineage_is_not_clean(make_fleet):
    world = make_fleet(recall=LENIENT)
    approve(world, propose(world))
    run = "urn:li:dataProcessInstance:tune"
    tuned = [
        *world.fleet.retrained([0]),
        *entity(BAD, mlModelTrainingData={"trainingData": []}),
        *entity(run, dataProcessInstanceInput={"inputs": [BAD]}),
        *entity(model("picker_3"), mlModelProperties={"deployments": [robot(0)], "trainingJobs": [run]}),
    ]
    assert releases(world.sweep(tuned)) == []
    assert world.bot.interlock.ask("picker_2").rule == "recalled"


def test_a_release_that_was_asked_for_during_the_writes_restores_all_of_them(make_fleet):
    world = make_fleet(recall=LENIENT)
    card = propose(world)
    world.hub.fail("mlModelDeployment/batchGet", 503, skip=6, times=3)
    approve(world, card)
    world.click(MEMBER, world.current(card), "Propose a release")
    release = world.slack.messages()[-1]
    approve(world, release)
    assert "still landing" in world.whispered(APPROVER)
    world.wait(minutes=1)
    world.deliver()
    approve(world, release)
    assert down(world) == [] and marks(world) == ([], None)


def test_a_unit_that_gets_the_model_later_can_be_recalled_with_the_same_dates(make_fleet):
    world = make_fleet(recall=LENIENT)
    approve(world, propose(world))
    assert "has a card already" in words(world.command("recall dock_camera from 2026-02-09 to 2026-02-22"))
    world.sweep(world.fleet.version(2, [0, 1, 2, 3, 6]))
    approve(world, propose(world))
    assert 2 in down(world)


def test_a_status_that_a_person_set_after_an_erasure_is_not_restored(make_fleet):
    world = make_fleet(recall=LENIENT)
    approve(world, propose(world))
    world.sweep(world.fleet.robots())
    world.sweep(entity(robot(0), mlModelDeploymentProperties={"status": "OUT_OF_SERVICE"}))
    [release] = releases(world.sweep(world.fleet.retrained(world.fleet.on_bad_model())))
    approve(world, release)
    assert down(world) == [0]


def test_a_recall_takes_days_in_words_and_a_reason(make_fleet):
    world = make_fleet()
    card = propose(world, "from Feb 9 to 22 February: lens was dirty")
    assert "2026-02-09 to 2026-02-22" in words(card) and "lens was dirty" in words(card)
    assert world.ask_in(card, "what would this column reach?").startswith("dock_camera reaches")
    assert "In doubt" in world.ask_in(card, "why?")


def test_why_history_and_risk_say_that_a_model_is_recalled_until_it_is_released(make_fleet):
    world = make_fleet(recall=LENIENT)
    card, name = propose(world), BAD.split(",")[1]
    assert "is not recalled yet, but a recall over" in words(world.command(f"is {name} recalled?"))
    approve(world, card)
    assert f"{name} is recalled" in words(world.command(f"is {name} recalled?"))
    for question in (f"why {name}", "risk"):
        assert "Recalled, over the data of dock_camera" in words(world.command(question)), question
    assert f"First: {name}." in world.command("risk")["text"]
    take_back(world, card)
    assert "Recalled" not in words(world.command(f"why {name}")) + words(world.command("risk"))
