"""A picture of the paths from a source to what it reaches.

It is an indented tree, one asset a row: on a phone that stays legible at any depth, and no lines cross.
"""

import io
import textwrap
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep
from analysis.catalog.catalog import Catalog
from analysis.catalog.twins import is_mlflow_input
from analysis.graph.impact import Audience, audience
from analysis.graph.metric_reach import ReachedMetrics
from analysis.graph.reach import Reach, Reached
from analysis.wording import count, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 24
MOST_OF_A_KIND = 8  # Until each kind has had its turn.
LONGEST_PATH = 10  # Only a model or a dashboard is shown beyond it, with the middle of its path left out.

# Lengths are in points.
_WIDTH, _MARGIN, _ROW, _BOX, _INDENT, _LINE = 420, 16, 42, 34, 26, 15
_DEEPEST = 170
_DPI = 180
_INK, _GREY = "#1d2433", "#566072"
_NO_METRICS = ReachedMetrics()

# Matplotlib shares its font objects and their caches between figures.
_DRAWING = threading.Lock()


class _Paint(NamedTuple):
    fill: str
    edge: str
    ink: str = _INK
    faint: str = _GREY


class Row(NamedTuple):
    """One box. `parent` is the number of the row that it hangs from."""

    parent: int | None
    depth: int
    name: str
    detail: str
    via: str = ""
    audience: Audience | None = None
    is_metric: bool = False


@dataclass
class _Branch:
    stop: PathStep
    via: str
    skipped: int = 0
    children: dict[str, "_Branch"] = field(default_factory=dict)


_SOURCE = _Paint(_INK, _INK, "white", "#d5dae3")
_PLAIN = _Paint("white", "#c5cbd6")
_METRIC = _Paint("#dcf2e3", "#2e7d4f")
_PAINTS: dict[Audience | None, _Paint] = {
    Audience.SERVING: _Paint("#b3261e", "#b3261e", "white", "white"),
    Audience.MAYBE_SERVING: _Paint("#fdd9b5", "#c2620a"),
    Audience.REGISTERED: _Paint("#fdf0d9", "#d9a441"),
    Audience.DASHBOARD: _Paint("#dbeafe", "#3b76c9"),
    Audience.TABLE: _Paint("#eef1f5", "#a9b2c1"),
}
# The line for each way in which data may flow, the strongest first.
_DASHES: dict[str, Any] = {"column": "solid", "table": (0, (3.5, 2)), "indirect": (0, (1, 1.6))}
_LEGENDS = {
    "column": "data flows here",
    "table": "possibly: a step has no column lineage",
    "indirect": "through a join, filter or grouping",
}
_NOUNS: dict[str, str] = {
    AssetType.DATASET: "table",
    AssetType.RUN: "run",
    AssetType.JOB: "job",
    AssetType.CHART: "chart",
    AssetType.DASHBOARD: "dashboard",
    AssetType.FEATURE: "feature",
    AssetType.MODEL: "model",
    AssetType.MODEL_GROUP: "model group",
    AssetType.DEPLOYMENT: "deployment",
    AssetType.FEATURE_TABLE: "feature table",
}


def paths_png(catalog: Catalog, reach: Reach, metrics: ReachedMetrics = _NO_METRICS) -> bytes:
    return tree_png(*outline(catalog, reach, metrics))


def tree_png(rows: Sequence[Row], notes: Sequence[str], flows_up: bool = False) -> bytes:
    """Draws the rows with the notes below them. With `flows_up`, each row feeds its parent."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    legend = [via for via in _DASHES if any(row.via == via for row in rows)]
    foot = _MARGIN + len(rows) * _ROW + _LINE / 2
    height = foot + (len(notes) + len(legend)) * _LINE + _MARGIN / 2
    with _DRAWING:
        figure = Figure(figsize=(_WIDTH / 72, height / 72), dpi=_DPI, facecolor="white")
        canvas = FigureCanvasAgg(figure)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(height, 0))
        axes.set_axis_off()
        _draw_rows(axes, rows, flows_up)
        for number, note in enumerate(notes):
            _write(axes, _MARGIN, foot + number * _LINE, note, 10, _INK)
        for number, via in enumerate(legend, len(notes)):
            y = foot + number * _LINE
            axes.plot([_MARGIN, _MARGIN + 26], [y, y], color=_GREY, linewidth=1.4, linestyle=_DASHES[via])
            _write(axes, _MARGIN + 34, y, _LEGENDS[via], 9, _GREY)
        png = io.BytesIO()
        canvas.print_png(png)  # type: ignore[no-untyped-call]
    return png.getvalue()


def outline(
    catalog: Catalog, reach: Reach, metrics: ReachedMetrics = _NO_METRICS
) -> tuple[list[Row], list[str]]:
    """Lays out what the picture shows: its rows from the top, and the lines of text below them."""
    items = {item.urn: item for item in reach.reached}
    waiting = list(metrics.hits[:MOST_OF_A_KIND])
    ends = _chosen(reach.reached, {hit.table for hit in waiting}, MOST_ROWS - len(waiting))
    root = _Branch(PathStep(reach.source, ""), "")
    for end in ends:
        branch, route = root, [stop.urn for stop in end.path]
        for stop, skipped in _stops(end):
            # An asset's own `via` speaks for its own path only. On another, the end's is all that is known.
            item = items.get(stop.urn, end)
            via = item.via if [step.urn for step in item.path] == route[: len(item.path)] else end.via
            branch = branch.children.setdefault(stop.urn, _Branch(stop, via, skipped))

    source = catalog.ref(reach.source)
    what = listed(reach.columns) if reach.columns else "every column"
    rows = [Row(None, 0, source.name, " · ".join(filter(None, [what, source.platform])))]

    def add_below(parent: int, branch: _Branch) -> None:
        for hit in [hit for hit in waiting if hit.table == catalog.node(branch.stop.urn)]:
            waiting.remove(hit)
            detail = " · ".join(filter(None, [listed(hit.columns, 2), "metric", hit.doubt and "possibly"]))
            via = "table" if hit.doubt else hit.via
            rows.append(Row(parent, rows[parent].depth + 1, hit.name, detail, via, is_metric=True))
        for urn, child in branch.children.items():
            item = items.get(urn)
            kind = audience(item) if item else None
            detail = _detail(catalog, child, item.columns if item else (), kind)
            rows.append(Row(parent, rows[parent].depth + 1, catalog.name(urn), detail, child.via, kind))
            add_below(len(rows) - 1, child)

    add_below(0, root)
    shown = {stop.urn for end in ends for stop, _ in _stops(end)}
    return rows, list(_notes(reach, shown, metrics, sum(row.is_metric for row in rows)))


def _chosen(reached: Sequence[Reached], read_by_metrics: set[str], max_rows: int) -> list[Reached]:
    """Chooses the ends whose paths fit, most important first."""
    kinds: dict[Audience | None, list[Reached]] = {}
    for item in sorted(reached, key=lambda item: (_strength(item.via), item.hops, item.urn)):
        kinds.setdefault(audience(item), []).append(item)
    serving, *rest = (kinds.get(kind, []) for kind in Audience)
    # Serving models come before everything, however many there are.
    first = [*serving, *(item for item in reached if item.urn in read_by_metrics)]
    turns = first, *(items[:MOST_OF_A_KIND] for items in rest), *(items[MOST_OF_A_KIND:] for items in rest)
    chosen: list[Reached] = []
    boxes: set[tuple[str, ...]] = set()
    for item in chain(*turns):
        stops = [stop.urn for stop, _ in _stops(item)]
        if len(stops) > LONGEST_PATH:
            continue
        needed = boxes | {tuple(stops[: n + 1]) for n in range(len(stops))}
        if len(needed) < max_rows:
            boxes = needed
            chosen.append(item)
    return chosen


def _strength(via: str) -> int:
    return list(_DASHES).index(via)


def _stops(item: Reached) -> list[tuple[PathStep, int]]:
    """Lists the stops after the source, each with the number of steps left out just before it."""
    stops = [(stop, 0) for stop in item.path[1:]]
    if len(stops) <= LONGEST_PATH or urns.entity_type(item.urn) not in (AssetType.MODEL, AssetType.DASHBOARD):
        return stops
    return [*stops[: LONGEST_PATH - 2], (stops[-2][0], len(stops) - LONGEST_PATH), stops[-1]]


def noun(urn: str) -> str:
    return "input" if is_mlflow_input(urn) else _NOUNS.get(urns.entity_type(urn), "asset")


def _detail(catalog: Catalog, branch: _Branch, columns: Sequence[str], kind: Audience | None) -> str:
    urn, column = branch.stop
    parts = [
        f"after {count(branch.skipped, 'more step')}" if branch.skipped else "",
        listed(sorted(columns, key=lambda name: name != column), 2),
        kind or noun(urn),
        catalog.ref(urn).platform,
    ]
    return " · ".join(filter(None, parts))


def _notes(reach: Reach, shown: set[str], metrics: ReachedMetrics, metrics_shown: int) -> Iterator[str]:
    left = Counter(audience(item) for item in reach.reached if item.urn not in shown)
    kinds = [count(left[kind], kind) for kind in Audience if left[kind]]
    if metrics.total > metrics_shown:
        kinds.insert(0, count(metrics.total - metrics_shown, "metric"))
    if not (reach.reached or metrics.total):
        yield "The catalog records nothing downstream."
    if kinds:
        yield from textwrap.wrap(f"Not shown: {listed(kinds, len(kinds))}.", 66)
    if spots := len(reach.blind_spots) + len(metrics.blind_spots):
        yield f"{count(spots, 'blind spot')}: it may reach more than this."


def _draw_rows(axes: "Axes", rows: Sequence[Row], flows_up: bool) -> None:
    from matplotlib.patches import FancyBboxPatch

    indent = min(_INDENT, _DEEPEST / max(1, *(row.depth for row in rows)))
    for number, row in enumerate(rows):
        left, top = _MARGIN + row.depth * indent, _MARGIN + number * _ROW
        paint = (
            _SOURCE if row.parent is None else _METRIC if row.is_metric else _PAINTS.get(row.audience, _PLAIN)
        )
        size = (_WIDTH - _MARGIN - left, _BOX)
        shape = "round,pad=0,rounding_size=5"
        axes.add_patch(FancyBboxPatch((left, top), *size, boxstyle=shape, fc=paint.fill, ec=paint.edge))
        _write(axes, left + 9, top + 11, row.name, 11, paint.ink, bold=paint is not _PLAIN)
        _write(axes, left + 9, top + 25, row.detail, 9, paint.faint)
        if row.parent is None:
            continue
        x, y = left - indent + 6, top + _BOX / 2
        # Siblings share a trunk. Each stretch is drawn once, in the strongest style that runs through it.
        elder = max((n for n in range(number) if rows[n].parent == row.parent), default=None)
        start = _MARGIN + (row.parent * _ROW + _BOX if elder is None else elder * _ROW + _BOX / 2)
        through = min((other.via for other in rows[number:] if other.parent == row.parent), key=_strength)
        tip = left if flows_up else left - 4
        for xs, ys, via in (([x, x], [start, y], through), ([x, tip], [y, y], row.via)):
            axes.plot(xs, ys, color=_GREY, linewidth=1.4, linestyle=_DASHES[via], zorder=0)
        if not flows_up:
            axes.fill([left - 5, left - 0.5, left - 5], [y - 2.8, y, y + 2.8], color=_GREY, linewidth=0)
        elif elder is None:
            axes.fill(
                [x - 3.4, x, x + 3.4], [start + 6.5, start + 0.5, start + 6.5], color=_GREY, linewidth=0
            )


def _write(axes: "Axes", x: float, y: float, text: str, size: int, colour: str, bold: bool = False) -> None:
    """Writes a line of plain text, shortened in the middle to fit: names differ most often at their ends."""
    from matplotlib.font_manager import FontProperties, findfont, get_font

    font = FontProperties(family="DejaVu Sans", size=size, weight="bold" if bold else "normal")
    face = get_font(findfont(font))
    plain = " ".join(text.split())
    plain = plain if len(plain) <= 120 else f"{plain[:60]}…{plain[-59:]}"
    # Silencing the warning about a missing glyph would silence warnings in every thread.
    plain = "".join(c if c.isprintable() and face.get_char_index(ord(c)) else "□" for c in plain)
    label = axes.text(x, y, plain, fontproperties=font, color=colour, va="center_baseline")
    label.set(parse_math=False, usetex=False)
    room, kept = (_WIDTH - _MARGIN - 6 - x) * _DPI / 72, len(plain)
    while (width := label.get_window_extent().width) > room and kept > 2:
        kept = max(2, min(kept - 1, int(kept * room / width)))
        label.set_text(f"{plain[: kept - kept // 2]}…{plain[-(kept // 2) :]}")
