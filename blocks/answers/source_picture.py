"""A picture of where something comes from: the tree of `path_picture`, with the data flowing upwards."""

from dataclasses import dataclass, field

from analysis.catalog.assets import PathStep
from analysis.catalog.catalog import Catalog
from analysis.graph.impact import Audience
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Target
from analysis.graph.sources import Sources
from analysis.graph.upstream import Source
from analysis.wording import count, listed
from blocks.answers.path_picture import LONGEST_PATH, MOST_ROWS, Row, noun, tree_png


@dataclass
class _Branch:
    via: str = ""
    skipped: int = 0  # The steps that are left out between it and its parent.
    source: Source | None = None
    children: dict[PathStep, "_Branch"] = field(default_factory=dict)


def sources_png(catalog: Catalog, subject: Target | DeclaredMetric, found: Sources) -> bytes:
    return tree_png(*outline(catalog, subject, found), flows_up=True)


def outline(
    catalog: Catalog, subject: Target | DeclaredMetric, found: Sources
) -> tuple[list[Row], list[str]]:
    """Lays out what the picture shows: its rows from the top, and the lines of text below them."""
    ends = found.roots or found.direct
    if isinstance(subject, Target):
        what = [subject.column or noun(subject.urn), catalog.ref(subject.urn).platform]
        rows = [Row(None, 0, catalog.name(subject.urn), " · ".join(filter(None, what)))]
    else:
        rows = [Row(None, 0, subject.name, "metric")]
    top, boxes, shown = _Branch(), set[tuple[PathStep, ...]](), 0
    for end in ends[:MOST_ROWS]:
        stops = found.ancestry.stops(end)[::-1][isinstance(subject, Target) :]
        skipped = max(0, len(stops) - LONGEST_PATH)
        stops = [*stops[: LONGEST_PATH - 1], stops[-1]] if skipped else stops
        needed = boxes | {tuple(step for step, _ in stops[: n + 1]) for n in range(len(stops))}
        if len(needed) < MOST_ROWS:
            boxes, shown, branch = needed, shown + 1, top
            for step, route in stops:
                branch = branch.children.setdefault(step, _Branch(route.via))
            branch.skipped, branch.source = skipped, end

    def add_below(parent: int, branch: _Branch) -> None:
        for (urn, column), child in branch.children.items():
            is_root = bool(child.source and found.roots)
            parts = [
                f"{count(child.skipped, 'more step')} up" if child.skipped else "",
                listed(child.source.columns, 2) if child.source else column,
                "root source" if is_root else noun(urn),
                catalog.ref(urn).platform,
            ]
            detail, paint = " · ".join(filter(None, parts)), Audience.TABLE if is_root else None
            rows.append(Row(parent, rows[parent].depth + 1, catalog.name(urn), detail, child.via, paint))
            add_below(len(rows) - 1, child)

    add_below(0, top)
    notes = ["Each source is shown by its surest path." if ends else "The catalog records no source."]
    if len(ends) > shown:
        notes.append(f"Not shown: {count(len(ends) - shown, 'source')}.")
    if found.blind_spots:
        notes.append(f"{count(len(found.blind_spots), 'blind spot')}: it may have other sources.")
    return rows, notes
