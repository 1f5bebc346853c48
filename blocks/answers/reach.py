"""The answer to what something reaches: in a message, as a file, or under a policy pack."""

from collections.abc import Sequence

from analysis.catalog import urns
from analysis.catalog.assets import Ref
from analysis.catalog.catalog import Catalog
from analysis.gate import GateVerdict
from analysis.graph.impact import MAX_LISTED, Audience, Impact, audience, to_hit
from analysis.graph.reach import Reach
from analysis.policy.exposure import ExposureReport
from analysis.policy.verdict import in_words, overall
from analysis.questions import Ask
from analysis.wording import listed
from blocks import actions, impact, kit
from blocks.actions import Action
from blocks.attachments import to_csv
from blocks.cards.policy import CAUTION, particulars
from blocks.kit import Json, Part
from blocks.links import Links

_HEADER = ("what", "name", "platform", "via", "remark", "hops", "columns", "serving_rule", "path", "urn")


def answer(
    asset: Ref, column: str | None, reached: Impact, links: Links, provenance: str, again: Ask | None = None
) -> Json:
    """Draws what the asset reaches. `again` asks the same, for the buttons that export it."""
    totals = impact.totals(reached.groups)
    verdict = f" reaches {totals}." if totals else " reaches nothing that the catalog records."
    is_unsure = any("possibly" in hit.remark for group in reached.groups for hit in group.hits)
    legend = "“Possibly”: a hop on the way has no column lineage. " if is_unsure else ""
    exports = {Action.CSV: "Full list (CSV)", Action.PICTURE: "Picture of the paths"}
    buttons = [
        kit.button(label, action, actions.encode_ask(again)) for action, label in exports.items() if again
    ]
    controls = [kit.buttons(*buttons)] if buttons and totals else []

    def draw(max_items: int) -> list[Json]:
        headline = kit.paragraph(*links.to_column(asset, column), kit.bold(verdict))
        groups = impact.full(reached, links, max_items)
        return [headline, *groups, kit.footnote(legend + provenance), *controls]

    return kit.message(f"{asset.name}{f'.{column}' if column else ''}{verdict}", draw, MAX_LISTED)


def reach_csv(catalog: Catalog, reach: Reach) -> bytes:
    order = [*Audience, None]
    rows: list[tuple[object, ...]] = [_HEADER]
    for item in sorted(reach.reached, key=lambda item: order.index(audience(item))):
        hit, what = to_hit(catalog, item), audience(item) or urns.entity_type(item.urn)
        route = hit.via, hit.remark, hit.hops, ", ".join(hit.columns), hit.serving_rule, " > ".join(hit.path)
        rows.append((what, hit.asset.name, hit.asset.platform, *route, item.urn))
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
