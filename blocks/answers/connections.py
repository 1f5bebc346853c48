"""The answers to a question that names several assets."""

from collections.abc import Sequence

from analysis.catalog.catalog import Catalog
from analysis.graph.connection import Connection
from analysis.graph.impact import path_names
from analysis.graph.metric_connection import MetricConnection
from analysis.graph.names import Target
from analysis.wording import listed
from blocks import impact, kit
from blocks.actions import Action, encode_ask
from blocks.answers.prompts import Choice
from blocks.kit import Json, Part
from blocks.links import Links

_MOST_LISTED = 10
_Either = Connection | MetricConnection


def between(
    catalog: Catalog, found: Sequence[_Either], sources: Sequence[Choice], links: Links, provenance: str
) -> Json:
    """States each connection in full, since a bare yes or no could answer another question."""

    def named(target: Target | str) -> list[Part]:
        if isinstance(target, str):
            return [f"the metric {target}"]
        return [*links.to_column(catalog.ref(target.urn), target.column)]

    def told(one: _Either, max_items: int) -> list[Json]:
        verb = kit.bold(f" {_verb(one)} ")
        lines = [kit.line(*named(one.source), verb, *named(one.end), _remark(one))]
        if one.path[1:]:
            path = " → ".join(impact.abridged(path_names(catalog, one.path)))
            lines.append(kit.line(kit.text(path, italic=True)))
        return [kit.rich(*lines), *impact.blind(one.blind_spots, len(one.blind_spots), max_items // 2)]

    def draw(max_items: int) -> list[Json]:
        return [
            *(block for one in found[:max_items] for block in told(one, max_items)),
            *kit.footnotes(kit.left_out(len(found) - max_items, "more pairs not shown.")),
            *_rows(sources[:max_items]),
            kit.footnote(provenance),
        ]

    first = found[0]
    end = first.end if isinstance(first.end, str) else first.end.label(catalog)
    summary = f"{first.source.label(catalog)} {_verb(first)} {end}."
    return kit.message(summary, draw, _MOST_LISTED)


def each(names: Sequence[str], sources: Sequence[Choice], provenance: str) -> Json:
    """Gives the totals of each source's reach."""
    summary = f"You asked about {listed(names, 5)}."

    def draw(max_items: int) -> list[Json]:
        rest = kit.footnotes(kit.left_out(len(sources) - max_items, "more not shown."))
        return [
            kit.paragraph(kit.bold(summary)),
            *_rows(sources[:max_items]),
            *rest,
            kit.footnote(provenance),
        ]

    return kit.message(summary, draw, 2 * _MOST_LISTED)


def _rows(sources: Sequence[Choice]) -> list[Json]:
    return [kit.row(one.label, kit.button("Show all", Action.ASK, encode_ask(one.ask))) for one in sources]


def _verb(one: _Either) -> str:
    if one.path:
        return "may reach" if one.doubt else "reaches"
    return "may or may not reach" if one.blind_spots else "has no recorded path to"


def _remark(one: _Either) -> str:
    if one.path:
        return f", through {one.how}" * bool(one.how) + f": {one.doubt}" * bool(one.doubt) + "."
    return ": no path is recorded, but the lineage has gaps." if one.blind_spots else ", nor the other way."
