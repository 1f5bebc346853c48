"""A metric is listed wherever something reaches it: in Slack, on cards and on the command line."""

import json

import pytest

from headwater.cli.app import main
from headwater.cli.commands.catalogs import CatalogSource
from headwater.configuration import load
from headwater.mcp.tools import Tools
from sandbox.slack import APPROVER, FINANCE_CHANNEL, MEMBER, LocalSlack
from sandbox.story.billing import Billing
from sandbox.story.records import entity, save, table
from tests.journeys.world import words

SQL = "select i.month, sum(d.due) from invoices i join tax_due d on d.month = i.month group by 1"
METRICS = [
    {"name": "Tax owed", "asset": "invoices", "sql": SQL, "url": "sqlite://"},
    {"name": "Filings", "asset": "tax_due", "file": "filings.csv"},
]
DIVIDED = {"materialized": True, "viewLanguage": "SQL"} | {
    "viewLogic": "select id, month, vat / 100 as tax from raw_invoices"
}


def tables(*args):
    return [record for record in Billing(*args).catalog() if record["entityType"] == "dataset"]


def test_slack_lists_a_columns_metrics_and_a_card_those_of_a_change(make_world):
    world = make_world(metrics=METRICS)
    world.sweep(tables())
    answer = words(world.command("reach tax_due.due"))
    assert "tax_due.due reaches 2 metrics." in answer and "Tax owed · reads tax_due · due\n" in answer
    assert "Filings · reads tax_due · possibly: nothing says which" in answer
    [card] = world.sweep(entity(table("stg_invoices", "dbt"), viewProperties=DIVIDED))
    assert "Can move 2 metrics: Tax owed and Filings (possibly)" in words(card)


def test_in_the_thread_of_a_dropped_column_its_metrics_are_still_listed(make_world):
    world = make_world(metrics=METRICS[:1])
    world.sweep(tables())
    view = DIVIDED | {"viewLogic": "select month from invoices group by month"}
    [card] = world.sweep(entity(table("tax_due", "dbt"), viewProperties=view))
    world.slack.say(APPROVER, "@Headwater what does this column reach?", card["channel"], card["ts"])
    world.deliver()
    answer = words(world.slack.messages(card["channel"], card["ts"])[-1])
    assert "tax_due.due reaches 1 metric." in answer and "1 metric: Tax owed" in answer


def test_a_private_metric_is_counted_and_not_named(make_world):
    world = make_world(metrics=METRICS[:1], routes=[{"channel": FINANCE_CHANNEL, "kinds": ["metric"]}])
    world.slack.make_private(FINANCE_CHANNEL, (APPROVER, LocalSlack.bot_user_id))
    world.sweep(tables())
    assert "Tax owed" in words(world.command("reach tax_due.due", APPROVER))
    answer = world.command("reach tax_due.due", MEMBER)
    assert "reaches 1 metric." in words(answer) and "1 whose alerts are private" in words(answer)
    view = DIVIDED | {"viewLogic": "select month, sum(tax) / 100 as due from invoices group by month"}
    [card] = world.sweep(entity(table("tax_due", "dbt"), viewProperties=view))
    assert "Can move 1 metric: 1 whose alerts are private" in words(card) and "nothing" not in words(card)
    world.click(MEMBER, answer, "Full list (CSV)")
    [file] = world.slack.files
    assert b"1 whose alerts are private" in file.content
    assert "Tax owed" not in json.dumps([answer, card, file.content.decode()])


@pytest.fixture
def ask(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sections = ("[[metrics]]\n" + "".join(f'{k} = "{v}"\n' for k, v in each.items()) for each in METRICS)
    (tmp_path / "headwater.toml").write_text("".join(sections))
    save(tables(), tmp_path / "before.json")
    save([*tables(), *entity(table("stg_invoices", "dbt"), viewProperties=DIVIDED)], tmp_path / "after.json")

    def run(command):
        monkeypatch.setattr("sys.argv", ["headwater", *command.split()])
        with pytest.raises(SystemExit):
            main()
        return capsys.readouterr().out

    return run


def test_an_agent_is_told_the_metrics_that_the_command_lists(ask, tmp_path):
    told = (
        Tools(CatalogSource(load(None), [tmp_path / "before.json"])).reach("tax_due.due").structured_content
    )
    assert (
        told["metrics"] == json.loads(ask("reach tax_due.due --catalog before.json --json"))["metrics"] != []
    )


def test_the_commands_list_metrics_from_files(ask):
    owed, filings = json.loads(ask("reach raw_invoices.vat --catalog before.json --json"))["metrics"]
    assert [owed[key] for key in ("name", "table_name", "columns", "certain")] == [
        "Tax owed",
        "tax_due",
        ["due"],
        True,
    ]
    assert (filings["name"], filings["certain"]) == ("Filings", False)
    assert "reaches:\n\n2 metrics\n  Tax owed (reads tax_due, 1 hop): due" in ask(
        "reach tax_due.due --catalog before.json"
    )
    for command in ("changes --before before.json --after after.json", "check before.json after.json"):
        [change] = json.loads(ask(f"{command} --json"))["changes"]
        assert (change["metrics"], change["possible_metrics"]) == (["Tax owed", "Filings"], ["Filings"])
        assert "Tax owed and Filings (possibly)" in ask(command).replace("`", "")
