"""Answers from the team's record: the ranking, the suspects, an asset's history and a new report."""

from collections import Counter
from collections.abc import Sequence

from analysis.catalog.assets import Ref
from analysis.evidence.risk import DAYS, Ranked
from analysis.evidence.words import percent
from analysis.findings import State
from analysis.findings.concerns import Concern
from analysis.findings.overview import Happening, Moment
from analysis.incidents.why import Why, describe
from analysis.measuring.words import revert_words
from analysis.wording import count, listed, sentence
from blocks import evidence, impact, kit, measured, rows
from blocks.kit import Json, Part
from blocks.links import Links

_MOST_BEHIND = 3
_ICONS = {Happening.CHANGE: "white_circle", Happening.FINDING: "mag", Happening.INCIDENT: "red_circle"}


def risk(ranked: Sequence[Ranked], links: Links, provenance: str, most: int = 10) -> Json:
    if not ranked:
        return kit.notice(
            "No model in the catalog is serving. The rules for that are under [serving] in the settings."
        )
    title = f"Chance of an incident in the next {DAYS} days"
    at_risk = [item for item in ranked if item.is_of_concern]
    rest = [item for item in ranked if not item.is_of_concern]
    calm = {
        "No pending change reaches": [item for item in rest if item.chance == 0],
        "Unknown, with no table upstream:": [item for item in rest if item.chance is None],
    }

    def draw(max_items: int) -> list[Json]:
        blocks = [kit.paragraph(kit.bold(title)), *(_ranked(each, links) for each in at_risk[:max_items])]
        for words, items in calm.items():
            if items:
                linked = impact.names([[links.to(item.model)] for item in items[:max_items]], len(items))
                blocks.append(kit.paragraph(f"{words} ", *linked))
        note = kit.left_out(len(at_risk) - max_items, "more at lower risk not shown. ")
        note += f"Only from the changes seen; a Baseline rate is an assumption. {provenance}"
        return [*blocks, kit.footnote(note)]

    first = "".join(f" First: {item.model.name}{_chance(item, ', {}')}." for item in at_risk[:1])
    return kit.message(f"{title}.{first}", draw, most)


def suspects(why: Why, links: Links, provenance: str) -> Json:
    """Answers "why" with what moved, and the changes that may have caused it."""
    is_tried = any(each.revert and each.revert.restores is not None for each in why.suspects)
    caution = "Suspects are ranked by lineage, timing and precedent. None is proven. " if why.suspects else ""
    caution = "Suspects are ranked by what reverting each in the warehouse does. " if is_tried else caution

    def draw(max_items: int) -> list[Json]:
        moved = kit.shortlist(map(kit.worded_line, why.moved[: max_items + 1]), len(why.moved))
        blocks = [kit.rich(kit.line(links.to(why.subject), kit.bold(f": {why.verdict}")), moved)]
        blocks += _concerns(why.concerns, max_items)
        blocks += (
            measured.proof(why.proof, why.suspects, why.move) if why.proof and not why.proof.reason else []
        )
        for fault in why.faults[:max_items]:
            place = kit.line(links.to(fault.asset), f", {fault.place}, from ", kit.moment(fault.began))
            blocks.append(kit.rich(kit.line(kit.bold("Suspect: "), fault.summary), kit.bullets([place])))
        for number, suspect in enumerate(why.suspects[:max_items], 1):
            seen: list[Part] = [", seen ", kit.moment(suspect.seen_at)] if suspect.seen_at else []
            facts = [kit.line(*kit.worded(describe(suspect)), *seen)]
            if suspect.revert:
                facts.insert(0, kit.worded_line(sentence(revert_words(suspect.revert, why.move))))
            if origin := suspect.origin:
                facts += [kit.line(kit.code(origin.file))] if origin.commit else []
                facts.append(evidence.commit_line(origin))
            heading = kit.line(kit.bold(f"Suspect {number}: "), *kit.worded(suspect.change.summary))
            blocks.append(kit.rich(heading, kit.bullets(facts)))
        blocks += impact.blind(why.unknowns, len(why.unknowns), max_items)
        weaker = kit.left_out(len(why.suspects) - max_items, "weaker suspects not shown. ")
        return [*blocks, kit.footnote(weaker + caution + provenance)]

    summaries = [*(suspect.change.summary for suspect in why.suspects), *(one.summary for one in why.faults)]
    first = f" First: {summaries[0]}." if summaries else ""
    return kit.message(f"{why.subject.name}: {why.verdict}.{first}{_in_doubt(why.concerns)}", draw, 5)


def history(
    asset: Ref, moments: Sequence[Moment], doubts: Sequence[Concern], links: Links, provenance: str
) -> Json:
    tally = Counter(moment.kind for moment in moments)
    summary = listed([count(tally[kind], kind) for kind in Happening]) if moments else "nothing on record"
    summary = "in doubt, with no change of its own on record" if doubts and not moments else summary

    def draw(max_items: int) -> list[Json]:
        shown = moments[max(len(moments) - max_items, 0) :]
        left = kit.left_out(len(moments) - max_items, "earlier not shown; “headwater history” lists all. ")
        heading = kit.paragraph(links.to(asset), kit.bold(f": {summary}"))
        linked = {moment.url for moment in shown if moment.url}
        others = [one for one in doubts if one.url not in linked]
        return [
            heading,
            *_concerns(others, max_items // 5 + 1),
            *(kit.rich(_moment(moment)) for moment in shown),
            kit.footnote(left + provenance),
        ]

    return kit.message(f"{asset.name}: {summary}.{_in_doubt(doubts)}", draw, 25)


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
    chance = kit.bold(figure) if (figure := _chance(item, "{} ")) else ""
    shown = [*ongoing, *map(_concern, item.concerns[:_MOST_BEHIND]), *lines]
    total = len(item.incidents) + len(item.concerns) + len(item.behind)
    return kit.rich(kit.line(chance, links.to(item.model)), kit.shortlist(shown, total))


def _chance(item: Ranked, pattern: str) -> str:
    """The chance is of changes alone, and 0% beside a leak or a recall would read as an all-clear."""
    return pattern.format(percent(item.chance)) if item.behind and item.chance is not None else ""


def _concern(one: Concern) -> Json:
    summary = one.summary.replace("`", "")
    state = "not yet decided" if one.state in (State.OPEN, State.ENDORSED) else one.state
    named = kit.link(summary, one.url) if one.url else summary
    return kit.line(kit.emoji(rows.DOTS[one.severity]), " ", named, kit.text(f" ({state})", italic=True))


def _concerns(found: Sequence[Concern], max_items: int) -> list[Json]:
    heading = f"In doubt now, by {count(len(found), 'finding')}"
    return kit.titled_list(heading, map(_concern, found[:max_items]), len(found))


def _in_doubt(found: Sequence[Concern]) -> str:
    return f" In doubt now: {found[0].summary}." if found else ""


def _moment(moment: Moment) -> Json:
    icon, label = kit.emoji(_ICONS[moment.kind]), moment.kind.capitalize()
    kind = kit.link(label, moment.url) if moment.url else kit.bold(label)
    return kit.line(icon, " ", kit.moment(moment.at), " ", kind, " · ", *kit.worded(moment.summary))
