"""Renders the chosen metrics of a semantic manifest, and keeps the result in the user's cache folder.

That spares most commands the loading of MetricFlow, and stands in while dbt has the manifest removed.
"""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path
from typing import Any
from uuid import uuid4

from pydantic import TypeAdapter

from analysis.errors import HeadwaterError
from analysis.findings.plans import fingerprint
from connectors.dbt.semantic_manifest import MetricRequest, RenderedMetric, read_semantic_manifest

# Their latest periods mislead the detector: a running total starts anew, and conversions keep arriving.
_ONLY_ON_REQUEST = frozenset({"cumulative", "conversion"})
_FORMAT = 1  # Raise it whenever the same manifest would be rendered otherwise.


@dataclass(frozen=True)
class Selection:
    """Which metrics are wanted. Those in `requests` are, whatever the patterns say."""

    dialect: str
    include: tuple[str, ...] = ("*",)
    exclude: tuple[str, ...] = ()
    requests: tuple[MetricRequest, ...] = ()


@dataclass(frozen=True)
class Imported:
    metrics: tuple[RenderedMetric, ...] = ()
    passed_over: tuple[
        tuple[str, str], ...
    ] = ()  # Each metric that is watched only on request, and its kind.
    unmatched: tuple[str, ...] = ()  # The patterns that match no metric.
    problem: str = ""  # Why the manifest cannot be used now. The rest is then as it was last read, if ever.


@dataclass(frozen=True)
class _Saved:
    selection: str
    source: str  # A fingerprint of the manifest, and of the versions that rendered it.
    imported: Imported


def import_metrics(path: Path, selection: Selection) -> Imported:
    """Never raises: a manifest that cannot be used is the result's `problem`."""
    wanted, file = fingerprint(asdict(selection)), _cache_file(path, selection.dialect)
    saved = _load(file, wanted)
    try:
        manifest = read_semantic_manifest(path, waits=saved is None)
        source = fingerprint([manifest, _metricflow_version(), _FORMAT])
        if saved and saved.source == source:
            return saved.imported
        imported = _render(manifest, selection)
    except HeadwaterError as error:
        return replace(saved.imported if saved else Imported(), problem=str(error))
    _save(file, _Saved(wanted, source, imported))
    return imported


def _render(manifest: dict[str, Any], selection: Selection) -> Imported:
    from connectors.dbt.semantic_layer import SemanticLayer

    layer = SemanticLayer(manifest, selection.dialect)
    names, requests = layer.names, {request.name: request for request in selection.requests}
    metrics, passed_over = [], []
    for name in sorted({*names, *requests}):
        if name not in names:
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, names, 1))
            metrics.append(RenderedMetric(name, problem=f"The semantic manifest has no such metric.{hint}"))
        elif name in requests:
            metrics.append(layer.render(requests[name]))
        elif _matches(name, selection.include) and not _matches(name, selection.exclude):
            if kinds := layer.kinds(name) & _ONLY_ON_REQUEST:
                passed_over.append((name, min(kinds)))
            else:
                metrics.append(layer.render(MetricRequest(name)))
    patterns = (pattern for pattern in (*selection.include, *selection.exclude) if pattern != "*")
    unmatched = (pattern for pattern in patterns if not any(fnmatchcase(name, pattern) for name in names))
    return Imported(tuple(metrics), tuple(passed_over), tuple(unmatched))


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _metricflow_version() -> str:
    try:
        return metadata.version("metricflow")
    except metadata.PackageNotFoundError:
        raise HeadwaterError(
            "MetricFlow is not installed. It needs Python 3.14 or older, so install Headwater with that."
        ) from None


def _cache_file(manifest: Path, dialect: str) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111  (It never raises.)
    return folder / "headwater" / f"dbt-metrics-{fingerprint([manifest.absolute(), dialect])[:16]}.json"


def _load(file: Path, selection: str) -> _Saved | None:
    with suppress(OSError, ValueError):
        if (saved := TypeAdapter(_Saved).validate_json(file.read_bytes())).selection == selection:
            return saved
    return None


def _save(file: Path, saved: _Saved) -> None:
    """Replaces the file in one step, as other processes read it. Where it cannot, each start renders anew."""
    draft = file.with_suffix(f".{uuid4().hex}")
    with suppress(OSError):
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(TypeAdapter(_Saved).dump_json(saved))
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
