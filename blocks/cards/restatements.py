"""The card of a metric whose history was restated, and the notes in its thread."""

from analysis.evidence import Tier
from analysis.findings import State
from analysis.findings.finding import Case
from analysis.restatements.facts import RestatementFacts
from analysis.wording import amount, count
from blocks import evidence, kit
from blocks.cards.incidents import CandidateCard
from blocks.kit import Json, Part

_EFFECTS = {
    State.EXPECTED: "The new history is accepted, and a later change is measured against it.",
    State.FALSE_ALARM: "The new history is accepted, and a restatement of this size will no longer alert.",
}
_SEGMENTS_ON_A_CARD = 5


class RestatementCard(CandidateCard[RestatementFacts]):
    plural = "metrics were restated together"

    def symptom(self, case: Case[RestatementFacts]) -> list[Json]:
        facts = case.facts
        parts: list[Part] = ["Past values changed on ", *self.links.to_column(facts.asset, facts.column)]
        parts += [", seen ", kit.moment(facts.seen_at), ". "]
        if facts.repaired_at:
            parts += [
                kit.emoji("large_green_circle"),
                kit.bold(" Repaired "),
                kit.moment(facts.repaired_at),
                ".",
            ]
        elif case.state is State.OPEN:
            parts.append("Is it an incident?")
        description = f"A chart of the history before and after. {case.finding.title}."
        chart = [kit.image(case.chart, description)] if case.chart else []
        return [kit.paragraph(*parts), _measured(facts), *chart, *_segments(facts, _SEGMENTS_ON_A_CARD)]

    def details(self, case: Case[RestatementFacts], max_items: int) -> list[Json]:
        return [_measured(case.facts), *_segments(case.facts, max_items), *super().details(case, max_items)]

    def effect(self, outcome: State) -> str:
        return _EFFECTS.get(outcome, "")


def repaired(facts: RestatementFacts, can_resolve: bool) -> Json:
    hint = " Resolve, on the card, closes its incident in DataHub." if can_resolve else ""
    return kit.notice(kit.emoji("large_green_circle"), f" The history of {facts.metric} is restored.{hint}")


def changed_again(facts: RestatementFacts) -> Json:
    return kit.notice(
        f"The history of {facts.metric} has changed again. Against the accepted one, {facts.summary}."
    )


def _measured(facts: RestatementFacts) -> Json:
    told = facts.restatement
    before, after = amount(told.before, facts.unit), amount(told.after, facts.unit)
    article = "an" if facts.period == "hour" else "a"
    said = f"{facts.dates} averaged {before} {article} {facts.period}"
    said += f" in {count(told.segments_restated, 'segment')}" if told.segments_restated else ""
    said += "." if told.vanished == told.periods else f", and now {after}."
    for number, one, many in (
        (told.vanished, "has no row any more", "have no row any more"),
        (told.zeroed, "now reads 0", "now read 0"),
    ):
        said += f" {count(number, facts.period)} {one if number == 1 else many}." if number else ""
    return kit.rich(evidence.label(Tier.MEASURED, said))


def _segments(facts: RestatementFacts, max_items: int) -> list[Json]:
    told = facts.restatement
    lines = [
        kit.line(kit.bold(kit.clip(segment.name, 60)), f": {segment.in_words}")
        for segment in told.segments[:max_items]
    ]
    return kit.titled_list("Segments", lines, told.segments_restated) if lines else []
