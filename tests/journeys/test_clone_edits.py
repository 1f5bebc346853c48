"""Edits that only git shows: to a Python model, a seed, or a macro of a model that is not compiled."""

import json
from datetime import timedelta

import pytest

from headwater.doctor.sources import examine
from sandbox.slack import APPROVER
from sandbox.story.records import dbt_model, mlflow_model, save
from tests.commands import headwater
from tests.journeys.world import words
from tests.repositories import BEN, Repo

SCORED = 'def model(dbt, session):\n    return dbt.ref("rates").project("id, rate * 2 as score")\n'
RATES = "id,rate,note\n1,0.5,zanzibar\n2,0.7,quokka\n"
CENTS = "{% macro cents(column) %}{{ column }} / 100{% endmacro %}"
FEES = "select id, {{ cents('rate') }} as fee from {{ ref('rates') }}"
FILES = {
    "dbt_project.yml": "name: shop",
    "models/scored.py": SCORED,
    "seeds/rates.csv": RATES,
    "macros/cents.sql": CENTS,
    "models/fees.sql": FEES,
    "models/taxes.sql": FEES,
}


def node(file, columns, sql=""):
    """As DataHub's dbt connector records it from a manifest that was not compiled."""
    records = dbt_model(file.partition("/")[2].partition(".")[0], columns, sql)
    node_type = "seed" if file.endswith(".csv") else "model"
    properties = {"dbt_file_path": file, "dbt_package_name": "shop", "node_type": node_type}
    records[0]["aspect"]["json"]["customProperties"] = properties
    return records


def catalog(rates=("id", "rate", "note"), scored=("id", "score")):
    fees = {"id": "rates.id", "fee": "rates.rate"}
    return [
        *node("seeds/rates.csv", dict.fromkeys(rates, "")),
        *node("models/scored.py", dict.fromkeys(scored, "rates.rate")),
        *node("models/fees.sql", fees, FEES),
        *node("models/taxes.sql", fees, FEES),
        *node("models/notes.sql", {"note": "rates.note"}, "select note from rates"),
        *mlflow_model("fraud_1", "production", "scored", ["score"], 1000, 0.7),
        *mlflow_model("churn_1", "production", "fees", ["fee"], 1000, 0.7),
        *mlflow_model("spam_1", "production", "notes", ["note"], 1000, 0.7),
        *mlflow_model("audit_1", "production", "taxes", ["fee"], 1000, 0.7),
    ]


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "dbt")
    repo.commit({name: text.replace("* 2", "* 1") for name, text in FILES.items()}, "Start")
    repo.commit(FILES, "Before the first look")
    return repo


@pytest.fixture
def world(make_world, repo):
    world = make_world(dbt={"repository": "dbt"})
    [baseline] = world.sweep(catalog())
    assert "does not show edits" not in words(baseline)
    return world


def details(world, card):
    world.click(APPROVER, card, "Details")
    return words(world.slack.modal(APPROVER))


def test_a_python_edit_gets_one_card_that_follows_its_net_state(world, repo):
    sha = repo.commit({"models/scored.py": SCORED.replace("* 2", "* 3")}, "Triple it", BEN)
    repo.commit({"models/scored.py": "# A comment.\n" + SCORED.replace("* 2", "* 3")}, "Comment")
    [first] = world.sweep()
    assert "scored: its Python code changed (merged; may not have run yet)" in words(first)
    assert f"{sha[:7]} “Triple it” by Ben Sample" in words(first) and "fraud_1" in words(first)
    assert "Suspect 1: scored: its Python code changed" in words(world.command("why fraud_1"))
    world.restart()
    assert world.sweep() == []
    assert world.sweep(catalog(scored=("id", "score", "rank"))) == []

    repo.commit({"models/scored.py": None, "models/ml/scored.py": SCORED.replace("* 2", "* 4")})
    [second] = world.sweep()
    assert "a later change has replaced it" in words(world.current(first)) and "and then" not in words(second)
    shown = details(world, second)
    assert "rate * 2" in shown and "rate * 4" in shown and "rate * 3" not in shown

    repo.git("reset", "--hard", f"{sha}~")
    assert world.sweep() == []
    assert "the change was undone" in words(world.current(second))


def test_a_seed_is_told_in_counts_and_its_dropped_column_once(world, repo, caplog):
    repo.commit({"seeds/rates.csv": RATES.replace("0.7", "0.9") + "3,0.1,wombat\n"})
    [rows] = world.sweep()
    assert "1 row added and 1 row changed in rate" in words(rows)
    assert not any(cell in details(world, rows) + caplog.text for cell in ("wombat", "quokka"))
    world.click(APPROVER, rows, "Approve")
    assert len(world.incidents) == 1

    repo.commit({"seeds/rates.csv": "id,rate\n1,0.5\n2,0.9\n3,0.1\n"})
    [column] = world.sweep()
    assert "column note was removed (merged" in words(column) and "will fail" not in words(column)
    assert world.sweep(catalog(rates=("id", "rate"))) == []
    assert "Proven" in words(world.current(column))


def test_a_macro_of_uncompiled_models_is_one_card_and_a_failed_fetch_one_notice(make_world, repo, tmp_path):
    repo.clone(tmp_path / "clone", "--depth=1")
    world = make_world(dbt={"repository": "clone", "fetch": True}, quiet={"digest_from": "never"})
    world.sweep(catalog())
    world.wait(hours=1)
    sha = repo.commit({"macros/cents.sql": CENTS.replace("100", "10")}, "Use dimes")
    repo.path.rename(tmp_path / "away")
    [notice] = world.sweep()
    assert "The dbt clone cannot be followed" in words(notice) and world.sweep() == []
    assert "No dbt project is being read" in words(world.command("why churn_1"))

    (tmp_path / "away").rename(repo.path)
    over, card = map(words, world.sweep())
    assert "is being followed again" in over
    assert "2 assets changed together" in card and "the macro cents, which it uses, changed" in card
    assert sha[:7] in card


def test_with_no_clone_the_blind_spot_is_named(make_world, tmp_path):
    world = make_world()
    world.load(catalog())
    unseen = "edits to 1 Python model and 1 seed, or to the macros and vars of 2 uncompiled models"
    doctor = {check.name: check for check in examine(world.configuration)}
    assert unseen in doctor["Coverage"].detail
    [baseline] = world.sweep()
    assert unseen in words(baseline) and "dbt.repository" in words(baseline)
    answer = words(world.command("why fraud_1"))
    assert "no suspect upstream that can be seen" in answer and "1 seed. That is scored and rates" in answer
    file = str(save(catalog(), tmp_path / "all.json"))
    found = json.loads(headwater("changes", "--before", file, "--after", file, "--json", cwd=tmp_path).stdout)
    assert found["changes"] == [] and unseen in found["blind_spots"][0]


def compiled(divisor):
    records = node("models/fees.sql", {"id": "rates.id", "fee": "rates.rate"}, FEES)
    view = next(record for record in records if record["aspectName"] == "viewProperties")
    view["aspect"]["json"]["formattedViewLogic"] = f"SELECT id, rate / {divisor} AS fee FROM rates"
    return records


def test_a_compiled_model_shows_a_macro_itself_unless_it_is_next_ingested_uncompiled(make_world, repo):
    world = make_world(dbt={"repository": "dbt"})
    repo.now = world.now - timedelta(hours=1, minutes=-15)
    uncompiled = [record for record in catalog() if "taxes" not in str(record)]
    world.sweep([*uncompiled, *compiled(100)])
    sha = repo.commit({"macros/cents.sql": CENTS.replace("100", "10")})
    assert world.sweep() == []
    [card] = world.sweep(compiled(10))
    assert f"Commit: {sha[:7]}" in words(card) and "macros/cents.sql" in details(world, card)

    world.wait(hours=1)
    sha = repo.commit({"macros/cents.sql": CENTS.replace("100", "7")})
    assert world.sweep() == []
    [card] = world.sweep(uncompiled)
    assert "the macro cents" in words(card) and sha[:7] in words(card)
    assert world.sweep(compiled(7)) == []
    repo.commit({"macros/cents.sql": CENTS.replace("100", "10")})
    assert world.sweep() == [] and "the change was undone" in words(world.current(card))


def test_a_clone_that_is_configured_anew_or_on_another_branch_starts_from_where_it_is(world, repo):
    world.restart(dbt={})
    world.sweep()
    repo.commit({"models/scored.py": SCORED.replace("* 2", "* 3")})
    world.restart(dbt={"repository": "dbt"})
    assert world.sweep() == []
    repo.switch("draft", new=True)
    repo.commit({"models/scored.py": SCORED.replace("* 2", "* 4")})
    assert world.sweep() == []
    repo.switch("main")
    sha = repo.commit({"models/scored.py": SCORED.replace("* 2", "* 5")})
    [card] = world.sweep()
    assert sha[:7] in words(card)
