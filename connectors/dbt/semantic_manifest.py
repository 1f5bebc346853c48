"""Reads the `semantic_manifest.json` that dbt writes, and says what is asked of it."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.errors import HeadwaterError
from connectors.files.bounded import MIB, json_problem, read_bounded

MAX_BYTES = 64 * MIB
RETRY_SECONDS = (0.2, 0.8)

_FIX = "Give the target/semantic_manifest.json that `dbt parse` writes."


@dataclass(frozen=True)
class MetricRequest:
    """How one metric is to be queried."""

    name: str
    grain: str | None = None  # By default, the metric's own.
    segment: str | None = None  # A dimension to group by.
    where: tuple[str, ...] = ()  # Filters in MetricFlow's syntax, besides the metric's own.


@dataclass(frozen=True)
class RenderedMetric:
    """A metric of the manifest as a query, or else with the reason why there is none."""

    name: str
    asset: str = ""
    sql: str = ""
    time_column: str | None = None
    segment_column: str | None = None
    dimensions: tuple[str, ...] = ()  # The columns behind its categorical dimensions.
    problem: str = ""


def read_semantic_manifest(path: Path, waits: bool = False) -> dict[str, Any]:
    """Returns the file's JSON. With `waits`, a file that dbt may be writing just now is tried again."""
    for seconds in RETRY_SECONDS if waits and path.parent.is_dir() else ():
        try:
            return _read(path)
        except HeadwaterError:
            time.sleep(seconds)
    return _read(path)


def _read(path: Path) -> dict[str, Any]:
    raw = read_bounded(path, MAX_BYTES, to_shrink=_FIX, to_find="Run `dbt parse`, or correct the path.")
    try:
        content = json.loads(raw)
    except json.JSONDecodeError as error:
        raise HeadwaterError(f"{json_problem(path, error)}. {_FIX}") from None
    except (ValueError, RecursionError):
        raise HeadwaterError(f"{path} cannot be read as JSON in UTF-8. {_FIX}") from None
    parts = (
        [content.get(key) for key in ("metrics", "semantic_models")] if isinstance(content, dict) else [None]
    )
    if not all(isinstance(part, list) and all(map(_is_named, part)) for part in parts):
        raise HeadwaterError(f"{path} is not a semantic manifest. {_FIX}")
    return dict(content)


def _is_named(entry: object) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name"), str)
