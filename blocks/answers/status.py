"""Answers on how things stand now: an asset's verdict, a metric's latest reading, and the four lists."""

import re
from collections.abc import Sequence

from analysis.catalog.assets import Ref
from analysis.questions import Ask, Intent
from analysis.status import Reason, Status, Trust
from analysis.status.listing import Listing, Outcome
from analysis.status.metrics import MetricStatus
from analysis.wording import shortened
from blocks import kit
from blocks.actions import Action, encode_ask
from blocks.attachments import Attachment
from blocks.chart import Panel, chart_png
from blocks.kit import Json, Part
from blocks.links import Links

_MOST_REASONS, _MOST_LISTED, _MOST_PANELS = 5, 10, 3
_ICONS = {Trust.NO: "red_circle", Trust.UNKNOWN: "large_yellow_circle", Trust.YES: "large_green_circle"}
_TRUST = {Outcome.FOUND: Trust.NO, Outcome.UNKNOWN: Trust.UNKNOWN, Outcome.NONE: Trust.YES}
_UNKNOWN = "In doubt or unknown"


def asset(status: Status, links: Links, provenance: str) -> Json:
    return kit.message(status.summary, lambda most: _verdict(status, links, provenance, most), _MOST_REASONS)


def metric(found: MetricStatus, links: Links, provenance: str) -> Json:
    segments = found.series if len(found.series) > 1 else ()
    button = kit.button("Chart", Action.PICTURE, encode_ask(Ask(Intent.STATUS, (found.name,))))

    def draw(max_items: int) -> list[Json]:
        lines = (kit.line(one.summary) for one in segments[:max_items])
        *verdict, note = _verdict(found.status, links, provenance, max_items)
        opening = kit.rich(kit.line(kit.bold(found.summary)), kit.shortlist(lines, len(segments)))
        return [opening, *verdict, *([kit.buttons(button)] if found.series else []), note]

    return kit.message(f"{found.summary} {found.status.verdict}.", draw, _MOST_REASONS)


def chart(found: MetricStatus) -> Attachment:
    """Draws the metric against its band, or its segments that are doing worst."""
    panels = [
        Panel(one.name, one.unit, one.timezone, one.points, [one.episode] if one.episode else [])
        for one in found.series[:_MOST_PANELS]
    ]
    return Attachment.named(found.name, "png", found.name, chart_png(panels))


def listing(found: Listing, links: Links, provenance: str) -> Json:
    hits, unknown = found.having(Trust.NO), [*found.having(Trust.UNKNOWN), *found.gaps]
    told = [one for one in (*hits, *unknown) if f"{one.summary}." in found.summary][:1]
    opening = [kit.emoji(_ICONS[_TRUST[found.outcome]]), " ", *_linked(found.summary, found.subject, links)]

    def draw(max_items: int) -> list[Json]:
        return [
            kit.paragraph(*opening, *(part for one in told for part in _card(one))),
            *_reasons(
                "Also" if told else "Found", [one for one in hits if one not in told], links, max_items
            ),
            *_reasons(_UNKNOWN, [one for one in unknown if one not in told], links, (max_items + 1) // 2),
            kit.footnote(_not_covered(found.unchecked, max_items) + provenance),
        ]

    return kit.message(found.summary, draw, _MOST_LISTED)


def _headline(status: Status, links: Links) -> list[Part]:
    said = _linked(f"{status.verdict}.", status.subject, links, bold=True)
    return [kit.emoji(_ICONS[status.trust]), " ", *said]


def _verdict(status: Status, links: Links, provenance: str, max_items: int) -> list[Json]:
    against, unknown = (
        [one for one in status.reasons if one.trust is each] for each in (Trust.NO, Trust.UNKNOWN)
    )
    checked = () if against else status.checked
    return [
        kit.paragraph(*_headline(status, links)),
        *_reasons("Why", against, links, max_items),
        *_reasons(_UNKNOWN, unknown, links, max_items // 2 if against else max_items),
        *kit.titled_list("Checked", map(kit.worded_line, checked[: max_items + 1]), len(checked)),
        kit.footnote(_not_covered(status.unchecked, max_items) + provenance),
    ]


def _reasons(title: str, reasons: Sequence[Reason], links: Links, max_items: int) -> list[Json]:
    lines = (kit.line(*_linked(one.summary, one.asset, links), *_card(one)) for one in reasons[:max_items])
    return kit.titled_list(title, lines, len(reasons))


def _card(reason: Reason) -> list[Part]:
    """Says what has become of a reason's finding, and links to its card."""
    said = ", ".join(filter(None, [reason.severity, reason.remark]))
    remark: list[Part] = [kit.text(f" ({said})", italic=True)] if said else []
    return [*remark, " · ", kit.link("card", reason.url)] if reason.url else remark


def _linked(sentence: str, asset: Ref | None, links: Links, **style: bool) -> list[Part]:
    """Links the asset's name where the sentence first has it as a word, outside code."""
    found = re.search(rf"(?<!\w){re.escape(asset.name)}(?!\w)", sentence) if asset and asset.urn else None
    if not (asset and found) or sentence.count("`", 0, found.start()) % 2:
        return kit.worded(sentence, **style)
    ends = (sentence[: found.start()], sentence[found.end() :])
    before, after = (kit.worded(text, **style) if text else [] for text in ends)
    return [*before, links.to(asset), *after]


def _not_covered(unchecked: Sequence[str], max_items: int) -> str:
    shown = [shortened(one, 110) for one in unchecked[: max_items + 1]]
    shown += filter(None, [kit.left_out(len(unchecked) - len(shown), "more")])
    return f"Not covered: {'. '.join(shown)}.\n" if shown else ""
