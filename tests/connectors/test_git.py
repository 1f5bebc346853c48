"""Finding the commit behind a change, in real repositories of made-up people."""

import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from analysis.errors import HeadwaterError
from analysis.evidence.origins import Commit, NoCommitReason, Origin, SqlChange
from connectors import git
from connectors.clone.models import ModelHistory
from connectors.git import GitOptions, Repository
from tests.repositories import ADA, BEN, CLEO, Repo

FILE = "models/stg_payments.sql"
OLD = "select\n  id,\n  order_id,\n  method,\n  amount\nfrom {{ ref('raw_payments') }}\nwhere amount >= 100\n"
NEW = OLD.replace("100", "500")
LATER = datetime(2025, 4, 1, tzinfo=UTC)


def widened(sql):
    return sql.replace("  id,", "  id,\n  paid_at,")


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "dbt")
    repo.commit({"dbt_project.yml": "name: shop", FILE: OLD}, "Start")
    return repo


def clue(before=OLD, after=NEW, gained=("500",), lost=("100",), file=FILE, seen_at=LATER):
    return SqlChange(file, before.strip(), after.strip(), gained, lost, seen_at)


def origin(path, *texts, project_dir="", **more):
    return ModelHistory(Repository(GitOptions(path, project_dir=project_dir))).origin(clue(*texts, **more))


def test_the_commit_is_neither_a_reformat_nor_another_edit_nor_one_not_deployed(repo):
    repo.commit({FILE: widened(OLD)})
    sha = repo.commit(
        {FILE: widened(NEW)}, "Raise the floor\n\nSmall payments are card checks, not sales.", BEN
    )
    at = repo.now
    deployed = widened(NEW).replace("where amount >= ", "WHERE\n  amount>=")
    repo.commit({FILE: deployed.replace("\n", "\r\n")}, by=CLEO)
    repo.commit({FILE: deployed.replace("500", "900")}, by=CLEO)

    body = "Small payments are card checks, not sales."
    commit = Commit(sha, "Ben Sample", "ben@example.com", at, "Raise the floor", body)
    assert origin(repo.path, OLD, deployed) == Origin(FILE, commit, True, "the commit message explains it")
    assert origin(repo.path, OLD, deployed, ("paid_at",), ()).commit.author == "Ada Example"


def test_each_turn_of_a_revert_has_its_own_commit(repo):
    first = repo.commit({FILE: NEW}, by=BEN)
    between = repo.now + timedelta(minutes=5)
    revert = repo.commit({FILE: OLD})
    again = repo.commit({FILE: NEW}, by=CLEO)
    assert origin(repo.path, seen_at=between).commit.sha == first
    assert origin(repo.path, NEW, OLD, ("100",), ("500",)).commit.sha == revert
    assert origin(repo.path).commit.sha == again


@pytest.mark.parametrize("order", ["before", "with", "after"])
def test_a_moved_file_is_followed(repo, order):
    moved = "models/staging/stg_payments.sql"
    if order == "before":
        repo.commit({FILE: None, moved: OLD})
        sha = repo.commit({moved: NEW}, by=BEN)
    elif order == "with":
        sha = repo.commit({FILE: None, moved: NEW}, by=BEN)
    else:
        sha = repo.commit({FILE: NEW}, by=BEN)
        repo.commit({FILE: None, moved: NEW})
        assert origin(repo.path, file=FILE).commit.sha == sha
    assert origin(repo.path, file=moved).commit.sha == sha


def test_a_file_moved_and_reformatted_past_recognition_is_followed_by_its_name(repo):
    sha = repo.commit({FILE: NEW}, by=BEN)
    moved, text = "models/staging/stg_payments.sql", " ".join(NEW.split())
    repo.commit({FILE: None, moved: text})
    assert origin(repo.path, OLD, text, file=moved).commit.sha == sha


def test_a_model_that_is_added_renamed_or_deleted_names_who_did_that(repo):
    added = repo.commit({"models/copy.sql": OLD}, by=BEN)
    repo.commit({"models/copy.sql": NEW})
    renamed = repo.commit({FILE: None, "models/payments.sql": OLD}, by=CLEO)
    assert origin(repo.path, "", NEW, (), (), "models/copy.sql").commit.sha == added
    assert origin(repo.path, "", OLD, (), (), "models/payments.sql").commit.sha == renamed
    assert origin(repo.path, OLD, "", (), ()).commit.sha == renamed
    assert origin(repo.path, NEW, "", (), (), "models/copy.sql").why == NoCommitReason.NOT_HELD


def branch_off(repo):
    repo.switch("floor", new=True)
    sha = repo.commit({FILE: NEW}, by=BEN)
    repo.switch("main")
    return sha


def test_a_merge_names_the_author_on_the_branch_and_counts_its_pull_request(repo):
    sha = branch_off(repo)
    repo.commit({FILE: widened(OLD)})
    repo.merge("floor", "Merge pull request #12 from shop/floor")
    found = origin(repo.path, widened(OLD), widened(NEW))
    assert (found.commit.sha, found.documented, found.why) == (sha, True, "the merge refers to #12")


def test_a_branch_that_knew_the_file_by_its_old_name_is_searched(repo):
    sha = branch_off(repo)
    repo.commit({FILE: None, "marts/stg_payments.sql": OLD})
    repo.merge("floor")
    assert origin(repo.path, file="marts/stg_payments.sql").commit.sha == sha


def test_what_was_deployed_is_found_behind_a_pull(repo):
    sha = branch_off(repo)
    repo.commit({FILE: widened(OLD)})
    repo.merge("floor")
    assert origin(repo.path).commit.sha == sha


def test_a_squash_is_the_commit(repo):
    branch_off(repo)
    sha = repo.merge("floor", "Floor\n\n* wip\n* fix", BEN, squash=True)
    found = origin(repo.path)
    assert (found.commit.sha, found.documented) == (sha, False)


def test_a_change_made_in_the_merge_itself_is_the_mergers(repo):
    branch_off(repo)
    sha = repo.merge("floor", files={FILE: widened(NEW)})
    assert origin(repo.path, OLD, widened(NEW), ("paid_at",), ()).commit.sha == sha


def test_the_boundary_of_a_shallow_clone_is_not_the_author(repo, tmp_path):
    sha = repo.commit({FILE: NEW}, by=BEN)
    repo.commit({"README.md": "Shop"}, by=CLEO)
    shallow = repo.clone(tmp_path / "shallow", "--depth=2")
    assert origin(shallow) == Origin(FILE, why=NoCommitReason.CUT_OFF)
    assert origin(shallow, "", NEW, (), ()) == Origin(FILE, why=NoCommitReason.CUT_OFF)
    assert origin(repo.clone(tmp_path / "deeper", "--depth=3")).commit.sha == sha


def test_the_mailmap_names_the_author_even_in_a_bare_clone(repo, tmp_path):
    repo.commit({FILE: NEW}, by="bs <laptop@example.com>")
    repo.commit({".mailmap": f"{BEN} <laptop@example.com>\n"})
    commit = origin(repo.clone(tmp_path / "bare", "--bare")).commit
    assert (commit.author, commit.email) == ("Ben Sample", "ben@example.com")


def test_docs_changed_in_the_commit_document_it(repo):
    schema = "models:\n  - name: stg_payments\n    description: Payments of five dollars or more\n"
    repo.commit({FILE: NEW, "models/schema.yml": schema})
    assert origin(repo.path).why == "schema.yml was updated with it"


def test_the_project_is_found_in_a_subfolder_and_twins_need_a_setting(tmp_path):
    repo, file = Repo(tmp_path), "models/[é] *.sql"
    for project in ("data/shop", "data/fork"):
        repo.commit({f"{project}/dbt_project.yml": project, f"{project}/{file}": OLD})
    sha = repo.commit({f"data/shop/{file}": NEW})
    found = origin(tmp_path, file=file.replace("/", "\\"))
    assert (found.file, found.commit.sha) == (f"data/shop/{file}", sha)

    repo.commit({f"data/fork/{file}": NEW})
    assert origin(tmp_path, file=file).why == "several dbt projects hold this change; set project_dir"
    assert origin(tmp_path, file=file, project_dir="data/shop/").commit.sha == sha
    assert origin(tmp_path / "data/shop", file=file).commit.sha == sha


def test_no_commit_is_named_for_a_path_that_is_no_file_of_the_project(repo):
    repo.commit({FILE: NEW})
    for file in ("", "../dbt/" + FILE, "/" + FILE, "a\0b"):
        assert origin(repo.path, file=file) == Origin(
            file, why="the catalog names no file inside the dbt project"
        )
    for file in ("models", "models/*.sql", ":(glob)**/*.sql", "--all"):
        assert origin(repo.path, file=file) == Origin(file, why=NoCommitReason.NO_FILE)


def test_no_commit_is_named_where_the_sql_shows_no_change(repo):
    assert origin(repo.path, OLD, OLD) == Origin(FILE, why=NoCommitReason.UNCHANGED)
    assert origin(repo.path, "", "") == Origin(FILE, why=NoCommitReason.NO_SQL)


def test_a_fetch_brings_the_change_without_touching_the_working_tree(repo, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    sha = repo.commit({FILE: NEW}, by=ADA)
    idle, fetching = Repository(GitOptions(clone)), Repository(GitOptions(clone, fetch=True))
    idle.refresh()
    assert ModelHistory(fetching).origin(clue()) == Origin(FILE, why=NoCommitReason.NOT_HELD)
    fetching.refresh()
    assert ModelHistory(fetching).origin(clue()).commit.sha == sha
    assert (clone / FILE).read_text() == OLD


def test_a_failed_fetch_does_not_repeat_the_remotes_address(repo, tmp_path):
    repo.git("remote", "add", "origin", str(tmp_path / "ada:made-up-token@gone"))
    with pytest.raises(HeadwaterError, match="the remote repository was not found") as raised:
        Repository(GitOptions(repo.path, fetch=True)).refresh()
    assert "made-up-token" not in str(raised.value)


def test_a_fetch_that_hangs_is_ended(repo, monkeypatch):
    repo.git("remote", "add", "origin", str(repo.path))
    repo.git("config", "remote.origin.uploadpack", "sleep 30; git-upload-pack")
    monkeypatch.setattr(git, "FETCH_SECONDS", 0.2)
    with pytest.raises(HeadwaterError, match=r"took over 0\.2 seconds"):
        Repository(GitOptions(repo.path, fetch=True)).refresh()


def test_check_names_what_is_wrong(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.setenv("GIT_DIR", str(repo.path / ".git"))
    Repository(GitOptions(repo.path, "main", "models")).check()
    for options, message in [
        (GitOptions(tmp_path), "is not a git repository"),
        (GitOptions(tmp_path / "absent"), "is not a git repository"),
        (GitOptions(repo.path, "trunk"), "has no commit 'trunk'"),
        (GitOptions(repo.path, "--all"), "has no commit '--all'"),
        (GitOptions(repo.path, project_dir="shop"), "has no folder 'shop'"),
    ]:
        with pytest.raises(HeadwaterError, match=message):
            Repository(options).check()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HeadwaterError, match="Install git"):
        Repository(GitOptions(repo.path)).check()
    assert origin(repo.path) == Origin(FILE, why="the clone could not be read")


def test_further_changes_to_a_file_cost_one_git_call_each(repo, monkeypatch):
    sha = repo.commit({FILE: widened(NEW), "models/schema.yml": "version: 2"})
    history, calls, popen = ModelHistory(Repository(GitOptions(repo.path))), [], subprocess.Popen
    history.origin(clue(OLD, widened(NEW)))
    monkeypatch.setattr(
        subprocess, "Popen", lambda command, **k: calls.append(command[3]) or popen(command, **k)
    )
    assert history.origin(clue(OLD, widened(NEW), ("paid_at",), ())).commit.sha == sha
    assert calls == ["rev-parse"]
