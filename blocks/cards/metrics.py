"""The card of a metric's episode, and the notes in its thread."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from analysis.evidence import Tier
from analysis.findings import State
from analysis.findings.finding import Case
from analysis.metrics.facts import Breakdown, Course, EpisodeFacts, Move
from analysis.wording import amount, count, listed
from blocks import evidence, kit, rows
from blocks.cards.incidents import CandidateCard
from blocks.kit import Json, Part
from blocks.links import Links

_LINES_PER_ITEM, _LINES_PER_BLOCK = 20, 40
_COURSES = {
    Course.ONGOING: "still outside the band",
    Course.RECOVERED: "back in the band",
    Course.MOVED_AGAIN: "moved again",
    Course.SETTLED: "stayed at the new level",
}
_ADOPTED = "The new level has lasted six weeks, so the band has followed it since "


class EpisodeCard(CandidateCard[EpisodeFacts]):
    plural = "metrics moved together"

    def symptom(self, case: Case[EpisodeFacts]) -> list[Json]:
        facts = case.facts
        description = f"A chart against the normal band. {case.finding.title}."
        chart = [kit.image(case.chart, description)] if case.chart else []
        largest = [_largest(case, facts.breakdown, self.max_items)] if facts.breakdown else []
        return [_since(case, self.links), *largest, *_measured(facts), *chart]

    def details(self, case: Case[EpisodeFacts], max_items: int) -> list[Json]:
        facts = case.facts
        if facts.breakdown:
            figures = _every_series(case, facts.breakdown, _LINES_PER_ITEM * max_items)
        else:
            figures = [kit.footnote(f"z = (value − expected) / spread = {_by_hand(facts.moves[0])}")]
        return [*_measured(facts), *figures, *super().details(case, max_items)]


def recovery(facts: EpisodeFacts, can_resolve: bool) -> Json:
    ended = _moment(facts.ended_at or facts.started_at, facts)
    hint = " Resolve, on the card, closes its incident in DataHub." if can_resolve else ""
    said = f" {facts.name} is back in its band"
    said += f", in all {len(facts.moves):,} {facts.breakdown.noun}," if facts.breakdown else ""
    return kit.notice(kit.emoji("large_green_circle"), f"{said} since ", ended, f".{hint}")


def settling(facts: EpisodeFacts, is_undecided: bool) -> Json:
    stayed = facts.courses[Course.SETTLED]
    where = f" in {stayed:,} of the {len(facts.moves):,} {facts.breakdown.noun}" if facts.breakdown else ""
    hint = " The card can still be decided." if is_undecided else ""
    said = f"{facts.name} has not returned to its earlier level{where}. {_ADOPTED}"
    return kit.notice(said, _moment(_adopted_at(facts), facts), f".{hint}")


def worsening(case: Case[EpisodeFacts], title: str) -> Json:
    return kit.notice(*rows.mentions(rows.called([case])), f"This has got worse. {title}.")


def _measured(facts: EpisodeFacts) -> list[Json]:
    episode, unit = facts.episode, facts.metric.unit
    if facts.breakdown:
        scores = [move.episode.z for move in facts.moves]
        spread = " to ".join(dict.fromkeys(f"{z:.1f}" for z in (min(scores), max(scores))))
        said = f"z = {spread}. Each left its own normal band."
    else:
        slot = {"daily": " for this time of day", "weekly": " for this time of the week"}.get(
            episode.season, ""
        )
        band = f"The normal band{slot} is {amount(episode.low, unit)} to {amount(episode.high, unit)}"
        said = f"z = {episode.z:.1f}. {band}, after {count(episode.history, 'reading')}."
    lines = [evidence.label(Tier.MEASURED, said)]
    if occasions := list(dict.fromkeys(filter(None, (move.episode.calendar for move in facts.moves)))):
        lines.append(
            kit.line(f"The {'bands allow' if facts.breakdown else 'band allows'} for {listed(occasions)}.")
        )
    return [kit.rich(*lines), *evidence.money(facts.at_risk)]


def _by_hand(move: Move) -> str:
    episode = move.episode
    return f"({episode.value:.6g} − {episode.expected:.6g}) / {episode.spread:.4g} = {episode.z:.1f}"


def _largest(case: Case[EpisodeFacts], breakdown: Breakdown, most: int) -> Json:
    is_mixed = len(case.facts.courses) > 1
    lines = [
        kit.line(said, _course(case, move) if is_mixed else "")
        for said, move in zip(breakdown.lines(most), breakdown.moves, strict=False)
    ]
    if left := len(breakdown.moves) - len(lines):
        lines.append(kit.line(kit.text(f"{left:,} more in Details", italic=True)))
    return kit.rich(
        *_totals(case.facts, breakdown, most), kit.line(kit.bold("Largest moves")), kit.bullets(lines)
    )


def _totals(facts: EpisodeFacts, breakdown: Breakdown, most: int) -> list[Json]:
    """Draws the totals that the title does not give, or that need their date or their extent."""
    unit, lines = facts.metric.unit, []
    for total in breakdown.totals[:most]:
        if breakdown.total and total.at == facts.started_at and not total.left_out:
            continue
        figures = f": {amount(total.value, unit)}, expected {amount(total.expected, unit)}."
        without = f" It leaves out {count(total.left_out, 'segment')} with no reading or no band then."
        name = "Total" if breakdown.total else f"Total of {total.measure}"
        lines.append(
            kit.line(f"{name} on ", _moment(total.at, facts), figures, without * bool(total.left_out))
        )
    return lines


def _every_series(case: Case[EpisodeFacts], breakdown: Breakdown, most: int) -> list[Json]:
    facts, lines = case.facts, []
    for said, move in zip(breakdown.lines(most), breakdown.moves, strict=False):
        since = _moment(move.episode.alerted_at, facts)
        lines.append(kit.line(f"{said}. z = {_by_hand(move)}, on ", since, _course(case, move)))
    lines = kit.with_rest(lines, len(breakdown.moves))
    parts = (lines[start : start + _LINES_PER_BLOCK] for start in range(0, len(lines), _LINES_PER_BLOCK))
    heading = kit.line(kit.bold(f"The {len(breakdown.moves):,} {breakdown.noun}, largest move first"))
    return [
        kit.rich(*_totals(facts, breakdown, _LINES_PER_ITEM), heading),
        *(kit.rich(kit.bullets(part)) for part in parts),
        kit.footnote("z = (value − expected) / spread"),
    ]


def _course(case: Case[EpisodeFacts], move: Move) -> Part:
    if move.course is Course.ONGOING or case.ended_by_verdict:
        return ""
    return kit.text(f" ({_COURSES[move.course]})", italic=True)


def _since(case: Case[EpisodeFacts], links: Links) -> Json:
    facts = case.facts
    parts: list[Part] = [f"{_distance(facts)} since ", _moment(facts.started_at, facts), ", on "]
    parts += [*links.to_column(facts.asset, facts.column), ". ", *_outcome(case)]
    if retracted := len(facts.retracted):
        which = f"{retracted:,} of them" if retracted < len(facts.moves) else "it"
        parts.append(f"Scored again after a restatement or a change of settings, {which} would not alert. ")
    if case.state is State.OPEN and facts.course in (Course.ONGOING, Course.SETTLED):
        parts.append("Is it an incident?")
    return kit.rich(kit.line(*parts))


def _distance(facts: EpisodeFacts) -> str:
    """Says how far it is from what was expected, as in "44% below expected"."""
    directions = {move.fell for move in facts.moves}
    total = facts.breakdown.total if facts.breakdown else None
    value, expected = (
        (total.value, total.expected) if total else (facts.episode.value, facts.episode.expected)
    )
    if len(directions) > 1:
        return "Outside their bands"
    way = "below" if True in directions else "above"
    is_known = (total or not facts.breakdown) and (value < expected) in directions
    share = abs(value / expected - 1) if is_known and expected > 0 and value >= 0 else 0
    size = f"{share:.0%} {way} expected" if 0.01 <= share < 10 else ""
    return f"{size}{' in total' * bool(total)}" if size else f"{way.capitalize()} expected"


def _outcome(case: Case[EpisodeFacts]) -> list[Part]:
    facts, courses, parts = case.facts, case.facts.courses, list[Part]()
    if len(courses) > 1 and not case.ended_by_verdict:
        counted = (f"{courses[course]:,} {words}" for course, words in _COURSES.items() if courses[course])
        parts.append(f"Of the {len(facts.moves):,}: {', '.join(counted)}. ")
    if facts.ended_at is None:
        return parts
    ended = _moment(facts.ended_at, facts)
    if facts.course is Course.SETTLED:
        parts += [_ADOPTED, _moment(_adopted_at(facts), facts), ". "]
    elif facts.course is Course.MOVED_AGAIN and len(courses) == 1:
        parts += ["It moved again on ", ended, ", which has a card of its own. "]
    elif facts.course is Course.RECOVERED and not case.ended_by_verdict:
        parts += [kit.emoji("large_green_circle"), kit.bold(" Recovered "), ended, ". "]
    return parts


def _adopted_at(facts: EpisodeFacts) -> datetime:
    return max(
        move.episode.ended_at for move in facts.moves if move.episode.settled and move.episode.ended_at
    )


def _moment(at: datetime, facts: EpisodeFacts) -> Json:
    """Shows a reading's time, or for a daily metric its own date, whatever the reader's time zone."""
    if facts.metric.step < timedelta(hours=23):
        return kit.moment(at)
    local = at.astimezone(ZoneInfo(facts.metric.timezone))
    return kit.text(f"{local:%a} {local.day} {local:%b}")
