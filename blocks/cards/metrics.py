"""The card of a metric's episode, and the note on its recovery."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from analysis.evidence import Tier
from analysis.findings import State
from analysis.findings.finding import Case
from analysis.metrics.facts import EpisodeFacts
from analysis.wording import amount, count
from blocks import evidence, kit
from blocks.cards.incidents import CandidateCard
from blocks.kit import Json, Part
from blocks.links import Links


class EpisodeCard(CandidateCard[EpisodeFacts]):
    plural = "metrics moved together"

    def symptom(self, case: Case[EpisodeFacts]) -> list[Json]:
        description = f"A chart against the normal band. {case.finding.title}."
        chart = [kit.image(case.chart, description)] if case.chart else []
        return [_since(case, self.links), *_measured(case.facts), *chart]

    def details(self, case: Case[EpisodeFacts], max_items: int) -> list[Json]:
        return [*_measured(case.facts), _by_hand(case.facts), *super().details(case, max_items)]


def _measured(facts: EpisodeFacts) -> list[Json]:
    episode, unit = facts.episode, facts.metric.unit
    slot = {"daily": " for this time of day", "weekly": " for this time of the week"}.get(episode.season, "")
    band = f"The normal band{slot} is {amount(episode.low, unit)} to {amount(episode.high, unit)}"
    said = f"z = {episode.z:.1f}. {band}, after {count(episode.history, 'reading')}."
    return [kit.rich(evidence.label(Tier.MEASURED, said)), *evidence.money(facts.at_risk)]


def _by_hand(facts: EpisodeFacts) -> Json:
    episode = facts.episode
    sums = f"({episode.value:.6g} − {episode.expected:.6g}) / {episode.spread:.4g} = {episode.z:.1f}"
    return kit.footnote(f"z = (value − expected) / spread = {sums}")


def _since(case: Case[EpisodeFacts], links: Links) -> Json:
    facts, episode = case.facts, case.facts.episode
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


def recovery(facts: EpisodeFacts, can_resolve: bool) -> Json:
    ended = _moment(facts.episode.ended_at or facts.episode.alerted_at, facts)
    hint = " Resolve, on the card, closes its incident in DataHub." if can_resolve else ""
    return kit.notice(
        kit.emoji("large_green_circle"), f" {facts.metric.name} is back in its band since ", ended, f".{hint}"
    )


def _moment(at: datetime, facts: EpisodeFacts) -> Json:
    """Shows a reading's time, or for a daily metric its own date, whatever the reader's time zone."""
    if facts.metric.step < timedelta(hours=23):
        return kit.moment(at)
    local = at.astimezone(ZoneInfo(facts.metric.timezone))
    return kit.text(f"{local:%a} {local.day} {local:%b}")
