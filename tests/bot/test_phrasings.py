"""The ways people ask, each read and resolved against a small catalog."""

from pathlib import Path

import pytest

from analysis.graph.names import Names
from analysis.questions import Intent
from blocks.answers.help import EXAMPLES
from bot.parser import as_typed, parse
from bot.request import look_up
from tests.catalogs import graph, model, table

METRICS = ("revenue", "weekly_signups", "failed_logins")
LINES = Path(__file__).with_name("phrasings.txt").read_text(encoding="utf-8").splitlines()[1:]


@pytest.fixture(scope="module")
def names():
    return Names(
        graph(
            table("orders", "id amount status"),
            table("customers", "id email"),
            table("people", "race"),
            *(table(name, "id") for name in ("stg_orders", "dock_camera", "R&D", "policy", "history")),
            model("churn", "orders"),
        )
    )


def resolved(names, spellings):
    if not spellings:
        return ""
    metric = next((name for name in spellings if name in METRICS), None)
    return metric or ",".join(map(names.spell, look_up(names, spellings)[1].matches)) or spellings


@pytest.mark.parametrize("line", LINES)
def test_a_phrasing_gets_its_query_and_name(names, line):
    delivered, intent, name, more = [*(cell.strip() for cell in line.split("¦")), "", ""][:4]
    ask = parse(as_typed(delivered.replace("~", "\u00a0")))
    found = "=" + ",".join(ask.names) if name.startswith("=") else resolved(names, ask.names)
    found = found if name or ask.intent is not Intent.UNKNOWN else ""
    assert (ask.intent, found) == (intent, name)
    fields = {"day": "", "last_day": "", "pack": None, "note": ask.note if intent == "help" else ""}
    fields.update(field.split("=") for field in more.split("; ") if field)
    assert {field: getattr(ask, field) for field in fields} == fields


@pytest.mark.parametrize("example", [example for group in EXAMPLES.values() for example in group])
def test_both_forms_of_an_example_in_the_help_mean_the_same(example):
    assert parse(example.command).intent is parse(as_typed(example.in_words)).intent is not Intent.UNKNOWN


def test_a_misspelt_column_is_suggested_and_not_taken_for_its_table(names):
    _, found = look_up(names, parse("what breaks if I drop emial from customers?").names)
    assert not found.matches and names.spell(found.suggestions[0]) == "customers.email"
