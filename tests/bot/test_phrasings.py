"""The ways people ask, each read and resolved against a small catalog."""

from pathlib import Path

import pytest

from analysis.questions import Intent
from blocks.answers.help import EXAMPLES
from bot.request import look_up
from tests.bot.asking import DIRECTORY, NAMES, read

LINES = Path(__file__).with_name("phrasings.txt").read_text(encoding="utf-8").splitlines()[1:]


def resolved(spellings):
    if not spellings:
        return ""
    metric = next((name for name in spellings if name in DIRECTORY.metrics), None)
    return metric or ",".join(map(NAMES.spell, look_up(NAMES, spellings)[1].matches)) or spellings


@pytest.mark.parametrize("line", LINES)
def test_a_phrasing_gets_its_query_and_name(line):
    delivered, intent, name, more = [*(cell.strip() for cell in line.split("¦")), "", ""][:4]
    ask = read(delivered.replace("~", "\u00a0"))
    found = "=" + ",".join(ask.names) if name.startswith("=") else resolved(ask.names)
    found = found if name or ask.intent is not Intent.UNKNOWN else ""
    assert (ask.intent, found) == (intent, name)
    fields = {"day": "", "last_day": "", "pack": None, "note": ask.note if intent == "help" else ""}
    fields.update(field.split("=") for field in more.split("; ") if field)
    assert {field: getattr(ask, field) for field in fields} == fields


@pytest.mark.parametrize("example", [example for group in EXAMPLES.values() for example in group])
def test_both_forms_of_an_example_in_the_help_mean_the_same(example):
    assert read(example.command).intent is read(example.in_words).intent is not Intent.UNKNOWN


def test_a_misspelt_column_is_suggested_and_not_taken_for_its_table():
    _, found = look_up(NAMES, read("what breaks if I drop emial from customers?").names)
    assert not found.matches and NAMES.spell(found.suggestions[0]) == "customers.email"
