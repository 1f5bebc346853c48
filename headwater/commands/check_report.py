"""A review as Markdown for a pull request. Text from a catalog or from SQL stays text."""

import re
from collections.abc import Sequence

from analysis.gate import Assessed, Review
from analysis.impact import Group, Hit
from analysis.reasons import Verdict
from analysis.wording import count, listed, shortened

MAX_BYTES = 60_000  # A GitHub comment holds 65,536 characters.

_LONGEST_TEXT = 600
_LONGEST_NAME = 120
_NAMES_SHOWN = 5
_BYTES_FOR_A_LIST = 8_000
_BREAK = "\u200b"
_CODE = re.compile(r"`([^`]+)`")
# An underscore inside a word is not emphasis, and is left readable.
_MARKUP = re.compile(r"[\\`*\[\]~|$]|(?<![^\W_])_|_(?![^\W_])")
_LINKING = re.compile(r"[@#]|:(?=\S)|www(?=\.)|\bGH(?=-\d)", re.IGNORECASE)
_LIST_MARK = re.compile(r"^(\d*)([-+=.)])")


def markdown(review: Review, basis: str) -> str:
    """`basis` is a sentence on which catalog was used."""
    head = [f"## Headwater: {_headline(review)}"]
    if review.reasons:
        reasons = [f"- {_text(reason.summary)}." for reason in review.reasons]
        head.append(_fitted(reasons, _BYTES_FOR_A_LIST, "more reason"))
    foot = [_text(basis)]
    if review.blind_spots:
        spots = [f"- {_text(spot)}" for spot in review.blind_spots]
        foot[:0] = ["### Blind spots", _fitted(spots, _BYTES_FOR_A_LIST, "more blind spot")]
    body = []
    if review.changes:
        room = MAX_BYTES - _size("\n\n".join([*head, "### Changes", "", *foot]))
        body = ["### Changes", _fitted([_change(item) for item in review.changes], room, "more change")]
    return "\n\n".join([*head, *body, *foot])


def _headline(review: Review) -> str:
    if review.verdict is Verdict.CLEAR:
        changes = review.changes
        return f"clear, with {count(len(changes), 'warning')}" if changes else "clear, no changes"
    return review.verdict.words


def _change(item: Assessed) -> str:
    file = f" ({_code(item.file)})" if item.file else ""
    reached = [f"  - {_group(group)}" for group in item.impact.groups]
    if not reached and item.change.kind.moves_data:
        reached = [
            "  - Nothing recorded still reads it" if item.change.kind.breaks else "  - Reaches nothing"
        ]
    return "\n".join([f"- **{item.severity.capitalize()}** {_text(item.change.summary)}{file}", *reached])


def _group(group: Group) -> str:
    names = listed([_hit(hit) for hit in group.hits], _NAMES_SHOWN, group.total)
    return f"{count(group.total, group.audience)}: {names}"


def _hit(hit: Hit) -> str:
    facts = "; ".join(shortened(fact, _LONGEST_NAME) for fact in (hit.remark, hit.serving_rule) if fact)
    return _code(hit.asset.name) + (f" ({_text(facts)})" if facts else "")


def _fitted(items: Sequence[str], room: int, noun: str) -> str:
    """As many as fit, in order, and then a line on the rest."""
    room -= 100
    for shown, item in enumerate(items):
        room -= _size(item) + 1
        if room < 0:
            rest = f"- Left out for length: {count(len(items) - shown, noun)}. `--json` lists them."
            return "\n".join([*items[:shown], rest])
    return "\n".join(items)


def _size(text: str) -> int:
    return len(text.encode(errors="backslashreplace"))


def _text(text: str) -> str:
    """One line, in which only the code between backticks is markup."""
    pieces = _CODE.split(shortened(_one_line(text), _LONGEST_TEXT))
    marked = [_code(piece, _LONGEST_TEXT) if n % 2 else _plain(piece) for n, piece in enumerate(pieces)]
    # Two spans that touch would read as one with a double backtick.
    marked[1:-1] = [piece or _BREAK for piece in marked[1:-1]]
    return _LIST_MARK.sub(r"\1\\\2", "".join(marked))


def _plain(text: str) -> str:
    escaped = _LINKING.sub(lambda found: found[0] + _BREAK, _MARKUP.sub(r"\\\g<0>", text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _code(text: str, most: int = _LONGEST_NAME) -> str:
    return "`" + (shortened(_one_line(text), most).replace("`", "'") or " ") + "`"


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
