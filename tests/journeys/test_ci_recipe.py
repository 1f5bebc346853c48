"""The workflow in docs/check.md and the steps of action.yml, run as they stand, with real dbt."""

import os
import re
import shutil
import subprocess
import sysconfig
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Column
from analysis.catalog.catalog import Catalog, ServingRules
from analysis.graph import Graph
from headwater.configuration import load
from headwater.engines import open_database
from ledger import migrations, mirror
from tests.commands import BIN
from tests.github import BOT, ROOT, evaluated, github, run_action, run_step

DBT = ROOT / ".venv-dbt"
TABLES = {
    "raw_orders": "id cents tax status day",
    "stg_orders": "id amount tax status day",
    "orders": "id amount tax day",
    "events": "id amount day loaded_at",
    "revenue": "day revenue tax",
    "scored": "id score",
    "days": "day",
}
# The recipe's `pip install` and `dbt deps` would call public hosts. dbt links a local package in this way.
# To save time, a commit that dbt has parsed before is not parsed again.
STAND_INS = {
    "pip": f'[ "$1" = install ] && grep -q "^$2==" "{ROOT}/requirements-dbt.txt"',
    "dbt": f"""set -e
        if [ "$1" = deps ]; then mkdir dbt_packages; exec ln -s ../kit dbt_packages/kit; fi
        kept="$RUNNER_TEMP/target-$(git rev-parse HEAD)"
        if [ -d "$kept" ]; then exec cp -r "$kept" target; fi
        "{DBT}/bin/dbt" "$@"
        cp -r target "$kept"
    """,
}

pytestmark = pytest.mark.skipif(
    not ((DBT / ".installed").exists() and shutil.which("git")),
    reason="it needs git, and dbt from `make dbt`",
)


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Ann", "-c", "user.email=ann@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


class PullRequest:
    def __init__(self, folder, server, database_url):
        self._folder, self._server = folder, server
        self._context = {"secrets.HEADWATER_DATABASE_URL": database_url, "github.token": "workflow"}
        self._repository = Path(shutil.copytree(Path(__file__).with_name("ci_project"), folder / "shop"))
        for arguments in ("init -b main", "add .", "commit -m Start", "switch -c edit"):
            git(self._repository, *arguments.split())
        (folder / "bin").mkdir()
        for name, script in STAND_INS.items():
            (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / "bin" / name).chmod(0o755)

    def push(self, *edits):
        """Commits the edits and runs the workflow. Returns its last step, its outputs and its summary."""
        git(self._repository, "switch", "edit")
        for name, old, new in edits:
            text = (self._repository / name).read_text()
            assert old in text
            (self._repository / name).write_text(text.replace(old, new))
        for arguments in ("commit -am Edit", "switch -C merge main", "merge --no-ff edit -m Merge"):
            git(self._repository, *arguments.split())
        self.commit = git(self._repository, "rev-parse", "edit")
        job = self._folder / self.commit
        (job / "workspace").mkdir(parents=True)
        return *self._run_job(job), (job / "summary").read_text()

    def _run_job(self, job):
        [recipe] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/check.md").read_text(), re.DOTALL)
        workflow, workspace = yaml.safe_load(recipe), job / "workspace"
        assert workflow["permissions"]["pull-requests"] == "write"
        environment = {
            **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
            **self._server.job_environment(job, self.commit),
            "PATH": os.pathsep.join(map(str, (self._folder / "bin", BIN, os.environ["PATH"]))),
            "RUNNER_TEMP": str(self._folder),  # Kept between pushes, so that Headwater is installed once.
            "DO_NOT_TRACK": "1",
        }
        *setup, last = workflow["jobs"]["headwater"]["steps"]
        for step in setup:
            if "run" in step:
                done = run_step(step, workspace, environment)
                assert done.returncode == 0, done.stdout + done.stderr
            else:
                assert step["uses"].startswith("actions/checkout@")
                given = evaluated(step["with"], self._context)
                depth, path = given.pop("fetch-depth", "1"), given.pop("path")
                assert not given
                git(workspace, "clone", "--depth", depth, "-b", "merge", self._repository.as_uri(), path)
        assert re.fullmatch(r"\w+/headwater@\w+", last["uses"])
        # pip builds and installs the wheel, but takes its libraries and hatchling from where they are.
        libraries = [sysconfig.get_path("purelib"), *map(str, DBT.glob("lib/*/site-packages"))]
        offline = dict.fromkeys(("PIP_NO_INDEX", "PIP_NO_DEPS", "PIP_IGNORE_INSTALLED"), "1")
        offline |= {
            "PIP_NO_BUILD_ISOLATION": "0",
            "PYTHONPATH": os.pathsep.join(libraries),
        }  # 0 turns it off.
        return run_action(last["with"], self._context, workspace, environment | offline)


@pytest.fixture
def database_url(tmp_path, monkeypatch):
    """The bot's database, whose mirror holds the project's tables but none of its exposures."""
    monkeypatch.chdir(tmp_path)
    catalog = Catalog(
        Asset(
            urns.dataset_urn("dbt", f"shop.main.{name}"), columns=tuple(Column(c, c) for c in columns.split())
        )
        for name, columns in TABLES.items()
    )
    with open_database(load(None), create=True) as database:
        migrations.migrate(database)
        held = mirror.Mirror(database, ServingRules())
        manifest = held.stage(held.snapshot(), Graph(catalog), catalog.assets)
        with database.write() as connection:
            mirror.advance(connection, 0, manifest)
            mirror.mark_swept(connection, datetime.now(UTC))
    return f"sqlite:///{tmp_path}/headwater.db"


def changes_in(report):
    """Maps each changed model to what the report says of it, with the lines on what that reaches."""
    items = re.findall(r"^- \*\*\w+\*\* (\w+): (.*(?:\n  - .*)*)", report.replace("\\", ""), re.MULTILINE)
    assert len(items) == len(dict(items)), report
    return dict(items)


def test_each_push_updates_one_comment_with_every_edit_once(tmp_path, database_url):
    with github() as server:
        pull_request = PullRequest(tmp_path, server, database_url)
        server.add("ann", "Looks good")
        done, outputs, summary = pull_request.push(
            ("dbt_project.yml", "2024-01-01", "2020-01-01"),
            ("dbt_project.yml", "lookback: 3", "lookback: 1"),
            ("kit/macros/columns.sql", "/ 100, 2", "/ 100, 0"),
            ("models/paid.sql", "'paid'", "'open'"),
            ("models/scored.py", "* 2", "* 3"),
            ("models/revenue.sql", "select\n   ", "-- Daily.\nSELECT"),
        )
        assert (done.returncode, outputs) == (0, {"verdict": "clear"}), done.stdout
        [_, comment] = server.comments
        assert comment["user"]["login"] == BOT and summary.strip() in comment["body"]
        found = changes_in(comment["body"])
        assert found.keys() == {"orders", "events", "stg_orders", "paid", "scored"}
        assert "2020-01-01" in found["orders"] and "the edited var `start`" in found["orders"]
        assert "metric: `takings`" in found["orders"] and "dashboard: `board`" in found["orders"]
        assert "the edited var `lookback`" in found["events"]
        assert "the edited macro `euros` in `macros/columns.sql`" in found["stg_orders"]
        assert "its Python code changed" in found["scored"] and "dashboard: `scores`" in found["scored"]

        done, outputs, _ = pull_request.push(("models/stg_orders.sql", " tax,", ""))
        assert (done.returncode, outputs) == (3, {"verdict": "blocked"}), done.stdout
        assert server.comments == [{"id": 1, "user": {"login": "ann"}, "body": "Looks good"}, comment]
        assert "revenue will fail: line 4 of models/revenue.sql reads `tax`" in comment["body"]
        assert comment["body"].endswith(f"For commit {pull_request.commit}.")
