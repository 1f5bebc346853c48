"""The detector's memory as bytes: a header, a checksum, a line of JSON, then the arrays it refers to."""

import io
import json
import sys
import zlib
from array import array
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast

from analysis.metrics import DetectorOptions
from analysis.metrics.alerts import Alert, OpenEpisode
from analysis.metrics.baseline import Baseline, Fit
from analysis.metrics.calendars import Calendar
from analysis.metrics.forecast import Model
from analysis.metrics.history import History
from analysis.metrics.noise import Noise
from analysis.metrics.occasions import Mark
from analysis.metrics.tracker import Tracker

# Raise it whenever a stored field or the method changes, so that old states are replayed.
_VERSION = 3


@dataclass(slots=True)
class DetectorState:
    """The detector's memory. Values are tracked in multiples of `unit`, which is 0 until known."""

    tracker: Tracker = field(default_factory=Tracker)
    times: "array[float]" = field(default_factory=lambda: array("d"))
    unit: float = 0.0


_PARTS = (DetectorState, Tracker, Alert, OpenEpisode, Baseline, Fit, Model, Noise, History, Calendar, Mark)
_KINDS = {kind.__name__: kind for kind in _PARTS}


def is_usable(saved: bytes, options: DetectorOptions) -> bool:
    """Tell whether a saved state is intact, of this version and saved under these options."""
    header = _header(options)
    body = len(header) + 4
    return len(saved) > body and saved[:body] == header + _checksum(saved[body:])


def save(state: DetectorState, options: DetectorOptions) -> bytes:
    arrays: list[bytes] = []

    def encode(value: Any) -> dict[str, Any]:
        if isinstance(value, array):
            arrays.append(value.tobytes())
            return {value.typecode: len(arrays[-1])}
        return {type(value).__name__: [getattr(value, name) for name in value.__slots__]}

    outline = json.dumps(state, default=encode, separators=(",", ":"), check_circular=False)
    body = b"".join([outline.encode(), b"\n", *arrays])
    return _header(options) + _checksum(body) + body


def restore(saved: bytes, options: DetectorOptions) -> DetectorState:
    if not is_usable(saved, options):
        raise ValueError(
            "The detector's state is damaged or was saved under other options: replay from the start."
        )
    body = io.BytesIO(saved[len(_header(options)) + 4 :])

    def decode(pairs: list[tuple[str, Any]]) -> Any:
        [(kind, content)] = pairs
        return _KINDS[kind](*content) if kind in _KINDS else array(kind, body.read(content))

    return cast(DetectorState, json.loads(body.readline(), object_pairs_hook=decode))


@lru_cache(maxsize=256)
def _header(options: DetectorOptions) -> bytes:
    # 5 and 5.0 are the same option.
    chosen = [float(value) if isinstance(value, int) else value for value in vars(options).values()]
    return json.dumps([_VERSION, sys.byteorder, *chosen], separators=(",", ":"), default=repr).encode()


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)
