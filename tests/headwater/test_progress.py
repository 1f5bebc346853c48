import io
import sys
from itertools import count

import pytest

from analysis import progress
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


def test_a_terminal_sees_how_far_a_loop_is_and_then_the_status_again(monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "DISPLAY_SECONDS", 0)
    with output.working("Following the lineage") as status:
        for number in progress.tracked(range(2), "Reading SQL"):
            until(lambda number=number: not number or "Reading SQL, 1 of 2" in terminal.getvalue())
        assert str(status) == "Following the lineage"
    assert capsys.readouterr().out == ""


def test_without_a_terminal_only_a_long_loop_is_logged_and_only_now_and_then(monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setattr(progress, "monotonic", count().__next__)  # Each item takes a second.
    assert list(progress.tracked("abc", "Reading SQL")) == ["a", "b", "c"]
    list(progress.tracked(iter(range(40)), "Reading tables"))
    assert caplog.messages == ["Reading tables, 15 so far.", "Reading tables, 30 so far."]
