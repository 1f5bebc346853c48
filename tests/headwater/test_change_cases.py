"""The reference cases of changes on real projects, each judged by its own check."""

import os
import subprocess
import sys

import pytest

from tests.commands import BIN
from tests.conftest import SHARED

CASES = sorted(path.parent.name for path in (SHARED / "data/cases/changes").glob("*/case.json"))


@pytest.mark.parametrize("name", CASES)
def test_the_case_comes_out_right(shared, name):
    folder, env = shared / "data/cases/changes" / name, {**os.environ, "HEADWATER": str(BIN / "headwater")}
    done = subprocess.run([sys.executable, "check"], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
