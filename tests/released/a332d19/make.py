"""Makes this folder's fixtures. It refuses to run on any source but the release's. See ../README.md."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

RELEASE = "a332d19"


def is_release(source):
    def git(*arguments):
        return subprocess.run(["git", "-C", source, *arguments], capture_output=True, text=True)

    status = git("status", "--porcelain")
    return git("rev-parse", "HEAD").stdout.startswith(RELEASE) and not (status.returncode or status.stdout)


def main():
    if len(sys.argv) != 2:
        sys.exit("Name the folder that is to take the fixtures.")
    source = Path(find_spec("headwater").origin).parents[1]
    if not is_release(source):
        sys.exit(f"{source} is not a clean checkout of {RELEASE}. Make one, and name it in PYTHONPATH.")
    os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
    # Only now, since the story imports names that later source need not have.
    from story import record

    record(RELEASE, Path(sys.argv[1]).resolve())


if __name__ == "__main__":
    main()
