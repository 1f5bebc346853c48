"""Repairs JSON that holds half a surrogate pair, which msgspec and ijson refuse or misread."""

import json
import re
from typing import Any

# An escaped backslash and a whole pair are matched too, so that neither is taken for a half.
_ESCAPE = re.compile(rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<half>u[dD][89a-fA-F]\w\w))")


def replace_lone_surrogates(json_text: bytes) -> bytes:
    """Puts U+FFFD in place of each half pair. Java leaves one where it cuts a text inside an emoji."""
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape["half"] else escape[0], json_text)


def without_lone_surrogates(value: Any) -> Any:
    """Does the same to a value that is already decoded, from a file in any encoding or format."""
    text = json.dumps(value).encode()
    return json.loads(replace_lone_surrogates(text)) if rb"\ud" in text else value
