"""A metric against its band, with its alerts and the changes upstream, or before and after a restatement."""

import io
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import nan
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from analysis.metrics import Episode, Point, Reading
from analysis.restatements.facts import ChartPoint
from analysis.wording import amount, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINE, _BAND, _ALERT, _CHANGE = "#1d1c1d", "#1264a3", "#d1242f", "#8250df"
_REVERTED = "#1a7f37"
# Warning filters belong to the whole process.
_DRAWING = threading.Lock()


@dataclass(frozen=True)
class Panel:
    title: str
    unit: str
    timezone: str
    points: Sequence[Point]
    episodes: Sequence[Episode]
    markers: Sequence[tuple[datetime, str]] = ()
    reverted: Sequence[Reading] = ()  # The metric as it would be without its cause.


@dataclass(frozen=True)
class BeforeAndAfter:
    title: str
    unit: str
    timezone: str
    points: Sequence[ChartPoint]
    reverted: Sequence[Reading] = ()


def chart_png(
    panels: Sequence[Panel | BeforeAndAfter], width: float = 6.4, file_format: str = "png"
) -> bytes:
    """Draws the panels. The default width, in inches, keeps the text legible on a phone."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, 3.1 * len(panels)), dpi=140, layout="constrained")
    for axes, panel in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
        if isinstance(panel, Panel):
            _draw_band(axes, panel)
        else:
            _draw_histories(axes, panel)
        _draw_reverted(axes, panel)
        _label(axes, panel)
    picture = io.BytesIO()
    with _DRAWING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format=file_format)
    return picture.getvalue()


def _day(at: datetime) -> float:
    return at.timestamp() / 86400


def _draw_histories(axes: "Axes", panel: BeforeAndAfter) -> None:
    times = [_day(point.at) for point in panel.points]
    before = [nan if point.before is None else point.before for point in panel.points]
    after = [nan if point.after is None else point.after for point in panel.points]
    axes.plot(times, before, color=_BAND, linewidth=1.2, linestyle="--", label="before")
    axes.plot(times, after, color=_LINE, linewidth=1.4, label="after")
    axes.fill_between(times, before, after, color=_ALERT, alpha=0.12, linewidth=0, label="restated")
    if gone := [index for index, point in enumerate(panel.points) if point.after is None]:
        at, lost = [times[index] for index in gone], [before[index] for index in gone]
        axes.scatter(at, lost, color=_ALERT, marker="x", s=18, zorder=3, label="no row now")
    # From zero, so that the gap is in proportion.
    axes.update_datalim([(times[0], 0)])
    axes.autoscale_view()


def _draw_band(axes: "Axes", panel: Panel) -> None:
    times = [_day(point.at) for point in panel.points]
    expected, low, high = (
        [nan if (value := getattr(point, name)) is None else value for point in panel.points]
        for name in ("expected", "low", "high")
    )
    values = [point.value for point in panel.points]
    axes.fill_between(times, low, high, color=_BAND, alpha=0.15, linewidth=0, label="normal band")
    axes.plot(times, expected, color=_BAND, linewidth=0.9, linestyle="--", label="expected")
    axes.plot(times, values, color=_LINE, linewidth=1.4 if len(times) < 500 else 0.6, label="actual")
    if alerts := [episode for episode in panel.episodes if times and _day(episode.alerted_at) >= times[0]]:
        at = [_day(episode.alerted_at) for episode in alerts]
        axes.scatter(at, [episode.value for episode in alerts], color=_ALERT, s=45, zorder=3, label="alert")
        for start, episode in zip(at, alerts, strict=True):
            axes.axvspan(
                start, _day(episode.ended_at) if episode.ended_at else times[-1], color=_ALERT, alpha=0.08
            )
    visible = [(_day(seen), label) for seen, label in panel.markers if times and _day(seen) >= times[0]]
    for number, (when, label) in enumerate(visible):
        axes.axvline(when, color=_CHANGE, linewidth=1.2, linestyle=":", label=None if number else "suspect")
        badge = {"boxstyle": "circle", "color": _CHANGE, "pad": 0.2}
        place = axes.get_xaxis_transform()
        axes.text(
            when, 0.93 - 0.11 * number, label, transform=place, color="white", ha="center", size=9, bbox=badge
        )


def _draw_reverted(axes: "Axes", panel: Panel | BeforeAndAfter) -> None:
    line = [reading for reading in panel.reverted if panel.points and reading.at <= panel.points[-1].at]
    if not line:
        return
    marks = list(range(len(line))) if len(line) < 10 else []
    if isinstance(panel, Panel):  # It branches off from the last reading that was as expected.
        start = [Reading(point.at, point.value) for point in panel.points if point.at < line[0].at][-1:]
        line, marks = [*start, *line], [mark + len(start) for mark in marks]
    times, values = [_day(reading.at) for reading in line], [reading.value for reading in line]
    axes.plot(
        times,
        values,
        color=_REVERTED,
        linewidth=3,
        alpha=0.6,
        marker="o",
        markersize=5,
        markevery=marks,
        label="reverted",
        zorder=1.9,
    )


def _label(axes: "Axes", panel: Panel | BeforeAndAfter) -> None:
    from matplotlib import dates

    zone = ZoneInfo(panel.timezone)
    locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone, show_offset=False))  # type: ignore[no-untyped-call]
    axes.yaxis.set_major_formatter(lambda value, _: amount(value, panel.unit).replace("$", r"\$"))
    axes.set_title(shortened(panel.title, 90), loc="left", size=12, weight="bold", parse_math=False)
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, -0.1),
        ncols=6,
        frameon=False,
        fontsize=9,
        columnspacing=0.9,
        handlelength=1.4,
        handletextpad=0.5,
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
