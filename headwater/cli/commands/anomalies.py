"""`headwater anomalies`."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, tzinfo
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path
from typing import Any

from analysis.errors import HeadwaterError
from analysis.metrics import DetectorOptions, DetectorProgress, Episode, Series, regions
from analysis.metrics.buckets import BucketTiming, begun, usual_step
from analysis.metrics.detector import advance
from analysis.metrics.metric import Metric
from analysis.wording import amount, count, listed, span
from blocks.chart import Panel, chart_png
from connectors.tables.series import SeriesLayout, read_series
from connectors.tables.zones import find_zone
from headwater.cli.commands.output import Activity, emit, say, working
from headwater.configuration import Configuration

_PICTURES = (".png", ".svg", ".pdf")
_DEFAULT_PICTURE = Path("anomalies.png")
_MOST_PANELS = 12
_PATH = re.compile(r"^[.~]|\S[/\\]\S|^/|\.[A-Za-z]\w{1,6}$")
_STATE_NOTES = {"no_data": "; no data for its latest period", "warming_up": "; still warming up"}


@dataclass(frozen=True)
class _Replay:
    source: str
    series: Series
    unit: str
    timezone: str
    progress: DetectorProgress
    overdue: bool

    @property
    def state(self) -> str:
        if self.overdue:
            return "no_data"
        if self.progress.warming_up:
            return "warming_up"
        return "alerting" if any(episode.ended_at is None for episode in self.progress.episodes) else "normal"


def run(
    sources: Sequence[str],
    configuration: Configuration,
    layout: SeriesLayout,
    tuning: dict[str, Any],
    plot: bool,
    as_json: bool,
) -> None:
    """Replays files and configured metrics. With `plot`, a picture's name may be among the `sources`."""
    pictures = [Path(name) for name in sources if plot and Path(name).suffix.lower() in _PICTURES]
    named = [name for name in sources if Path(name) not in pictures]
    if not named:
        raise HeadwaterError("Name a file, or a metric in the settings.")
    with working("Reading") as status:
        replays = [r for name in named for r in _replays(name, configuration, layout, tuning, status)]
        status.text = "Drawing"
        picture = _plot(replays, pictures[-1] if pictures else _DEFAULT_PICTURE) if plot else None
    if as_json:
        emit({"series": [_as_json(replay) for replay in replays], "plot": picture and str(picture)})
        return
    for replay in replays:
        zone = find_zone(replay.timezone)
        say(_heading(replay), *(f"  {_line(each, replay.unit, zone)}" for each in replay.progress.episodes))
    if picture:
        say(f"Drew {f'the first {_MOST_PANELS} series in ' if len(replays) > _MOST_PANELS else ''}{picture}")


def checked_region(flag: str) -> str:
    try:
        return regions.checked(flag)
    except ValueError as error:
        raise HeadwaterError(f"--holidays {error}.") from None


def _replays(
    name: str, configuration: Configuration, layout: SeriesLayout, tuning: dict[str, Any], status: Activity
) -> Iterator[_Replay]:
    status.text = f"Reading {Path(name).name}"
    metrics = () if Path(name).is_file() else configuration.settings.metrics
    declared = next((metric for metric in metrics if metric.name.casefold() == name.casefold()), None)
    if declared:
        from headwater.cli.commands import catalogs
        from headwater.clients import build_datahub
        from headwater.metrics import Sources

        names = cache(lambda: catalogs.mirrored_names(configuration))
        metric = Sources(configuration, partial(build_datahub, configuration), names).metric(declared)
    else:
        _refuse_unknown_metric(name, configuration)
        zone, read = layout.timezone, partial(read_series, Path(name), layout)
        settings = configuration.settings
        options = DetectorOptions(timezone=zone, holidays=settings.holidays, events=settings.events_of(name))
        metric = Metric(name, "", read, "", BucketTiming(timezone=zone), options)
    now = datetime.now(UTC)
    found = metric.read()
    for done, series in enumerate(found):
        status.count(f"{Path(name).name}: scoring series", done, len(found))
        local = metric.local_to(series)
        readings = begun(series.readings, now) if declared else series.readings
        # A file that runs into the future is a simulation, and has no bucket that is still filling.
        # One row proves nothing: it may be a typo, or a day that has begun only in the zone that cut it.
        is_made_up = not declared and len(readings) > 1 and readings[-2].at > now
        closed = readings if is_made_up else local.timing.closed(readings, now, usual_step(readings))
        progress = advance(None, closed, replace(local.detector, **tuning))
        overdue = bool(declared) and local.timing.is_overdue(readings, now)
        yield _Replay(name, series, metric.unit, local.timing.timezone, progress, overdue)


def _refuse_unknown_metric(name: str, configuration: Configuration) -> None:
    """Raises unless `name` is a file or looks like a path, whose errors are the file reader's to give."""
    if os.path.lexists(name):
        return
    metrics, of_dbt = [metric.name for metric in configuration.settings.metrics], configuration.dbt_metrics
    if of_dbt is not None and (kind := dict(of_dbt.imported.passed_over).get(name.lower())):
        raise HeadwaterError(
            f"{name} is a {kind} metric, or uses one. Name it under [[dbt.metrics]] to watch it."
        )
    by_key = {metric.casefold(): metric for metric in metrics}
    typed = name.casefold()
    # A metric's name can hold a slash or a dot too, so a near miss of such a name is no path.
    alike = [key for key in by_key if _PATH.search(key)]
    if _PATH.search(name) and not get_close_matches(typed, alike, cutoff=0.8):
        return
    near = dict.fromkeys([*get_close_matches(typed, by_key), *(key for key in by_key if typed in key)])
    if near:
        advice = f"Did you mean {' or '.join(repr(by_key[key]) for key in list(near)[:3])}?"
    elif metrics:
        advice = f"The settings declare {listed([repr(metric) for metric in metrics], 10)}."
    else:
        advice = "The settings declare none: add one under [[metrics]], or name a CSV file."
    raise HeadwaterError(f"No metric is named {name!r}, and no file is. {advice}")


def _as_json(replay: _Replay) -> dict[str, object]:
    return {
        "name": replay.series.name,
        "source": replay.source,
        "state": replay.state,
        "readings": len(replay.series.readings),
        "scored": len(replay.progress.points),
        "episodes": [asdict(episode) for episode in replay.progress.episodes],
    }


def _heading(replay: _Replay) -> str:
    points, name = replay.progress.points, replay.series.name
    period = f" in {span(points[-1].at - points[0].at)}" if len(points) > 1 else ""
    waiting = len(replay.series.readings) - len(points)
    notes = _STATE_NOTES.get(replay.state, "")
    notes += f"; {count(waiting, 'reading')} not final yet" if waiting else ""
    names_its_source = name.casefold().startswith(replay.source.casefold())
    label = name if names_its_source else f"{Path(replay.source).name}, {name}"
    return f"{label}: {count(len(replay.progress.episodes), 'episode')}{period}{notes}"


def _line(episode: Episode, unit: str, zone: tzinfo) -> str:
    value, expected, low, high = (
        amount(n, unit) for n in (episode.value, episode.expected, episode.low, episode.high)
    )
    mean = f" (mean of {episode.span})" if episode.span > 1 else ""
    fate = "stayed, as of" if episode.settled else "moved again" if episode.superseded else "recovered"
    end = f"{fate} {episode.ended_at.astimezone(zone).isoformat()}" if episode.ended_at else "still open"
    occasion = f" for {episode.calendar}" if episode.calendar else ""
    band = f"expected {expected}{occasion} ({low} to {high}), z = {episode.z:.1f}"
    return f"{episode.alerted_at.astimezone(zone).isoformat()}  {value}{mean}, {band}; {end}"


def _plot(replays: Sequence[_Replay], path: Path) -> Path:
    panels = [
        Panel(_heading(r), r.unit, r.timezone, r.progress.points, r.progress.episodes)
        for r in replays[:_MOST_PANELS]
    ]
    try:
        path.write_bytes(chart_png(panels, width=11, file_format=path.suffix.lower()[1:]))
    except OSError as error:
        raise HeadwaterError(f"Cannot write {path}: {error.strerror}.") from None
    return path
