"""The answer to what something reaches, and its full list as a file."""

from analysis.catalog import urns
from analysis.catalog.assets import Ref
from analysis.catalog.catalog import Catalog
from analysis.graph.impact import MAX_LISTED, Audience, Impact, audience, to_hit
from analysis.graph.reach import Reach
from analysis.questions import Ask
from analysis.wording import count, listed
from blocks import actions, impact, kit
from blocks.actions import Action
from blocks.kit import Json
from blocks.links import Links
from blocks.spreadsheets import to_csv

_HEADER = ("what", "name", "platform", "via", "remark", "hops", "columns", "serving_rule", "path", "urn")


def answer(
    asset: Ref, column: str | None, reached: Impact, links: Links, provenance: str, again: Ask | None = None
) -> Json:
    """Draws what the asset reaches. `again` asks the same, for the buttons that export it."""
    totals = listed([count(group.total, group.audience) for group in reached.groups], len(Audience))
    verdict = f" reaches {totals}." if totals else " reaches nothing that the catalog records."
    hits = [hit for group in reached.groups for hit in group.hits]
    legend = "“Possibly”: a hop on the way has no column lineage. " * any(
        "possibly" in hit.remark for hit in hits
    )
    exports = {Action.CSV: "Full list (CSV)", Action.PICTURE: "Picture of the paths"}
    buttons = [
        kit.button(label, action, actions.encode_ask(again)) for action, label in exports.items() if again
    ]
    controls = [kit.buttons(*buttons)] if buttons and totals else []

    def draw(max_items: int) -> list[Json]:
        headline = kit.rich(kit.line(*links.to_column(asset, column), kit.bold(verdict)))
        return [
            headline,
            *impact.full(reached, links, max_items),
            kit.footnote(legend + provenance),
            *controls,
        ]

    return kit.message(f"{asset.name}{f'.{column}' if column else ''}{verdict}", draw, MAX_LISTED)


def reach_csv(catalog: Catalog, reach: Reach) -> bytes:
    order = [*Audience, None]
    rows: list[tuple[object, ...]] = [_HEADER]
    for item in sorted(reach.reached, key=lambda item: order.index(audience(item))):
        hit, what = to_hit(catalog, item), audience(item) or urns.entity_type(item.urn)
        route = (
            hit.via,
            hit.remark,
            hit.hops,
            ", ".join(hit.columns),
            hit.serving_rule,
            " > ".join(hit.path),
        )
        rows.append((what, hit.asset.name, hit.asset.platform, *route, item.urn))
    for spot in reach.blind_spots:
        rows.append(("blind spot", catalog.name(spot.urn), "", "", spot.summary, "", "", "", "", spot.urn))
    return to_csv(rows)
