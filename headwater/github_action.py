"""The step that action.yml runs: `headwater check`, then the job's summary, its output and the comment."""

import json
import os
import re
import secrets
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from connectors.github import GitHubError, PullRequestComments

_ERROR = "## Headwater: the check did not run\n\nThis commit was not checked. The job's log says why."


def main(environment: Mapping[str, str]) -> int:
    inputs = {
        name.removeprefix("INPUT_").lower().replace("_", "-"): value.strip()
        for name, value in environment.items()
        if name.startswith("INPUT_")
    }
    is_strict = inputs["fail-on-could-not-tell"].lower()
    if is_strict not in ("true", "false"):
        print("::error::The input fail-on-could-not-tell must be true or false.")
        return 1
    verdict, code, report = _check(inputs, environment)
    # These come first, as the token of a fork's pull request cannot comment.
    _append(environment["GITHUB_OUTPUT"], f"verdict={verdict}")
    _append(environment["GITHUB_STEP_SUMMARY"], report)
    _log(report)
    _comment(inputs, environment, report)
    if code == 0 or (verdict == "could_not_tell" and is_strict == "false"):
        return 0
    print(f"::error::Headwater: {verdict.replace('_', ' ')}. The job's summary has the report.")
    return code


def _check(inputs: Mapping[str, str], environment: Mapping[str, str]) -> tuple[str, int, str]:
    """Returns the verdict, the exit code and the report."""
    flags = ("before", "after", "before-project", "after-project", "catalog", "config", "policy")
    options = [
        f"--{flag}={line.strip()}" for flag in flags for line in inputs[flag].splitlines() if line.strip()
    ]
    options += [f"--warehouse={url}"] if (url := inputs["warehouse-url"]) else []
    passed_on = {name: value for name, value in environment.items() if not name.startswith("INPUT_")}
    if inputs["database-url"]:
        passed_on["DATABASE_URL"] = inputs["database-url"]
    command = [sys.executable, "-P", "-m", "headwater", "check", "--json", *options]
    done = subprocess.run(command, env=passed_on, capture_output=True, check=False)
    if done.stderr:
        _log(done.stderr.decode(errors="replace"))
    if done.returncode not in (0, 2, 3):
        return "error", 1, _ERROR
    result = json.loads(done.stdout)
    return result["verdict"], done.returncode, result["markdown"].encode(errors="replace").decode()


def _comment(inputs: Mapping[str, str], environment: Mapping[str, str], report: str) -> None:
    event = json.loads(Path(environment["GITHUB_EVENT_PATH"]).read_bytes())
    if not (inputs["token"] and "pull_request" in event):
        return
    api, repository = environment["GITHUB_API_URL"], environment["GITHUB_REPOSITORY"]
    number, name = event["pull_request"]["number"], re.sub(r"[^\w.]+", "-", inputs["name"])
    comments = PullRequestComments(api, repository, number, inputs["token"], inputs["author"])
    commit = event["pull_request"]["head"]["sha"]
    try:
        comments.put(f"<!-- headwater:{name} -->", f"{report}\n\nFor commit {commit}.")
    except GitHubError as error:
        advice = " The token needs `pull-requests: write`, which a fork's never has." * (error.status == 403)
        print(f"::warning::The report is only in the job's summary, not in a comment. {error}{advice}")


def _append(path: str, text: str) -> None:
    with Path(path).open("a", encoding="utf-8") as file:
        file.write(text + "\n")


def _log(text: str) -> None:
    """Prints text from the pull request, none of which the runner may take for a command."""
    resume = secrets.token_hex()
    print(f"::stop-commands::{resume}\n{text}\n::{resume}::")


if __name__ == "__main__":
    sys.exit(main(os.environ))
