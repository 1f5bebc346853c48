"""A review as Markdown for a pull request. Text from a catalog or from SQL stays text."""

from collections.abc import Sequence

from analysis.gate import GateVerdict
from analysis.gate.review import Review, ReviewedChange
from analysis.graph.impact import Hit, ImpactGroup
from analysis.markdown import LONGEST_NAME, code, text
from analysis.wording import count, listed, shortened

MAX_BYTES = 60_000  # A GitHub comment holds 65,536 characters.

_NAMES_SHOWN = 5
_BYTES_FOR_A_LIST = 8_000


def markdown(review: Review, basis: str) -> str:
    """Writes a review as Markdown. `basis` is a sentence on which catalog was used."""
    head = [f"## Headwater: {_headline(review)}"]
    if review.reasons:
        reasons = [f"- {text(reason.summary)}." for reason in review.reasons]
        head.append(_fitted(reasons, _BYTES_FOR_A_LIST, "more reason"))
    foot = [text(basis)]
    if review.blind_spots:
        spots = [f"- {text(spot)}" for spot in review.blind_spots]
        foot[:0] = ["### Blind spots", _fitted(spots, _BYTES_FOR_A_LIST, "more blind spot")]
    body = []
    if review.changes:
        max_bytes = MAX_BYTES - _size("\n\n".join([*head, "### Changes", "", *foot]))
        body = ["### Changes", _fitted([_change(item) for item in review.changes], max_bytes, "more change")]
    return "\n\n".join([*head, *body, *foot])


def _headline(review: Review) -> str:
    if review.verdict is GateVerdict.CLEAR:
        changes = review.changes
        return f"clear, with {count(len(changes), 'warning')}" if changes else "clear, no changes"
    return review.verdict.words


def _change(item: ReviewedChange) -> str:
    change, file = item.change, f" ({code(item.file)})" if item.file else ""
    reached = [f"  - {_group(group)}" for group in item.impact.groups]
    if item.metrics:
        names = listed([code(name) for name in item.metrics], _NAMES_SHOWN)
        reached.insert(0, f"  - {count(len(item.metrics), 'metric')}: {names}")
    if not reached and not item.readers and change.kind.moves_data:
        reached = ["  - Nothing recorded still reads it" if change.kind.breaks else "  - Reaches nothing"]
    remarks = [f"  - {text(remark)}" for remark in item.remarks]
    return "\n".join([f"- **{item.severity.capitalize()}** {text(change.summary)}{file}", *reached, *remarks])


def _group(group: ImpactGroup) -> str:
    names = listed([_hit(hit) for hit in group.hits], _NAMES_SHOWN, group.total)
    return f"{count(group.total, group.audience)}: {names}"


def _hit(hit: Hit) -> str:
    facts = "; ".join(shortened(fact, LONGEST_NAME) for fact in (hit.remark, hit.serving_rule) if fact)
    return code(hit.asset.name) + (f" ({text(facts)})" if facts else "")


def _fitted(items: Sequence[str], max_bytes: int, noun: str) -> str:
    """Joins as many items as fit, in order, and then a line on the rest."""
    max_bytes -= 100
    for shown, item in enumerate(items):
        max_bytes -= _size(item) + 1
        if max_bytes < 0:
            rest = f"- Left out for length: {count(len(items) - shown, noun)}. `--json` lists them."
            return "\n".join([*items[:shown], rest])
    return "\n".join(items)


def _size(words: str) -> int:
    return len(words.encode(errors="backslashreplace"))
