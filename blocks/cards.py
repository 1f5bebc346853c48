"""A finding's card, as a function of its stored state."""

from collections.abc import Sequence

from analysis.changes import Change
from analysis.findings import BaselineFacts, Case, ChangeFacts, EpisodeFacts, Severity
from analysis.impact import Impact
from analysis.suspects import Suspect
from analysis.wording import count, listed, span
from blocks import decision, evidence, impact, kit, origin
from blocks.actions import Action
from blocks.kit import Json, Part
from blocks.links import Links

_ROOM = 3
_DOTS = {
    Severity.CRITICAL: "red_circle",
    Severity.HIGH: "large_orange_circle",
    Severity.MEDIUM: "large_yellow_circle",
    Severity.LOW: "white_circle",
}


def card(case: Case, links: Links, command: str) -> Json:
    match facts := case.finding.facts:
        case BaselineFacts():
            summary = f"{case.finding.title}: {_counts(facts)}."
            return kit.message(summary, lambda room: _baseline(case, facts, links, command, room), 5)
        case ChangeFacts():
            summary = _summary(case, facts.evidence.tier, facts.impact)
            return kit.message(summary, lambda room: _change(case, facts, links, room), _ROOM)
        case EpisodeFacts():
            summary = _summary(case, "Measured", facts.impact)
            return kit.message(summary, lambda room: _episode(case, facts, links, room), _ROOM)


def simplest(case: Case) -> Json:
    """For a workspace that refuses the card's blocks: its summary and its buttons."""
    accept = Action.CONFIRM if isinstance(case.finding.facts, EpisodeFacts) else Action.APPROVE
    plan = decision.in_words(case.finding.plan)
    words = f"{case.finding.title}.{decision.status(case)}" + (
        f" Its writes to DataHub: {plan}." if plan else ""
    )
    controls = [] if isinstance(case.finding.facts, BaselineFacts) else decision.foot(case, accept)[-1:]
    return kit.message(words, lambda _: [{"type": "section", "text": kit.plain(words, 2000)}, *controls])


def recovery(facts: EpisodeFacts) -> Json:
    ended = facts.episode.ended_at or facts.episode.alerted_at
    return kit.notice(
        kit.emoji("large_green_circle"), f" {facts.metric} is back in its band since ", kit.moment(ended), "."
    )


def undone(change: Change) -> Json:
    return kit.notice(kit.emoji("large_green_circle"), " Undone. ", *kit.worded(change.summary))


def suspect_line(suspect: Suspect, facts: EpisodeFacts) -> Json:
    return kit.line(
        *kit.worded(suspect.change.summary), kit.text(f" ({suspect_place(suspect, facts)})", italic=True)
    )


def suspect_place(suspect: Suspect, facts: EpisodeFacts) -> str:
    seen, start, end = (
        suspect.seen_at or facts.window.moved_at,
        facts.episode.alerted_at,
        facts.window.moved_at,
    )
    when = (
        f"{span(start - seen)} before"
        if seen < start
        else f"seen {span(seen - end)} after"
        if seen > end
        else "during that reading"
    )
    return f"{count(suspect.hops, 'hop')} upstream, {when}" if suspect.hops else f"same asset, {when}"


def _summary(case: Case, tier: str, reached: Impact) -> str:
    finding = case.finding
    reaches = listed([count(group.total, group.audience) for group in reached.groups[:3]])
    evidence_and_reach = f"Evidence: {tier}." + (f" Reaches {reaches}." if reaches else "")
    return f"{finding.severity.capitalize()}: {finding.title}. {evidence_and_reach}{decision.status(case)}"


def _headline(case: Case, *parts: Part) -> Json:
    severity = case.finding.severity
    return kit.line(kit.emoji(_DOTS[severity]), kit.bold(f" {severity.capitalize()}"), " · ", *parts)


def _owners(owners: Sequence[str]) -> Json:
    return kit.rich(kit.line(kit.bold("Owner: "), listed(owners) or "none recorded in DataHub"))


def _change(case: Case, facts: ChangeFacts, links: Links, room: int) -> list[Json]:
    first, *rest = (change.summary.removeprefix(f"{facts.asset.name}: ") for change in facts.changes)
    others = impact.with_rest([kit.line(*kit.worded(summary)) for summary in rest[:room]], len(rest))
    return [
        kit.rich(
            _headline(case, links.to(facts.asset), ": ", *kit.worded(first, bold=True)), kit.bullets(others)
        ),
        evidence.precedent(facts.evidence),
        impact.brief(facts.impact, links, room),
        _owners(facts.owners),
        *([kit.rich(origin.line(facts.origin))] if facts.origin and facts.origin.commit else []),
        *decision.foot(case, Action.APPROVE),
    ]


def _episode(case: Case, facts: EpisodeFacts, links: Links, room: int) -> list[Json]:
    episode = facts.episode
    when: list[Part] = [", since ", kit.moment(episode.alerted_at)]
    if episode.ended_at:
        when += [". ", kit.bold("Recovered"), " ", kit.moment(episode.ended_at)]
    suspects = [suspect_line(suspect, facts) for suspect in facts.suspects[:room]]
    none = "unknown" if facts.unknown else "no recent change upstream"
    return [
        kit.rich(_headline(case, kit.bold(case.finding.title))),
        kit.rich(kit.line("Candidate incident on ", *links.to_column(facts.asset, facts.column), *when)),
        evidence.measured(facts),
        kit.rich(
            kit.line(kit.bold("Suspects"), "" if facts.suspects else f": {none}"),
            kit.bullets(impact.with_rest(suspects, facts.suspects_total)),
        ),
        *([kit.footnote(facts.unknown)] if facts.unknown else []),
        *([impact.brief(facts.impact, links, room)] if facts.asset.urn else []),
        _owners(facts.owners),
        *decision.foot(case, Action.CONFIRM),
    ]


def _counts(facts: BaselineFacts) -> str:
    return (
        listed([count(number, noun) for noun, number in facts.counts], len(facts.counts)) or "no assets yet"
    )


def _baseline(case: Case, facts: BaselineFacts, links: Links, command: str, room: int) -> list[Json]:
    models = [[links.to(model)] for model in facts.serving[:room]]
    lines = [
        kit.line(_counts(facts)),
        kit.line(
            count(facts.serving_total, "serving model"),
            *([": ", *impact.names(models, facts.serving_total)] if models else []),
        ),
    ]
    if facts.derived_tables:
        derived = count(facts.derived_tables, "derived table")
        lines.append(kit.line(f"Column lineage is recorded for {facts.with_column_lineage:,} of {derived}"))
    return [
        kit.rich(kit.line(kit.emoji("mag"), kit.bold(f" {case.finding.title}")), kit.bullets(lines)),
        *impact.blind(facts.blind_spots, facts.blind_total, room),
        kit.footnote(
            f"This is the baseline: only what changes from now on is posted. Try {command} reach table.column"
        ),
    ]
