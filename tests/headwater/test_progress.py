import io
import sys

import pytest

from analysis.errors import HeadwaterError
from headwater.cli.commands import output
from tests.journeys.world import until


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_sees_the_innermost_status_and_a_clear_line_before_an_error(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with pytest.raises(HeadwaterError), output.working("Comparing"), output.working("Reading") as status:
        status.text, status.share = "Reading a\x1b[2J.json", 0.5
        until(lambda: "Reading a\ufffd[2J.json, 50% " in terminal.getvalue())
        raise HeadwaterError("It is cut short.")
    assert terminal.getvalue().endswith("\x1b[2K") and "\x1b[?25h" in terminal.getvalue()  # With its cursor.


def test_a_script_sees_nothing(capsys):
    with output.working("Reading"):
        pass
    assert capsys.readouterr() == ("", "")
