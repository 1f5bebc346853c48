"""Real git repositories, written as briefly as a test can. Everyone in them is made up."""

import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

ADA = "Ada Example <ada@example.com>"
BEN = "Ben Sample <ben@example.com>"
CLEO = "Cleo Madeup <cleo@example.com>"


class Repo:
    """A repository on the branch `main`. Each commit is an hour later than the last; `now` is its time."""

    def __init__(self, path, start=datetime(2025, 3, 1, tzinfo=UTC)):
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        self.path, self.now = path, start
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--template=", "--initial-branch=main")

    def git(self, *arguments, by=ADA):
        name, email = by.removesuffix(">").split(" <")
        env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("GIT_AUTHOR", "GIT_COMMITTER"):
            env |= {f"{role}_NAME": name, f"{role}_EMAIL": email, f"{role}_DATE": self.now.isoformat()}
        command = ["git", "-c", "maintenance.auto=false", *arguments]
        done = subprocess.run(command, cwd=self.path, env=env, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def commit(self, files, message="wip", by=ADA):
        """`files` maps a path to its text, or to None to delete it. Returns the commit's id."""
        for name, text in files.items():
            file = self.path / name
            if text is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text.encode())
        self.now += timedelta(hours=1)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message, by=by)
        return self.git("rev-parse", "HEAD")

    def switch(self, branch, new=False):
        self.git("switch", "--quiet", *(["--create"] if new else []), branch)

    def merge(self, branch, message="Merge", by=CLEO, squash=False, files=None):
        """Merge `branch` into the current one, with `files` changed in the merge itself."""
        self.git("merge", "--quiet", *(["--squash"] if squash else ["--no-ff", "--no-commit"]), branch)
        return self.commit(files or {}, message, by)

    def clone(self, path, *flags):
        self.git("clone", "--quiet", *flags, self.path.as_uri(), str(path))
        return path
