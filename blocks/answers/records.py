"""Messages about the team's record: the ranking, an asset's history and a report of an incident."""

from collections import Counter
from collections.abc import Sequence

from analysis.catalog.assets import Ref
from analysis.evidence.risk import DAYS, Ranked
from analysis.evidence.words import percent
from analysis.findings.overview import Happening, Moment
from analysis.wording import count, listed
from blocks import impact, kit
from blocks.kit import Json
from blocks.links import Links

_MOST_BEHIND = 3
_ICONS = {Happening.CHANGE: "white_circle", Happening.FINDING: "mag", Happening.INCIDENT: "red_circle"}


def risk(ranked: Sequence[Ranked], links: Links, provenance: str, most: int = 10) -> Json:
    if not ranked:
        return kit.notice(
            "No model in the catalog is serving. The rules for that are under [serving] in the settings."
        )
    title = f"Chance of an incident in the next {DAYS} days"
    at_risk = [item for item in ranked if item.behind or item.incidents]
    rest = [item for item in ranked if not (item.behind or item.incidents)]
    calm = {"No pending change reaches": [item for item in rest if item.chance == 0]}
    calm["Unknown, with no table upstream:"] = [item for item in rest if item.chance is None]

    def draw(max_items: int) -> list[Json]:
        blocks = [
            kit.rich(kit.line(kit.bold(title))),
            *(_ranked(each, links) for each in at_risk[:max_items]),
        ]
        for words, items in calm.items():
            if items:
                linked = impact.names([[links.to(item.model)] for item in items[:max_items]], len(items))
                blocks.append(kit.rich(kit.line(f"{words} ", *linked)))
        left = len(at_risk) - max_items
        note = f"{left:,} more at lower risk not shown. " if left > 0 else ""
        note += f"Only from the changes seen; a Baseline rate is an assumption. {provenance}"
        return [*blocks, kit.footnote(note)]

    first = f" First: {at_risk[0].model.name}, {percent(at_risk[0].chance or 0)}." if at_risk else ""
    return kit.message(f"{title}.{first}", draw, most)


def history(asset: Ref, moments: Sequence[Moment], links: Links, provenance: str) -> Json:
    tally = Counter(moment.kind for moment in moments)
    summary = listed([count(tally[kind], kind) for kind in Happening]) if moments else "nothing on record"

    def draw(max_items: int) -> list[Json]:
        shown = moments[max(len(moments) - max_items, 0) :]
        left = f"{len(moments) - len(shown):,} earlier not shown; “headwater history” lists all. " * (
            len(shown) < len(moments)
        )
        heading = kit.rich(kit.line(links.to(asset), kit.bold(f": {summary}")))
        return [heading, *(kit.rich(_moment(moment)) for moment in shown), kit.footnote(left + provenance)]

    return kit.message(f"{asset.name}: {summary}.", draw, 25)


def reported(is_new: bool) -> Json:
    if is_new:
        return kit.notice(
            "I have posted it as a card. It is recorded once an approver confirms it and names the cause."
        )
    return kit.notice("That incident has been reported already.")


def how_to_report(command: str, problem: str = "") -> Json:
    example = kit.code(f"{command} incident orders.amount on 2026-03-02: refunds were counted twice")
    return kit.notice(f"{problem}Name the asset, and if you like the day and what happened: ", example)


def _ranked(item: Ranked, links: Links) -> Json:
    lines = []
    for part in item.behind[:_MOST_BEHIND]:
        evidence = part.evidence
        record = f", {evidence.harmful} of {evidence.samples}" if evidence.samples else ""
        remark = kit.text(f" ({percent(part.chance)}; {evidence.tier}{record})", italic=True)
        lines.append(kit.line(*kit.worded(part.past.change.summary), remark))
    ongoing = [
        kit.line(kit.bold("Open incident: "), kit.link(case.finding.title, case.url))
        for case in item.incidents[:_MOST_BEHIND]
    ]
    heading = kit.line(
        "" if item.chance is None else kit.bold(f"{percent(item.chance)} "), links.to(item.model)
    )
    total = len(item.incidents) + len(item.behind)
    return kit.rich(heading, kit.bullets(impact.with_rest([*ongoing, *lines], total)))


def _moment(moment: Moment) -> Json:
    icon, label = kit.emoji(_ICONS[moment.kind]), moment.kind.capitalize()
    kind = kit.link(label, moment.url) if moment.url else kit.bold(label)
    return kit.line(icon, " ", kit.moment(moment.at), " ", kind, " · ", *kit.worded(moment.summary))
