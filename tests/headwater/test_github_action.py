import os

import pytest

from connectors.github import PullRequestComments
from headwater.github_action import main
from tests.connectors.dbt.manifests import path
from tests.github import BOT, action, github, step_environment
from tests.warehouses import BuiltShop

MARKER = "<!-- headwater:check -->"


@pytest.fixture
def server():
    with github() as running:
        yield running


@pytest.fixture
def step(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(token="workflow", **given):
        given = {"before": path("prod_parsed"), "after": path("reworked_parsed")} | given
        given = {name.replace("_", "-"): value for name, value in given.items()}
        inputs = step_environment(action()["runs"]["steps"][-1], given, {"github.token": token})
        code = main({**os.environ, **server.job_environment(tmp_path, "abc"), **inputs})
        return code, (tmp_path / "output").read_text(), (tmp_path / "summary").read_text()

    return run


@pytest.mark.parametrize(("token", "login"), [("workflow", BOT), ("personal", "ann")])
def test_only_our_own_comment_is_rewritten_on_whichever_page_it_is(server, token, login):
    comments = PullRequestComments(server.url, "acme/shop", 7, token, BOT)
    server.add("other[bot]", f"{MARKER}\ncopied")
    server.add(login, f"> {MARKER}\n> quoted")
    for number in range(198):
        server.add("bo", str(number))
    others = [dict(comment) for comment in server.comments]
    comments.put(MARKER, "first")
    comments.put("<!-- headwater:marts -->", "another project")
    comments.put(MARKER, "second")
    assert server.comments[:200] == others
    assert [comment["body"] for comment in server.comments[200:]] == [
        f"{MARKER}\nsecond",
        "<!-- headwater:marts -->\nanother project",
    ]


@pytest.mark.parametrize(("is_strict", "expected"), [("true", 2), ("false", 0)])
def test_a_token_that_cannot_comment_does_not_hide_the_verdict(server, step, capsys, is_strict, expected):
    code, output, summary = step("fork", fail_on_could_not_tell=is_strict)
    assert (code, output, server.comments) == (expected, "verdict=could_not_tell\n", [])
    assert summary.startswith("## Headwater: could not tell")
    assert "::warning::The report is only in the job's summary" in capsys.readouterr().out


def test_an_error_replaces_the_last_verdict_and_fails(server, step, capsys):
    server.add(BOT, f"{MARKER}\n## Headwater: clear, no changes")
    code, output, _ = step(after="absent.json", fail_on_could_not_tell="false")
    assert (code, output) == (1, "verdict=error\n")
    [comment] = server.comments
    assert "the check did not run" in comment["body"] and "clear" not in comment["body"]
    assert "absent.json does not exist" in capsys.readouterr().out


def test_a_warehouse_adds_its_figures_to_the_comment(server, step, tmp_path):
    shop = BuiltShop(tmp_path)
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 3000")
    shop.ingest()
    code, _, _ = step(before=str(shop.files[0]), after=str(shop.files[1]), warehouse_url=shop.url)
    assert code == 0 and "`stg_payments`: Drops 36% of rows" in server.comments[0]["body"]
