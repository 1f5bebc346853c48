"""Printing, for people and for scripts."""

import json
import re
from datetime import datetime

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(*lines: str) -> None:
    """Catalog text stays text: it cannot send a terminal its control codes."""
    print(_CONTROL.sub("\ufffd", "\n".join(lines)), flush=True)


def emit(result: dict[str, object]) -> None:
    print(json.dumps(result, indent=2, default=datetime.isoformat, allow_nan=False), flush=True)
