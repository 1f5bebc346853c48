"""Runs the real commands, each in a process of its own."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

BIN = Path(sys.executable).parent
# DataHub's own command, less its check for a newer release, which calls public hosts.
DATAHUB = [
    sys.executable,
    "-c",
    "from datahub.upgrade import upgrade; upgrade.check_upgrade_post = lambda **_: None;"
    "from datahub.entrypoints import main; main()",
]


def headwater(*arguments, cwd=None, env=None):
    command = [BIN / "headwater", *arguments]
    env = {**os.environ, **(env or {})}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=120)


@contextmanager
def started(*arguments, cwd=None, env=None, installed_in=BIN):
    """A command that runs until it is stopped, which happens on leaving."""
    command, pipe = [installed_in / "headwater", *arguments], subprocess.PIPE
    process = subprocess.Popen(
        command, cwd=cwd, env={**os.environ, **(env or {})}, stdout=pipe, stderr=pipe, text=True
    )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


def only_error(result):
    """The one message of a command that failed."""
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Error: "), result.stderr
    assert result.stderr.count("Error: ") == 1 and "Traceback" not in result.stderr
    return result.stderr
