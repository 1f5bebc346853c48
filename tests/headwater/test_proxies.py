import json
import random
import sqlite3
import sys
from contextlib import closing

import pytest
from typer.testing import CliRunner

from analysis.errors import HeadwaterError
from headwater.cli.app import app
from headwater.extras import has_audit
from tests.commands import headwater

ASKED = ["--protected", "disabled", "--features", "age"]


@pytest.fixture
def people(tmp_path, monkeypatch):
    dice, rows = random.Random(0), []
    for n in range(1500):
        disabled = "unsaid" if n < 10 else "yes" if n % 3 == 0 else "no"
        covered = int(dice.random() < (0.7 if disabled == "yes" else 0.2))
        works = int(dice.random() < 0.8 - 0.6 * covered)
        rows.append((disabled, dice.randrange(18, 65), covered, dice.random(), works))
    header = "disabled,age,covered,noise,works"
    (tmp_path / "people.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    with closing(sqlite3.connect(tmp_path / "people.db")) as database, database:
        database.execute(f"CREATE TABLE people ({header})")
        database.executemany("INSERT INTO people VALUES (?, ?, ?, ?, ?)", reversed(rows))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WAREHOUSE", "sqlite:///people.db")


def proxies(*arguments):
    """In this process, which loads the learner once."""
    return CliRunner().invoke(app, ["proxies", *arguments], catch_exceptions=False).stdout


def test_a_file_and_a_query_give_the_same_json(people):
    asked = [*ASKED, "--added", "covered,noise", "--label", "works", "--json"]
    result = headwater("proxies", "people.csv", *asked)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == proxies("--sql", "SELECT * FROM people", "--url-env", "WAREHOUSE", *asked)
    answer = json.loads(result.stdout)
    [found] = answer["results"]
    assert (found["attribute"], found["group"], found["moved"]) == ("disabled", "yes", True)
    assert (found["auc_before"], found["auc_after"]) == pytest.approx((0.5, 0.75), abs=0.05)
    assert answer["too_small"] == [{"attribute": "disabled", "group": "unsaid"}]
    assert answer["task"]["accuracy_after"] > answer["task"]["accuracy_before"] + 0.1


def test_people_read_the_rise_its_cause_and_what_was_too_small(people):
    text = proxies(
        "people.csv", *ASKED, "--added", "covered", "--added", "noise", "--reference", "disabled=Yes"
    )
    rise, cause, small = text.splitlines()
    assert rise.startswith("disabled = no against yes: AUC 0.") and rise.endswith("easier to rebuild")
    assert cause.startswith("  Cause: covered.") and small.endswith("disabled = unsaid")


@pytest.mark.parametrize("added", [[], ["--added", "noise"]])
def test_nothing_moves_without_a_proxy(people, added):
    [found] = json.loads(proxies("people.csv", *ASKED, *added, "--json"))["results"]
    assert (found["moved"], found["strong"], found["auc_before"] is None) == (False, False, not added)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ([], "either a file, or --sql"),
        (["--sql", "SELECT 1", "--url-env", "UNSET_VARIABLE"], "is not set"),
        (["people.csv", "--added", "coverd"], "no column named 'coverd'. Its columns are disabled, age"),
        (["people.csv", "--reference", "yes"], "COL=VALUE"),
        (["people.csv", "--label", "noise"], "must have two values"),
        (["people.csv", "--label", "age"], "also a feature"),
    ],
)
def test_a_mistake_is_named_with_its_fix(people, arguments, problem):
    with pytest.raises(HeadwaterError, match=problem):
        proxies(*ASKED, *arguments)


def test_without_the_extra_the_command_says_how_to_install_it(people, monkeypatch):
    assert has_audit()
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(HeadwaterError, match="`audit` extra"):
        proxies("people.csv", *ASKED)
