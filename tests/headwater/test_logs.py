"""No secret reaches the log, from the bot or from its child processes."""

import json
import logging
import threading
from functools import partial

import pytest

from analysis.errors import HeadwaterError
from headwater import logs
from headwater.subprocesses import run_in_subprocess

ENVIRONMENT = {"DATAHUB_GMS_TOKEN": "plain-hunter2\n", "WAREHOUSE": "mysql://me:p%40ss-hunter2@db/x"}


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "plain-hunter2",
        "wrong password p@ss-hunter2",
        "postgresql://me:a@hunter2@db/x",
        "xoxb-1-hunter2",
        "Authorization: Bearer hunter2",
        "eyJhbGciOi.eyJhunter2.signed",
        "https://hooks.slack.com/actions/T1/2/hunter2",
        "host=db password=hunter2",
    ],
)
def test_a_secret_is_taken_out_of_the_message_and_the_traceback(text, as_json):
    failure = (ValueError, ValueError(text), None)
    record = logging.LogRecord("bot", logging.ERROR, "", 0, "Failed with %s", (text,), failure)
    line = logs.Formatter(as_json, logs.Redactor(ENVIRONMENT)).format(record)
    assert "hunter2" not in line and line.count("[redacted]") == 2 and "ValueError" in line


def test_a_password_in_a_url_on_the_command_line_is_known_by_its_value():
    redact = logs.Redactor({}, ["check", "--warehouse=postgresql://me:p%40ss-hunter2@db/x"])
    assert redact("wrong password p@ss-hunter2") == "wrong password [redacted]"


def test_a_child_that_crashes_logs_as_its_parent_does(monkeypatch, capfd):
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", "plain-hunter2")
    monkeypatch.setattr(logs, "current", lambda: logs.LogOptions(logging.INFO, True, "watch lineage"))
    with pytest.raises(HeadwaterError, match="status 1"):
        run_in_subprocess(partial(int, "plain-hunter2"), 1, threading.Event())
    entry = json.loads(capfd.readouterr().err)
    assert entry["job"] == "watch lineage" and entry["traceback"].endswith("'[redacted]'")


def test_a_traceback_is_shown_once_for_each_distinct_failure():
    repeats, shown = logs.Repeats(), []
    for work in (lambda: 1 / 0, lambda: [][0]) * 2:
        try:
            work()
        except Exception as error:
            record = logging.LogRecord("bot", logging.ERROR, "", 0, "Failed.", (), (type(error), error, None))
        assert repeats.filter(record)
        shown.append(bool(record.exc_info))
    assert shown == [True, True, False, False]
