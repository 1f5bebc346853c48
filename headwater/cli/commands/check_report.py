"""A review as Markdown for a pull request. Text from a catalog or from SQL stays text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from analysis.gate import GateVerdict
from analysis.gate.review import Review, ReviewedChange
from analysis.graph.impact import Audience, Hit, ImpactGroup
from analysis.markdown import LONGEST_NAME, code, text
from analysis.measuring import Measurement, words
from analysis.wording import count, listed, shortened

MAX_BYTES = 60_000  # A GitHub comment holds 65,536 characters.

_NAMES_SHOWN = 5
_ALIKE_SHOWN = 20
_BYTES_FOR_A_LIST = 8_000


def markdown(review: Review, basis: str) -> str:
    """Writes a review as Markdown. `basis` is a sentence on which catalog was used."""
    head = [f"## Headwater: {_headline(review)}"]
    if review.reasons:
        reasons = [f"- {text(reason.summary)}." for reason in review.reasons]
        head.append(_fitted(reasons, _BYTES_FOR_A_LIST, "more reason"))
    if measured := {item.change.urn: item for item in review.changes if item.measured}:
        head += [
            "### Measured",
            _fitted(list(map(_measured, measured.values())), 2 * _BYTES_FOR_A_LIST, "more model"),
        ]
    foot = [text(basis)]
    if review.blind_spots:
        spots = [f"- {text(spot)}" for spot in review.blind_spots]
        foot[:0] = ["### Blind spots", _fitted(spots, _BYTES_FOR_A_LIST, "more blind spot")]
    body = []
    if review.changes:
        max_bytes = MAX_BYTES - _size("\n\n".join([*head, "### Changes", "", *foot]))
        body = ["### Changes", _fitted(list(map(_changes, _alike(review.changes))), max_bytes, "more change")]
    return "\n\n".join([*head, *body, *foot])


def _headline(review: Review) -> str:
    if review.verdict is GateVerdict.CLEAR:
        changes = review.changes
        if review.blind_spots and not changes:
            return f"clear as far as it can see, with {count(len(review.blind_spots), 'blind spot')}"
        return f"clear, with {count(len(changes), 'warning')}" if changes else "clear, no changes"
    return review.verdict.words


def _measured(item: ReviewedChange) -> str:
    found = item.measured or Measurement()
    lines = (f"  - {text(line)}" for line in words.all_lines(found))
    return "\n".join([f"- {code(item.asset.name)}: {text(words.opening(found))}", *lines])


def _alike(changes: Sequence[ReviewedChange]) -> list[list[ReviewedChange]]:
    """Groups the changes that are one edit in several models, such as that of a macro. The worst leads."""
    groups: dict[tuple[str, str], list[ReviewedChange]] = {}
    for item in changes:
        # What each removal breaks has to be mended on its own.
        said = item.change.summary.removeprefix("" if item.change.kind.breaks else f"{item.asset.name}: ")
        groups.setdefault((item.change.kind, said), []).append(item)
    return list(groups.values())


def _changes(group: Sequence[ReviewedChange]) -> str:
    item, *others = group
    change, file = item.change, f" ({code(item.file)})" if item.file else ""
    lines = [f"- **{item.severity.capitalize()}** {text(change.summary)}{file}"]
    if others:
        lines.append(f"  - The same in {listed([code(other.asset.name) for other in others], _ALIKE_SHOWN)}")
    if metrics := list(dict.fromkeys(name for each in group for name in each.metrics)):
        certain = {name for each in group for name in each.metrics if name not in each.possible_metrics}
        names = [code(name) + " (possibly)" * (name not in certain) for name in metrics]
        lines.append(f"  - {count(len(metrics), 'metric')}: {listed(names, _NAMES_SHOWN)}")
    reached = [f"  - {_group(each)}" for each in _reached(group)]
    if not (reached or metrics or any(each.readers for each in group)) and change.kind.moves_data:
        reached = ["  - Nothing recorded still reads it" if change.kind.breaks else "  - Reaches nothing"]
    return "\n".join([*lines, *reached, *(f"  - {text(remark)}" for remark in item.remarks)])


def _reached(group: Sequence[ReviewedChange]) -> Iterator[ImpactGroup]:
    """Joins what the changes reach. Where a list was cut short, the total is the least that there can be."""
    for audience in Audience:
        parts = [part for item in group for part in item.impact.groups if part.audience is audience]
        hits: dict[str, Hit] = {}
        for hit in (hit for part in parts for hit in part.hits):
            hits.setdefault(hit.asset.urn, hit)
        if parts:
            yield replace(
                parts[0], hits=tuple(hits.values()), total=max(len(hits), *(part.total for part in parts))
            )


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


def _size(markdown_text: str) -> int:
    return len(markdown_text.encode(errors="backslashreplace"))
