"""Printing, for people and for scripts."""

import json
import re
import sys
from datetime import datetime

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(*lines: str) -> None:
    """Catalog text stays text: it cannot send a terminal its control codes."""
    print(_CONTROL.sub("\ufffd", "\n".join(lines)), flush=True)


def show_status(text: str) -> None:
    """On a terminal, in place of the last one."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def show_progress(verb: str, done: int, total: int) -> None:
    show_status(f"{verb} {done + 1} of {total}" if done < total else "")


def emit(result: dict[str, object]) -> None:
    print(json.dumps(result, indent=2, default=datetime.isoformat, allow_nan=False), flush=True)
