"""The shop's dbt project as a git repository, so that cards can name a commit."""

import os
import subprocess
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

# The local Slack has members with these addresses.
ANALYST = {"NAME": "Analyst", "EMAIL": "analyst@example.com"}
DATA_LEAD = {"NAME": "Data lead", "EMAIL": "datalead@example.com"}


def commit(
    folder: Path, files: Mapping[str, str], message: str, author: Mapping[str, str], at: datetime
) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n", encoding="utf-8")
    stamp = {**author, "DATE": at.isoformat(timespec="seconds")}
    environment = {
        # The user's own hooks, signing and repository have no part in this one.
        **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
        **dict.fromkeys(("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"), os.devnull),
        **{f"GIT_{role}_{name}": value for role in ("AUTHOR", "COMMITTER") for name, value in stamp.items()},
    }
    for arguments in (["init"], ["add", "--all"], ["commit", "--message", message]):
        subprocess.run(["git", *arguments], cwd=folder, env=environment, check=True, capture_output=True)
