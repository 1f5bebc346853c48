"""Escapes text from a catalog or from SQL, so that it cannot act as Markdown."""

import re

from analysis.wording import shortened

LONGEST_NAME = 120
_LONGEST_TEXT = 600
_BREAK = "\u200b"
_CODE = re.compile(r"`([^`]+)`")
# An underscore inside a word is not emphasis, and is left readable.
_MARKUP = re.compile(r"[\\`*\[\]~|$]|(?<![^\W_])_|_(?![^\W_])")
_LINKING = re.compile(r"[@#]|:(?=\S)|www(?=\.)|\bGH(?=-\d)", re.IGNORECASE)
_OPENING = re.compile(r"\](?=[(:])|<(?=[A-Za-z/!?])")
_LIST_MARK = re.compile(r"^(\d*)([-+=.)])")


def text(sentence: str) -> str:
    """Escape a sentence to one line in which only the code between backticks is markup."""
    pieces = _CODE.split(shortened(_one_line(sentence), _LONGEST_TEXT))
    marked = [code(piece, _LONGEST_TEXT) if n % 2 else _plain(piece) for n, piece in enumerate(pieces)]
    # Two spans that touch would read as one with a double backtick.
    marked[1:-1] = [piece or _BREAK for piece in marked[1:-1]]
    return _LIST_MARK.sub(r"\1\\\2", "".join(marked))


def inert(prose: str) -> str:
    """Disable labelled links, images and HTML by adding only invisible characters."""
    return _OPENING.sub(lambda found: found[0] + _BREAK, prose)


def _plain(text: str) -> str:
    escaped = _LINKING.sub(lambda found: found[0] + _BREAK, _MARKUP.sub(r"\\\g<0>", text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def code(text: str, most: int = LONGEST_NAME) -> str:
    return "`" + (shortened(_one_line(text), most).replace("`", "'") or " ") + "`"


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
