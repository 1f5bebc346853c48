"""Where readings come from, and what happens when they are late, restated or missing."""

import json
import random
import sqlite3
from contextlib import closing
from datetime import timedelta

from sandbox.story.records import entity, table
from tests.commands import headwater
from tests.journeys.test_metric_episode import REVENUE, next_day, trading
from tests.journeys.world import buttons, words

CALM = [99, 101, 100, 100, 99, 101, 100] * 5


def watching(make_world, *metrics):
    world = make_world(metrics=[{"asset": "orders", **metric} for metric in metrics])
    world.sweep(world.shop.catalog())
    return world


def write(world, values, name="m.csv", step=timedelta(days=1)):
    """Readings from a fixed start; the clock moves to just after the last has closed."""
    start = world.start = getattr(world, "start", world.now.replace(hour=0, minute=0))
    rows = [
        f"{start + n * step:%Y-%m-%d %H:%M},{value}" for n, value in enumerate(values) if value is not None
    ]
    (world.folder / name).write_text("\n".join(["time,value", *rows]))
    world.now = start + (len(values) + 0.3) * step
    return world.read_metrics()


def test_bad_at_one_and_normal_at_two_edits_the_card_and_notes_it_in_the_thread(make_world):
    world, hour = watching(make_world, {"name": "Orders", "file": "m.csv"}), timedelta(hours=1)
    assert write(world, CALM * 3, step=hour) == []
    [card] = write(world, [*CALM * 3, 0], step=hour)
    assert write(world, [*CALM * 3, 0, 100], step=hour) == []
    assert "Recovered" in words(world.current(card))
    assert len(world.slack.messages(thread_ts=card["ts"])) == 1


def test_a_reading_restated_to_normal_withdraws_its_card(make_world):
    world = watching(make_world, {"name": "Orders", "file": "m.csv"})
    [card] = write(world, [*CALM, 40])
    assert write(world, [*CALM, 100]) == []
    assert "Withdrawn: after a restatement" in words(world.current(card))
    assert buttons(world.current(card)) == ["Details"]


def test_a_reading_restated_to_another_bad_value_is_the_same_card(make_world):
    world = watching(make_world, {"name": "Orders", "file": "m.csv"})
    [card] = write(world, [*CALM, 100, 40])
    assert write(world, [*CALM, 100, 55]) == write(world, [*CALM, 30, 55]) == []
    assert "Orders fell to 30" in words(world.current(card))


def test_a_reading_that_turns_bad_or_arrives_late_still_alerts(make_world):
    world = watching(make_world, {"name": "Orders", "file": "m.csv"})
    assert write(world, [*CALM, None, 100]) == []
    [card] = write(world, [*CALM, 100, 0, 0, 0])
    assert "Orders fell to 0" in words(card)


def test_no_data_is_told_once_and_is_never_a_zero(make_world):
    world = watching(make_world, {"name": "Orders", "file": "m.csv"})
    write(world, CALM)
    [notice] = write(world, [*CALM, None, None])
    assert "Orders has no data for its latest period" in words(notice)
    assert write(world, [*CALM, None, None, None]) == []
    [back] = write(world, [*CALM, None, None, None, 100])
    assert "Orders has data again" in words(back)


def test_the_command_sees_missing_data_behind_a_row_dated_in_the_future(tmp_path):
    rows = [f"2020-01-{day:02},{value}" for day, value in enumerate(CALM[:28], 1)]
    (tmp_path / "m.csv").write_text("\n".join(["day,orders", *rows, "2099-01-01,100"]))
    (tmp_path / "headwater.toml").write_text('[[metrics]]\nname = "Orders"\nasset = "orders"\nfile = "m.csv"')
    [series] = json.loads(headwater("anomalies", "Orders", "--json", cwd=tmp_path).stdout)["series"]
    assert (series["state"], series["scored"]) == ("no_data", 28)


def test_a_failing_metric_is_told_once_and_stops_no_other(make_world):
    broken = {"name": "Broken", "url_env": "NOT_SET_ANYWHERE", "sql": "select 1"}
    world = watching(
        make_world, broken, {"name": "Late", "file": "late.csv"}, {"name": "Orders", "file": "m.csv"}
    )
    [notice] = write(world, CALM)
    assert "Broken cannot be read" in words(notice) and "late.csv" in words(notice)
    world.restart()
    [card] = write(world, [*CALM, 0])
    assert "Orders fell" in words(card)
    [back] = write(world, [*CALM, 100], "late.csv")
    assert words(back).strip() == "Late is being read again."


def test_one_query_gives_a_series_for_each_segment(make_world):
    sql = "select order_date, iif(customer_id % 2, 'odd', 'even') kind, sum(amount) from orders group by 1, 2"
    world = trading(make_world, sql=sql, segment_column="kind")
    world.shop.trade(world.now.date())
    with closing(sqlite3.connect(world.shop.warehouse)) as warehouse, warehouse:
        warehouse.execute(
            "update orders set amount = 1 where customer_id % 2 and order_date = ?", [str(world.now.date())]
        )
    world.wait(days=1)
    [card] = world.read_metrics()
    assert "Revenue (odd) fell" in words(card)


def test_datahubs_own_profiles_and_assertions_are_metrics(make_world):
    kinds = {
        "Rows": ("row_count", "orders"),
        "Nulls": ("null_rate", "orders.amount"),
        "Tests": ("failing_assertions", "orders"),
    }
    world = watching(
        make_world, *({"name": n, "datahub": kind, "asset": asset} for n, (kind, asset) in kinds.items())
    )
    tests = [f"urn:li:assertion:{number}" for number in range(3)]
    info = {"type": "CUSTOM", "customAssertion": {"type": "dbt", "entity": table("orders", "dbt")}}
    world.sweep([record for urn in tests for record in entity(urn, assertionInfo=info)])

    def nightly_run(rows, nulls, failures):
        at = int(world.now.timestamp() * 1000)
        profile = {
            "timestampMillis": at,
            "rowCount": rows,
            "fieldProfiles": [{"fieldPath": "AMOUNT", "nullCount": nulls}],
        }
        records = entity(table("orders"), datasetProfile=profile)
        for number, urn in enumerate(tests):
            result = {"type": "FAILURE" if number < failures else "SUCCESS"}
            event = {
                "runId": "r",
                "asserteeUrn": table("orders", "dbt"),
                "assertionUrn": urn,
                "status": "COMPLETE",
            }
            records += entity(
                urn, assertionRunEvent={**event, "timestampMillis": at + 999 * number, "result": result}
            )
        world.load(records)
        world.wait(days=1)

    for value in CALM:
        nightly_run(100 * value, value, 0)
    assert world.read_metrics() == []
    nightly_run(4000, 1000, 2)
    titles = [words(card).partition(", expected")[0] for card in world.read_metrics()]
    assert titles == [
        " High · Rows fell to 4,000 rows",
        " High · Nulls rose to 25%",
        " High · Tests rose to 2",
    ]


def test_the_job_alerts_where_the_command_does_however_the_readings_arrive(make_world):
    dice = random.Random(4)
    values = [
        round((1000 if n % 7 < 5 else 300) * dice.gauss(1, 0.02) * (0.5 if n in (40, 61, 62, 95) else 1))
        for n in range(110)
    ]
    world = watching(make_world, {"name": "Orders", "file": "m.csv"})
    given = 30
    while given < len(values):
        write(world, values[:given])
        given += dice.choice([1, 1, 2])
        world.restart()
    write(world, values)
    posted = [entry["finding"]["facts"]["episode"] for entry in world.entries("finding_created")[1:]]
    [series] = json.loads(headwater("anomalies", "m.csv", "--json", cwd=world.folder).stdout)["series"]
    assert [(e["alerted_at"][:10], e["z"]) for e in posted] == [
        (e["alerted_at"][:10], e["z"]) for e in series["episodes"]
    ]
    assert len(posted) == 3


def test_a_configured_metric_can_be_plotted_before_it_is_turned_on(make_world):
    world = trading(make_world)
    world.shop.smallest_payment = 50
    next_day(world)
    settings = "\n".join(f"{key} = {json.dumps(value)}" for key, value in REVENUE.items())
    (world.folder / "headwater.toml").write_text(f"[[metrics]]\n{settings}")
    result = headwater("anomalies", "revenue", "--plot", "out.png", cwd=world.folder)
    assert result.stdout.startswith("Revenue: 1 episode in 45 days"), result
    assert (world.folder / "out.png").read_bytes().startswith(b"\x89PNG")


def test_an_episode_that_is_over_when_its_readings_arrive_is_still_posted(make_world):
    world = watching(make_world, {"name": "Orders", "file": "m.csv"})
    write(world, CALM)
    [card] = write(world, [*CALM, 0, *CALM[1:6]])
    assert "Orders fell to 0" in words(card) and "Recovered" in words(card)


def test_segments_that_differ_only_in_case_are_kept_apart_and_only_their_total_is_at_risk(make_world):
    metric = {"name": "Sales", "asset": "orders", "file": "m.csv", "segment_column": "place", "unit": "$"}
    world = make_world(metrics=[metric], money={"monthly": {"orders": 3_000_000}})
    world.sweep(world.shop.catalog())
    days = [(world.now - timedelta(days=len(CALM) + 1 - n)).date() for n in range(len(CALM) + 1)]
    rows = [
        f"{day},{place},{value}"
        for place in ("US", "us")
        for day, value in zip(days, [*CALM, 5], strict=True)
    ]
    (world.folder / "m.csv").write_text("\n".join(["day,place,sales", *rows]))
    [card] = map(words, world.read_metrics())
    assert "US fell to $5" in card and "us fell to $5" in card
    assert "At risk: about $2,8" in card
