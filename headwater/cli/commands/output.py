"""Printing, for people and for scripts."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING

from analysis.progress import shown_on

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(*lines: str) -> None:
    """Prints lines for a person. Control codes are replaced, so that catalog text cannot steer a terminal."""
    print(_CONTROL.sub("\ufffd", "\n".join(lines)), flush=True)


@dataclass
class Activity:
    """What a command is doing. Setting it costs nothing, since it is drawn on a timer."""

    text: str
    share: float | None = None
    step: str = ""  # How far a `tracked` loop within it is. It is shown in place of the text.

    def __str__(self) -> str:
        text = _CONTROL.sub("\ufffd", self.step or self.text).replace("\n", " ")
        return text if self.share is None or self.step else f"{text}, {self.share:.0%}"

    def tell(self, text: str) -> None:
        self.text = text

    def show_step(self, step: str) -> None:
        self.step = step

    def count(self, verb: str, done: int, total: int) -> None:
        self.text = f"{verb} {min(done + 1, total):,} of {total:,}"


@contextmanager
def working(text: str) -> Iterator[Activity]:
    """Shows the activity and the time taken on a terminal, and clears it however the work ends. It nests."""
    activity = Activity(text)
    if not sys.stderr.isatty():
        yield activity
        return
    from rich.progress import Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.fields[activity]}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=_console(), transient=True, redirect_stdout=False) as progress:
        progress.add_task(text, total=None, activity=activity)
        with shown_on(activity.show_step):
            yield activity


@cache
def _console() -> "Console":
    """Returns the one console that nested displays must share."""
    from rich.console import Console

    return Console(stderr=True)


def pick(value: object, *names: str) -> dict[str, object]:
    """Returns these attributes of the value by name, for a JSON result."""
    return {name: getattr(value, name) for name in names}


def emit(result: Mapping[str, object]) -> None:
    print(json.dumps(result, indent=2, default=datetime.isoformat, allow_nan=False), flush=True)


def show(as_json: bool, result: Mapping[str, object], *lines: str) -> None:
    """Prints the result for a script, or else the lines for a person."""
    if as_json:
        emit(result)
    else:
        say(*lines)
