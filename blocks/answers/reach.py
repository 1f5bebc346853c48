"""The answer to what something reaches: in a message, as a file, or under a policy pack."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import Ref
from analysis.catalog.catalog import Catalog
from analysis.changes.facts import ChangeFacts
from analysis.gate import GateVerdict
from analysis.graph.impact import MAX_LISTED, Audience, Impact, audience, path_names, to_hit
from analysis.graph.metric_reach import ReachedMetrics
from analysis.graph.names import Target
from analysis.graph.reach import Reach
from analysis.policy.exposure import ExposureReport
from analysis.policy.verdict import in_words, overall
from analysis.questions import Ask
from analysis.wording import count, listed
from blocks import actions, impact, kit
from blocks.actions import Action
from blocks.attachments import to_csv
from blocks.cards.policy import CAUTION, particulars
from blocks.kit import Json, Part
from blocks.links import Links

_KINDS: dict[str, Sequence[Audience]] = {
    "model": impact.MODELS,
    "dashboard": (Audience.DASHBOARD, Audience.CHART),
    "table": (Audience.TABLE,),
    "metric": (),
}
_HEADER = ("what", "name", "platform", "via", "remark", "hops", "columns", "serving_rule", "path", "urn")


def answer(
    catalog: Catalog,
    target: Target,
    reached: Impact,
    metrics: ReachedMetrics,
    links: Links,
    provenance: str,
    again: Ask,
) -> Json:
    """Draws what the asset reaches. `again` asks the same, for the buttons that export it."""
    section = _MetricSection(metrics.total, partial(impact.metrics, metrics, catalog, links))
    return _answer(catalog.ref(target.urn), target.column, reached, section, links, provenance, again)


def removal_answer(facts: ChangeFacts, links: Links) -> Json:
    """Draws what a column or table that is gone reached, from its finding."""

    def draw(max_items: int) -> list[Json]:
        names = impact.metric_names(facts.metrics, facts.possible_metrics, facts.hidden_metrics, max_items)
        return [kit.paragraph(kit.bold(count(facts.metrics_total, "metric")), f": {names}")] if names else []

    lost = [name for change in facts.changes for name in change.affected]
    column, section = lost[0] if len(lost) == 1 else None, _MetricSection(facts.metrics_total, draw)
    provenance = "It is gone, so this is what the change reached when it was seen."
    return _answer(facts.asset, column, facts.impact, section, links, provenance)


class _MetricSection(NamedTuple):
    total: int
    draw: Callable[[int], list[Json]]


def _answer(
    asset: Ref,
    column: str | None,
    reached: Impact,
    metrics: _MetricSection,
    links: Links,
    provenance: str,
    again: Ask | None = None,
) -> Json:
    totals = impact.totals(reached.groups, metrics.total)
    verdict = f" reaches {totals}." if totals else " reaches nothing that the catalog records."
    if totals and again and again.note in _KINDS:
        reached, metrics, verdict = _of_one_kind(again.note, reached, metrics, totals)
    is_unsure = any("possibly" in hit.remark for group in reached.groups for hit in group.hits)
    legend = "“Possibly”: a hop on the way has no column lineage. " if is_unsure else ""
    exports = {Action.CSV: "Full list (CSV)", Action.PICTURE: "Picture of the paths"}
    buttons = [
        kit.button(label, action, actions.encode_ask(again)) for action, label in exports.items() if again
    ]
    controls = [kit.buttons(*buttons)] if buttons and totals else []

    def draw(max_items: int) -> list[Json]:
        headline = kit.paragraph(*links.to_column(asset, column), kit.bold(verdict))
        groups = impact.full(reached, links, max_items, metrics.draw(max_items))
        return [headline, *groups, kit.footnote(legend + provenance), *controls]

    return kit.message(f"{asset.name}{f'.{column}' if column else ''}{verdict}", draw, MAX_LISTED)


def _of_one_kind(
    kind: str, reached: Impact, metrics: _MetricSection, totals: str
) -> tuple[Impact, _MetricSection, str]:
    """Narrows the answer to the kind that was asked for. If it reaches none, all the rest is shown."""
    groups = tuple(group for group in reached.groups if group.audience in _KINDS[kind])
    kept = metrics if kind == "metric" else _MetricSection(0, lambda _: [])
    if not (own := impact.totals(groups, kept.total)):
        return reached, metrics, f" reaches no {kind} that the catalog records, but {totals}."
    return (
        replace(reached, groups=groups),
        kept,
        f" reaches {own}." + f" In all it reaches {totals}." * (own != totals),
    )


def reach_csv(catalog: Catalog, reach: Reach, metrics: ReachedMetrics) -> bytes:
    order = [*Audience, None]
    rows: list[tuple[object, ...]] = [_HEADER]
    for item in sorted(reach.reached, key=lambda item: order.index(audience(item))):
        hit, what = to_hit(catalog, item), audience(item) or urns.entity_type(item.urn)
        route = hit.via, hit.remark, hit.hops, ", ".join(hit.columns), hit.serving_rule, " > ".join(hit.path)
        rows.append((what, hit.asset.name, hit.asset.platform, *route, item.urn))
    for found in metrics.hits:
        path = " > ".join([*path_names(catalog, found.path), found.name])
        route = found.via, found.remark, found.hops, ", ".join(found.columns), "", path
        rows.append(("metric", found.name, "", *route, ""))
    if metrics.hidden:
        rows.append(("metric", impact.metric_names((), (), metrics.hidden, 0), *[""] * 8))
    rows += (("blind spot", "", "", "", summary, *[""] * 5) for summary in metrics.blind_spots)
    for spot in reach.blind_spots:
        rows.append(("blind spot", catalog.name(spot.urn), "", "", spot.summary, "", "", "", "", spot.urn))
    return to_csv(rows)


def policy_answer(
    asset: Ref, column: str | None, packs: Sequence[str], found: ExposureReport, links: Links, provenance: str
) -> Json:
    """Draws the restricted attributes that the asset takes to serving models."""
    is_blocked = overall(found.exposures) is GateVerdict.BLOCKED
    dot = (
        "red_circle"
        if is_blocked
        else "warning"
        if found.reaching or found.is_in_doubt
        else "large_green_circle"
    )
    said = f": {in_words(found)} under {listed(packs)}"
    takes = "is not known to take a" if found.is_in_doubt else "takes no"
    quiet = [] if found.exposures else [kit.paragraph(f"It {takes} restricted attribute to a serving model.")]

    def draw(max_items: int) -> list[Json]:
        told = [
            kit.rich(kit.worded_line(path.summary, bold=True), kit.bullets(particulars(path, links)))
            for path in found.exposures[:max_items]
        ]
        left = kit.left_out(len(found.exposures) - max_items, "more not shown. ")
        return [
            kit.paragraph(kit.emoji(dot), " ", *links.to_column(asset, column), kit.bold(said)),
            *(*quiet, *told, *impact.blind(found.blind_spots, len(found.blind_spots), max_items)),
            kit.footnote(f"{left}{CAUTION} {provenance}"),
        ]

    return kit.message(f"{asset.name}{f'.{column}' if column else ''}{said}.", draw, 5)


def which_pack(typed: str, known: Sequence[str]) -> Json:
    problem: list[Part] = ["There is no pack ", kit.code(typed), ". "] if typed else []
    return kit.notice(*problem, "Name one of ", *kit.joined([[kit.code(name)] for name in known[:20]]), ".")
