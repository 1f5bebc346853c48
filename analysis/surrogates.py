"""Repairs JSON that holds half a surrogate pair, which msgspec and ijson refuse or misread."""

import re

# An escaped backslash and a whole pair are matched too, so that neither is taken for a half.
_ESCAPE = re.compile(rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<half>u[dD][89a-fA-F]\w\w))")


def replace_lone_surrogates(json_text: bytes) -> bytes:
    """Puts U+FFFD in place of each half pair. Java leaves one where it cuts a text inside an emoji."""
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape["half"] else escape[0], json_text)
