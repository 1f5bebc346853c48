"""What a change's card and its thread say when the change keeps going back and forth."""

from analysis.changes.facts import ChangeFacts, Flapping
from analysis.changes.flaps import is_flapping
from analysis.findings.finding import Case
from blocks import kit
from blocks.kit import Json, Part


def lines(case: Case[ChangeFacts]) -> list[Json]:
    if not (flapping := case.facts.flapping):
        return []
    if flapping.ended_at:
        return [kit.paragraph(kit.bold("Stopped flapping: "), *_history(flapping), ".")]
    quiet = " Further flips are not posted. If it settles like this, you will be told."
    words: list[Part] = ["it keeps changing back and forth, since ", kit.moment(flapping.since), "."]
    return [kit.paragraph(kit.bold("Flapping: "), *words, *([quiet] if is_flapping(case) else []))]


def settled(flapping: Flapping, is_undone: bool) -> Json:
    ending = ", and is as it was before." if is_undone else ", and the change has stayed."
    return kit.notice(kit.bold("Stopped flapping: "), *_history(flapping), ending)


def _history(flapping: Flapping) -> list[Part]:
    assert flapping.ended_at
    return [f"it flipped {flapping.flips:,} times, last on ", kit.moment(flapping.ended_at)]
