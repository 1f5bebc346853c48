"""Block Kit's pieces, with escaping and size limits. No other module builds a text object.

Text from people or the catalog goes only into rich text and plain text, where Slack reads no markup.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from analysis.findings import agent_in_words

Json = dict[str, Any]
Part = str | Json

_MESSAGE_SIZE = 11_500  # Slack's threshold is undocumented; it is reported near 13,000.
_VIEW_SIZE = 100_000
_MESSAGE_BLOCKS, _VIEW_BLOCKS = 45, 100  # Of a message's 50, five are kept for what frames an answer.
_NAME, _SENTENCE, _TEXT, _URL = 80, 400, 2900, 700


def clip(value: str, most: int) -> str:
    """Shortens a text to `most` UTF-16 units. The result is never empty."""
    units = value[: most + 1].replace("\0", "").encode("utf-16-le", errors="replace")
    if len(units) <= 2 * most:
        return units.decode("utf-16-le") or " "
    return units[: 2 * most - 2].decode("utf-16-le", errors="ignore") + "…"


def clip_middle(value: str, most: int) -> str:
    """Shortens a name to `most` UTF-16 units. It keeps the end too, where long names often differ."""
    if (whole := clip(value, most)) == clip(value, most + 2):
        return whole
    return clip(value, most // 2) + clip(value[::-1], most - most // 2)[-2::-1]


def text(value: str, most: int = _SENTENCE, **style: bool) -> Json:
    return {"type": "text", "text": clip(value, most), **({"style": style} if style else {})}


def bold(value: str) -> Json:
    return text(value, bold=True)


def code(value: str) -> Json:
    return text(value, 2 * _NAME, code=True)


def link(label: str, url: str | None) -> Json:
    if not url or len(url) > _URL:
        return text(label, _NAME)
    return {"type": "link", "url": url, "text": clip(label, _NAME)}


def emoji(name: str) -> Json:
    return {"type": "emoji", "name": name}


def user(user_id: str) -> Json:
    """Mentions a member. An agent is named in words, since Slack would refuse the mention."""
    if not re.fullmatch(r"[UW][A-Z0-9]+", user_id):
        return text(agent_in_words(user_id), _NAME)
    return {"type": "user", "user_id": user_id}


def mention(slack_id: str) -> Json:
    """Mentions a member or a user group."""
    return {"type": "usergroup", "usergroup_id": slack_id} if slack_id.startswith("S") else user(slack_id)


def moment(at: datetime) -> Json:
    """Shows a time in the reader's own time zone."""
    fallback = f"{at:%Y-%m-%d %H:%M} UTC"
    if at.timestamp() <= 0:
        return text(fallback)
    return {
        "type": "date",
        "timestamp": int(at.timestamp()),
        "format": "{date_short} {time}",
        "fallback": fallback,
    }


def worded(sentence: str, **style: bool) -> list[Part]:
    """Shows a summary from `analysis`, with what it puts between backticks as code."""
    pieces = clip(sentence, _SENTENCE).split("`", 12)
    parts: list[Part] = [code(p) if n % 2 else text(p, **style) for n, p in enumerate(pieces) if p]
    return parts or [" "]


def joined(items: Iterable[Sequence[Part]], separator: str = ", ") -> list[Part]:
    return [part for n, item in enumerate(items) for part in ([separator] if n else []) + list(item)]


def line(*parts: Part) -> Json:
    elements = [text(part) if isinstance(part, str) else part for part in parts if part]
    return {"type": "rich_text_section", "elements": elements}


def worded_line(sentence: str, **style: bool) -> Json:
    return line(*worded(sentence, **style))


def with_rest(lines: Iterable[Json], total: int) -> list[Json]:
    """Follows the lines with a count of those, out of `total`, that were left out."""
    shown = list(lines)
    left = total - len(shown)
    return [*shown, line(text(f"{left:,} more not shown", italic=True))] if left else shown


def bullets(lines: Iterable[Json], style: str = "bullet") -> Json:
    return {"type": "rich_text_list", "style": style, "elements": list(lines)}


def shortlist(lines: Iterable[Json], total: int) -> Json:
    return bullets(with_rest(lines, total))


def listing(value: str) -> Json:
    return {"type": "rich_text_preformatted", "elements": [text(value, _TEXT)]}


def rich(*elements: Json) -> Json:
    return {"type": "rich_text", "elements": [element for element in elements if element["elements"]]}


def paragraph(*parts: Part) -> Json:
    return rich(line(*parts))


def titled_list(title: str, lines: Iterable[Json], total: int) -> list[Json]:
    """Draws a shortlist under a bold title, or nothing if `total` is 0."""
    return [rich(line(bold(title)), shortlist(lines, total))] if total else []


def plain(value: str, most: int) -> Json:
    return {"type": "plain_text", "text": clip(value, most), "emoji": False}


def header(value: str) -> Json:
    return {"type": "header", "text": plain(value, 150)}


def divider() -> Json:
    return {"type": "divider"}


def footnote(value: str) -> Json:
    return {"type": "context", "elements": [plain(value, 1000)]}


def footnotes(*values: str) -> list[Json]:
    """Draws a footnote for each text that is not empty."""
    return [footnote(value) for value in values if value]


def left_out(number: int, words: str) -> str:
    """Counts what a list leaves out, as in "3 more not shown". It is empty if nothing is left out."""
    return f"{number:,} {words}" if number > 0 else ""


def side_by_side(cells: Sequence[str]) -> Json:
    return {"type": "section", "fields": [plain(cell, _SENTENCE) for cell in cells]}


def image(file_id: str, description: str) -> Json:
    return {"type": "image", "slack_file": {"id": file_id}, "alt_text": clip(description, 1000)}


def button(label: str, action_id: str, value: str, style: str | None = None) -> Json:
    element = {"type": "button", "text": plain(label, 75), "action_id": action_id, "value": clip(value, 2000)}
    return {**element, "style": style} if style else element


def buttons(*elements: Json) -> Json:
    return {"type": "actions", "elements": list(elements)}


def row(label: str, accessory: Json | None, most: int = 2 * _SENTENCE) -> Json:
    return {"type": "section", "text": plain(label, most)} | ({"accessory": accessory} if accessory else {})


def option(label: str, value: str, description: str = "") -> Json:
    described = {"description": plain(description, 75)} if description else {}
    return {"text": plain(label, 75), "value": value, **described}


def one_of(kind: str, options: list[Json], initial: int | None = None) -> Json:
    """Builds `radio_buttons` or a `static_select`, with the option at `initial` chosen already."""
    element = {"type": kind, "options": options}
    return element if initial is None else {**element, "initial_option": options[initial]}


def field(name: str, label: str, element: Json, optional: bool = False) -> Json:
    return {
        "type": "input",
        "block_id": name,
        "label": plain(label, 2000),
        "element": {**element, "action_id": name},
        "optional": optional,
    }


def typed_text(placeholder: str, multiline: bool = True) -> Json:
    return {
        "type": "plain_text_input",
        "multiline": multiline,
        "max_length": 1000,
        "placeholder": plain(placeholder, 150),
    }


def type_ahead(placeholder: str, fewest_typed: int) -> Json:
    """Builds a menu whose options Slack asks the bot for, as the person types."""
    return {
        "type": "external_select",
        "placeholder": plain(placeholder, 150),
        "min_query_length": fewest_typed,
        "focus_on_load": True,
    }


def message(summary: str, draw: Callable[[int], list[Json]], max_items: int = 1) -> Json:
    """Builds a message. `draw(n)` lists up to n of anything, and n shrinks until the message fits."""
    # The summary is what a notification or a screen reader shows, and Slack reads it as markup.
    escaped = clip(summary, 700).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    blocks = _fitted(draw, max_items, _MESSAGE_BLOCKS, _MESSAGE_SIZE - len(escaped))
    return {"text": escaped, "blocks": blocks}


def notice(*parts: Part) -> Json:
    """Builds a message of one line."""
    summary = "".join(part if isinstance(part, str) else part.get("text", "") for part in parts)
    return message(summary, lambda _: [paragraph(*parts)])


def modal(title: str, draw: Callable[[int], list[Json]], max_items: int = 1) -> Json:
    blocks = _fitted(draw, max_items, _VIEW_BLOCKS, _VIEW_SIZE)
    return {"type": "modal", "title": plain(title, 24), "close": plain("Close", 24), "blocks": blocks}


def home(draw: Callable[[int], list[Json]], max_items: int) -> Json:
    return {"type": "home", "blocks": _fitted(draw, max_items, _VIEW_BLOCKS, _VIEW_SIZE)}


def form(title: str, submit: str, callback_id: str, metadata: str, blocks: list[Json]) -> Json:
    return {
        **modal(title, lambda _: blocks),
        "submit": plain(submit, 24),
        "close": plain("Cancel", 24),
        "callback_id": callback_id,
        "private_metadata": metadata,
    }


def _fitted(
    draw: Callable[[int], list[Json]], max_items: int, most_blocks: int, most_size: int
) -> list[Json]:
    while True:
        blocks = draw(max_items)
        size = len(json.dumps(blocks, ensure_ascii=False).encode("utf-16-le")) // 2
        if max_items == 0 or (len(blocks) <= most_blocks and size <= most_size):
            return blocks
        max_items = min(max_items - 1, max_items * 3 // 4)
