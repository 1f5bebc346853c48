"""The parts of a candidate incident's card: since when, the chart and the suspects."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from analysis.findings.facts import CandidateFacts, EpisodeFacts
from analysis.findings.finding import Case, State
from analysis.incidents.suspects import Suspect
from analysis.wording import count, span
from blocks import impact, kit
from blocks.kit import Json, Part
from blocks.links import Links


def since(case: Case, facts: EpisodeFacts, links: Links) -> Json:
    episode = facts.episode
    share = abs(episode.value / episode.expected - 1) if episode.expected > 0 and episode.value >= 0 else 0
    way = "below" if episode.value < episode.expected else "above"
    size = f"{share:.0%} {way} expected" if 0.01 <= share < 10 else f"{way.capitalize()} expected"
    parts: list[Part] = [f"{size} since ", _moment(episode.alerted_at, facts), ", on "]
    parts += [*links.to_column(facts.asset, facts.column), ". "]
    if episode.superseded and episode.ended_at:
        parts += ["It moved again on ", _moment(episode.ended_at, facts), ", which has a card of its own."]
    elif episode.ended_at and not case.ended_by_verdict:
        parts += [
            kit.emoji("large_green_circle"),
            kit.bold(" Recovered "),
            _moment(episode.ended_at, facts),
            ".",
        ]
    elif case.state is State.OPEN:
        parts.append("Is it an incident?")
    return kit.rich(kit.line(*parts))


def chart(case: Case) -> list[Json]:
    return (
        [kit.image(case.chart, f"A chart against the normal band. {case.finding.title}.")]
        if case.chart
        else []
    )


def suspects(facts: CandidateFacts, max_items: int) -> list[Json]:
    """Numbered as the chart marks them."""
    lines = [
        kit.line(*kit.worded(suspect.change.summary), kit.text(f" ({place(suspect, facts)})", italic=True))
        for suspect in facts.suspects[:max_items]
    ]
    none = "" if facts.suspects else ": unknown" if facts.unknown else ": no recent change upstream"
    ranked = kit.bullets(impact.with_rest(lines, facts.suspects_total), "ordered")
    return [
        kit.rich(kit.line(kit.bold("Suspects"), none), ranked),
        *([kit.footnote(facts.unknown)] if facts.unknown else []),
    ]


def place(suspect: Suspect, facts: CandidateFacts) -> str:
    start, end = facts.began, facts.window.moved_at
    seen = suspect.seen_at or end
    if seen < start:
        when = f"{span(start - seen)} before"
    else:
        when = f"seen {span(seen - end)} after" if seen > end else "around then"
    return f"{count(suspect.hops, 'hop')} upstream, {when}" if suspect.hops else f"same asset, {when}"


def recovery(facts: EpisodeFacts, can_resolve: bool) -> Json:
    ended = _moment(facts.episode.ended_at or facts.episode.alerted_at, facts)
    hint = " Resolve, on the card, closes its incident in DataHub." if can_resolve else ""
    return kit.notice(
        kit.emoji("large_green_circle"), f" {facts.metric.name} is back in its band since ", ended, f".{hint}"
    )


def _moment(at: datetime, facts: EpisodeFacts) -> Json:
    """A day's total belongs to the metric's own date, whatever the reader's time zone."""
    if facts.metric.step < timedelta(hours=23):
        return kit.moment(at)
    local = at.astimezone(ZoneInfo(facts.metric.timezone))
    return kit.text(f"{local:%a} {local.day} {local:%b}")
