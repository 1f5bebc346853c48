"""Takes what looks like a credential out of SQL that a card or an answer quotes."""

import re
from collections.abc import Sequence

_SECRET_WORD = re.compile(
    r"passw|pwd|secret|token(?!s|_count|_type|iz)|credential|authoriz|bearer|(?:api|access|private|account).?key"
    r"|crypt(?!o)|hmac|aead|salt|dblink|openrowset",
    re.IGNORECASE,
)
_STRING = re.compile(r"'(?:[^']|'')*'?|\$(\w*)\$.*?(?:\$\1\$|\Z)", re.DOTALL)
_AFTER_SCHEME = re.compile(r"(?<=://)(?:[^\s']*@)?([\w.-]*)[^\s']*")
_LOGIN = re.compile(r"[^\s'@]+[:/][^\s'@]+(?=@)")
_KEY = re.compile(r"(?<![\w+-])(?=[\w+-]*\d)(?=[\w+-]*[A-Za-z])[\w+-]{20,}")


def without_credentials(texts: Sequence[str]) -> list[str]:
    """Cuts each URL to its host and blanks long keys. Blanks every string if any text speaks of a secret.

    The texts are judged together, since one may define the key that another passes to `decrypt`.
    """
    is_sensitive = any(map(_SECRET_WORD.search, texts))

    def blanked(string: re.Match[str]) -> str:
        return "'…'" if is_sensitive else _KEY.sub("…", _LOGIN.sub("…", string[0]))

    def cleaned(text: str) -> str:
        text = _AFTER_SCHEME.sub(r"\1/…", text)
        if "\\'" in text and (is_sensitive or _KEY.search(text)):
            return text.partition("'")[0] + "'…"  # Where such a string ends depends on the dialect.
        return _STRING.sub(blanked, text)

    return list(map(cleaned, texts))


def in_sentence(sentence: str) -> str:
    """Does that to each piece of code between backticks."""
    parts = sentence.split("`")
    parts[1::2] = without_credentials(parts[1::2])
    return "`".join(parts)
