"""From a change or a symptom back to a commit, and the files behind a long answer."""

import csv
import io
import json

from sandbox.slack import APPROVER, MEMBER
from sandbox.story.records import dbt_model, entity, mlflow_model, save
from sandbox.story.shop import Shop
from tests.commands import headwater
from tests.journeys.test_metric_episode import REVENUE, drop, trading
from tests.journeys.world import words
from tests.repositories import ADA, BEN, Repo


def test_a_card_names_the_commit_that_made_the_change_and_not_a_later_one(make_world, tmp_path):
    repository = Repo(tmp_path / "dbt")
    world = make_world(dbt={"repository": "dbt"}, authors={"ben@example.com": [MEMBER]})
    person = {"active": True, "displayName": "Made-up Ben", "email": "ben@example.com"}
    repository.commit(world.shop.files(), "Start", ADA)
    world.sweep([*world.shop.catalog(), *entity("urn:li:corpuser:ben", corpUserInfo=person)])
    world.shop.smallest_payment = 50
    sha = repository.commit(world.shop.files(), "Ignore <!channel> small payments", BEN)
    repository.commit(
        {"models/stg_payments.sql": world.shop.stg_payments.replace("50", "70")}, "Not deployed", ADA
    )

    [card] = world.sweep(world.shop.catalog())
    assert (
        f"Commit: {sha[:7]} “Ignore <!channel> small payments” by {MEMBER} (matched by configured alias)"
        in words(card)
    )
    assert "undocumented" in words(card) and world.slack.pings == [MEMBER]
    world.click(APPROVER, card, "Details")
    assert "DataHub user: Made-up Ben, matched by e-mail" in words(world.slack.modal(APPROVER))


def test_why_a_metric_moved_is_answered_in_slack_and_on_the_command_line(make_world):
    world = trading(make_world)
    assert "has had no episode" in words(world.command("why revenue"))
    card = drop(world)
    answer = words(world.command("why did Revenue drop?"))
    assert "Suspect 1: stg_payments: the filter" in answer and "None is proven" in answer
    assert "Enters as stg_payments.amount and arrives as orders.amount (1 hop)" in answer
    world.slack.say(MEMBER, "@Headwater why?", thread_ts=card["ts"])
    world.deliver()
    assert words(world.slack.messages(thread_ts=card["ts"])[-1]) == answer
    [suspect] = json.loads(headwater("why", REVENUE["name"], "--json", cwd=world.folder).stdout)["suspects"]
    assert (suspect["kind"], suspect["origin"]["file"]) == ("threshold_changed", "models/stg_payments.sql")


def test_why_a_model_moved_names_a_new_input_where_it_enters_and_a_changed_definition(tmp_path):
    shop, repository = Shop(tmp_path), Repo(tmp_path / "dbt")
    (tmp_path / "headwater.toml").write_text('[dbt]\nrepository = "dbt"')
    first, second = (
        "select order_id, customer_id from orders",
        "select order_id, amount as spend from orders",
    )
    repository.commit({**shop.files(), "models/wide.sql": "select order_id from orders"}, "Start", ADA)
    sha = repository.commit({"models/wide.sql": second}, "Add spend", BEN)
    old = [
        *dbt_model("narrow", {"order_id": "orders.order_id", "customer_id": "orders.customer_id"}, first),
        *dbt_model("wide", {"order_id": "orders.order_id", "spend": "orders.amount"}, second),
        *mlflow_model("fraud_1", "archived", "narrow", ["order_id"], 1000, 0.7),
    ]
    files = [save([*shop.catalog(), *old], tmp_path / "1.json")]
    shop.smallest_payment = 50
    new = mlflow_model("fraud_2", "production", "wide", ["order_id", "spend"], 2000, 0.9)
    files.append(save([*shop.catalog(), *new], tmp_path / "2.json"))

    result = headwater("why", "fraud", "--json", *(f"--catalog={file}" for file in files), cwd=tmp_path)
    why = json.loads(result.stdout)
    assert why["moved"] == [
        "From fraud_1 to fraud_2",
        "`accuracy` went from 0.7 to 0.9",
        "It now reads `spend`",
    ]
    new_input, definition = why["suspects"]
    assert (new_input["enters"], new_input["arrives"], new_input["hops"]) == (
        "raw_payments.amount",
        "wide.spend",
        3,
    )
    assert (new_input["origin"]["commit"]["sha"], new_input["origin"]["commit"]["author"]) == (
        sha,
        "Ben Sample",
    )
    assert definition["kind"] == "threshold_changed"


def test_the_full_list_comes_privately_as_csv_with_formulas_as_text(world):
    world.sweep([r for n in range(30) for r in mlflow_model(f"=cmd_{n}", "production", "orders", ["amount"])])
    answer = world.command("reach orders.amount", MEMBER)
    world.click(MEMBER, answer, "Full list (CSV)")
    rows = list(csv.DictReader(io.StringIO(world.slack.files[-1].content.decode("utf-8-sig"))))
    serving = [row["name"] for row in rows if row["what"] == "serving model"]
    assert len(serving) == 31 and "'=cmd_0" in serving
    assert world.slack.messages(world.slack.dm(MEMBER))[-1]["files"][0]["name"] == "reach-orders.amount.csv"


def test_the_picture_comes_in_the_thread_that_asked(world):
    asked = world.slack.say(MEMBER, "@Headwater what would raw_orders.items reach?")
    world.deliver()
    world.click(MEMBER, world.slack.messages(thread_ts=asked["ts"])[0], "Picture of the paths")
    assert world.slack.messages(thread_ts=asked["ts"])[1]["files"][0]["name"].endswith(".png")
    assert world.slack.files[-1].content.startswith(b"\x89PNG")
