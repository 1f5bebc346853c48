"""Undoes what Slack does to typed text, and reads the question in it."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

MAX_QUESTION_LENGTH = 2000

_MENTION = re.compile(r"<@[UW]\w+(?:\|[^>]*)?>[:,]?")
_LINK = re.compile(r"<(?:mailto:|https?://)?([^<>|]*)(?:\|([^<>]*))?>")
_TYPOGRAPHY = str.maketrans(
    {"\u00a0": " ", "\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2014": "--"}
)
_GREETING = re.compile(r"^(?:(?:hey|hi|hello|please|so|and)\b[ ,]*)+", re.IGNORECASE)
_REACH = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"reach(?: of| for)?(?: (?P<name>.+))?",
        r"(?:what|who|which \w+) (?:would|does|will|could|can|might) (?P<name>.+) "
        r"(?:reach|affect|impact|feed|break)",
        r"what(?:'s| is)? (?:downstream of|depends on|reads|uses) (?P<name>.+)",
    )
]
_WHY = re.compile(
    r"why(?: (?:did|has|is|does|was))?(?: (?P<name>.+?))??"
    r"(?: (?:drop(?:ped)?|fall(?:en)?|risen?|changed?|moved?|spiked?|jump(?:ed)?"
    r"|happen|down|up|get worse|worse))?",
    re.IGNORECASE,
)
_POLICY = re.compile(
    r"(?P<question>.+?)(?<! in)(?<! of)(?<! on)(?<! from)(?<! the)"
    r"(?: under| with)? (?:--)?policy(?:[ =](?P<pack>(?!reach|affect)\S+))?",
    re.IGNORECASE,
)
_HISTORY = re.compile(r"history(?: of| for)?(?: (?P<name>.+))?", re.IGNORECASE)
_AUDIT = re.compile(
    r"audit(?: (?P<name>.+?))??(?: (?:in |--)?(?P<note>technical)(?: words)?)?", re.IGNORECASE
)
_RECALL = re.compile(
    r"recall(?: (?P<name>.+?))??(?: (?:--)?(?:from|since) (?P<day>\S+)"
    r"(?: (?:--)?(?:to|until) (?P<last>\S+))?)?",
    re.IGNORECASE,
)
_RELEASE = re.compile(r"release (?P<name>\d+:\d+)")
_INCIDENT = re.compile(
    r"incident(?: (?:on |in )?(?P<name>.+?))??"
    r"(?: (?:on )?(?P<day>\d{4}-\d\d-\d\d|today|yesterday))?(?:: (?P<note>.*))?",
    re.IGNORECASE,
)
_HERE = re.compile(
    r"it|th(?:is|at)(?: (?P<what>column|field|table|change|asset|model|one))?|the column", re.IGNORECASE
)
_COLUMN_OF = re.compile(
    r"(\S+) (?:column )?(?:in|of|on|from) (?:the )?(?:table )?(\S+)(?: table)?", re.IGNORECASE
)


class Intent(StrEnum):
    REACH = "reach"
    REACH_THIS_COLUMN = "reach_this_column"
    REACH_THIS_ASSET = "reach_this_asset"
    WHY = "why"
    RISK = "risk"
    HISTORY = "history"
    INCIDENT = "incident"
    AUDIT = "audit"
    RECALL = "recall"
    RELEASE = "release"
    HELP = "help"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Ask:
    intent: Intent
    names: tuple[str, ...] = ()  # Ways to read the name, the most literal first.
    day: str = ""
    note: str = ""
    pack: str | None = None  # Empty for the configured packs.
    last_day: str = ""


def as_typed(delivered: str) -> str:
    text = _MENTION.sub(" ", delivered[: 2 * MAX_QUESTION_LENGTH])
    text = _LINK.sub(lambda link: link[2] or link[1], text)
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return " ".join(text.translate(_TYPOGRAPHY).split())[:MAX_QUESTION_LENGTH]


def parse(text: str) -> Ask:
    question = _GREETING.sub("", text).rstrip("?!. ")
    if judged := _POLICY.fullmatch(question):
        ask = _parse(judged["question"].rstrip("?, "))
        if ask.intent in (Intent.REACH, Intent.REACH_THIS_COLUMN, Intent.REACH_THIS_ASSET):
            # "reach policy" may as well be about a table of that name.
            is_name = not (judged["pack"] or ask.names) and judged["question"].casefold() == "reach"
            return _parse(question) if is_name else replace(ask, pack=_bare(judged["pack"] or ""))
    return _parse(question)


def _parse(question: str) -> Ask:
    if question.casefold() in ("", "help"):
        return Ask(Intent.HELP)
    if question.casefold() in ("risk", "risks"):
        return Ask(Intent.RISK)
    for intent, pattern in (
        (Intent.HISTORY, _HISTORY),
        (Intent.INCIDENT, _INCIDENT),
        (Intent.AUDIT, _AUDIT),
        (Intent.RECALL, _RECALL),
        (Intent.RELEASE, _RELEASE),
    ):
        if told := pattern.fullmatch(question):
            parts = told.groupdict("")
            names = (_bare(parts["name"]),) if parts["name"] else ()
            return Ask(
                intent, names, parts.get("day", ""), parts.get("note", ""), last_day=parts.get("last", "")
            )
    if why := _WHY.fullmatch(question):
        name = _bare(why["name"] or "this")
        return Ask(
            Intent.WHY, () if _HERE.fullmatch(name) else tuple(dict.fromkeys((_bare(question[4:]), name)))
        )
    found = next((match for pattern in _REACH if (match := pattern.fullmatch(question))), None)
    if found is None:
        return Ask(Intent.UNKNOWN)
    literal = (found["name"] or "this").replace("`", "")
    name = _bare(literal)
    if here := _HERE.fullmatch(name):
        whole = (here["what"] or "").casefold() in ("table", "asset", "model")
        return Ask(Intent.REACH_THIS_ASSET if whole else Intent.REACH_THIS_COLUMN)
    short = _bare(re.sub(r"^(?:the )?(?:column |table )?| (?:column|table)$", "", name, flags=re.IGNORECASE))
    if column_of := _COLUMN_OF.fullmatch(short):
        short = f"{_bare(column_of[2])}.{_bare(column_of[1])}"
    return Ask(Intent.REACH, tuple(dict.fromkeys((literal, name, short))))


def _bare(name: str) -> str:
    name = name.replace("`", "").replace('"', "").strip()
    while len(name) > 2 and name[0] == name[-1] and name[0] in "'*_":
        name = name[1:-1]
    return name
