"""Takes greetings, politeness and filler off both ends of a message."""

import re
from dataclasses import dataclass

_EMOJI = re.compile(r"(?<!\S)(?::[a-z+][\w+-]{0,40}:){1,5}(?!\S)|[\U0001f300-\U0001faff\ufe0f]")
_THANKS = (
    r"(?:many )?thanks?(?: you)?(?: a lot| (?:so|very) much| in advance| for (?:that|(?:the|your) help))?"
    r"|thx|ty|tia|cheers"
)
_GREETING = r"(?:hey|hi|hello|hiya|howdy|yo)(?: there| all| team)?|(?:good )?(?:morning|afternoon|evening)"
_REQUEST = (
    r"(?:can|could|would|will) (?:you|u)(?: mind)?|(?:can|could) we|please|pls|plz|kindly|let'?s"
    r"|go ahead and|(?:i|we)(?:'d like| would like| want| need)(?: you)? to"
)
_FILLER = (
    r"so|and|also|ok(?:ay)?|um+|hm+|oh|well|just|now|sorry|btw|fyi|actually|quickly|maybe|headwater|bot"
    r"|mate|buddy|man|friend|folks|everyone"
)
_INQUIRY = (
    r"(?:a )?quick (?:question|one|q)|question|i (?:was wondering|wonder)|do you know|any idea"
    r"|help me (?:understand|figure out|find out|see|check)|tell (?:me|us)|let me know|know"
)
_PRAISE = r"great|nice|cool|perfect|awesome|got it|good (?:bot|job|work)|that helps|that(?:'s| was) helpful"
_OPENER = re.compile(
    rf"(?:(?P<thanks>{_THANKS}|{_PRAISE})|(?P<greeting>{_GREETING})|(?P<request>{_REQUEST})"
    rf"|(?P<inquiry>{_INQUIRY})|{_FILLER}|-+)"
    r"(?:[,:;!.?]*+(?: |$)|,|--)",
    re.IGNORECASE,
)
_CLOSER = re.compile(rf"(?:[ ,]|--)(?:{_THANKS}|please|pls|plz|if you can|for me|for us)$", re.IGNORECASE)
_LONGEST_CLOSER = 32
_PUNCTUATION = "?!., "


@dataclass(frozen=True, slots=True)
class Message:
    text: str
    tail: str  # What came after `text`: punctuation and thanks.
    requests: bool  # "Can you ...?" asks for something to be done, for all its question mark.
    greets: bool
    thanks: bool


def without_manners(typed: str) -> Message:
    text = " ".join(_EMOJI.sub(" ", typed).split())
    start, said = 0, set()
    while opener := _OPENER.match(text, start):
        start = opener.end() + text.startswith(" ", opener.end())
        said.add(opener.lastgroup)
    end = len(text)
    while True:
        end = start + len(text[start:end].rstrip(_PUNCTUATION))
        if not (closer := _CLOSER.search(text, max(start, end - _LONGEST_CLOSER), end)):
            break
        end = closer.start()
    requests = ("request" in said or "pl" in text[end:].casefold()) and "inquiry" not in said
    thanks = "thanks" in said or (not text and bool(typed.strip()))
    return Message(text[start:end], text[end:], requests, "greeting" in said, thanks)
