"""`headwater doctor`."""

import logging
import os
from collections import Counter
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path

from headwater.cli.commands.output import emit, say
from headwater.configuration import load
from headwater.doctor import health, jobs, slack, sources
from headwater.doctor.checks import Status
from headwater.logs import Redactor

_COULD_NOT_TELL, _BLOCKED = 2, 3


def run(config: Path | None, as_json: bool) -> int:
    # Slack's SDK logs the failures that the checks are about to report.
    logging.getLogger("slack_sdk").setLevel(logging.CRITICAL)
    configuration, redact, checks = load(config), Redactor(os.environ), []
    for found in chain.from_iterable(part.examine(configuration) for part in (slack, sources, health, jobs)):
        checks.append(check := replace(found, detail=redact(found.detail)))
        if not as_json:
            say(f"{check.status:<8} {check.name}: {check.detail}")
    tally = Counter(check.status for check in checks)
    code = _BLOCKED if tally[Status.FAILED] else _COULD_NOT_TELL if tally[Status.UNKNOWN] else 0
    if as_json:
        emit({"ok": not code, "checks": [asdict(check) for check in checks]})
    else:
        say("", ", ".join(f"{tally[status]} {status}" for status in Status if tally[status]) + ".")
    return code
