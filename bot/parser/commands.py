"""Reads a question that is typed exactly as a command, whose meaning never rests on a classifier."""

import re

from analysis.questions import Ask, Intent
from bot.parser.directory import Directory, Kind
from bot.parser.spans import is_common
from bot.parser.words import bare, distinct, points_here, tokens

_WITHOUT_NAME = {"risk": Intent.RISK, "open": Intent.OPEN, "status": Intent.OPEN, "snoozes": Intent.SNOOZES}
_WITH_NAME = re.compile(
    r"(?P<verb>reach|upstream|owners|status|overview|why|history|audit|unposted|leaking|restricted|recalled|late)"
    r"(?: (?:of|for|on))?(?: (?P<name>.+))?",
    re.IGNORECASE,
)
_NAME_FIRST = re.compile(r"(.+) (status|history|owners)", re.IGNORECASE)
_POLICY = re.compile(r"(?P<name>.+?) (?:under |with )?(?:--)?policy(?:[ =](?P<pack>\S+))?", re.IGNORECASE)
_TECHNICAL = re.compile(r"(?P<name>.+?) (?:in |--)?technical(?: words)?", re.IGNORECASE)
# Even a common word after these is a name, and not the start of a sentence such as "late anything?".
_ALWAYS_NAMED = (Intent.REACH, Intent.HISTORY, Intent.AUDIT, Intent.UNPOSTED, Intent.WHY)


def command(text: str, directory: Directory) -> Ask | None:
    if intent := _WITHOUT_NAME.get(text.casefold()):
        return Ask(intent)
    if (turned := _NAME_FIRST.fullmatch(text)) and directory.find(bare(turned[1])).kind is not Kind.UNKNOWN:
        text = f"{turned[2]} {turned[1]}"
    if not (typed := _WITH_NAME.fullmatch(text)):
        return None
    intent, name, note, pack = Intent(typed["verb"].casefold()), typed["name"] or "", "", None
    if intent is Intent.REACH and (judged := _POLICY.fullmatch(name)):
        name, pack = judged["name"], bare(judged["pack"] or "")
    if intent is Intent.AUDIT and (worded := _TECHNICAL.fullmatch(name)):
        name, note = worded["name"], "technical"
    if not name:
        return Ask(intent)
    if points_here(bare(name)):
        return None if pack is None else Ask(Intent.REACH_THIS_COLUMN, pack=pack)
    spellings = distinct(name.replace("`", ""), bare(name))
    for spelling in spellings:
        if (entry := directory.find(spelling)).kind is not Kind.UNKNOWN:
            is_metric = entry.metric and (intent is not Intent.REACH or not entry.targets)
            return Ask(intent, (entry.metric if is_metric else spelling,), note=note, pack=pack)
    if intent in (Intent.WHY, Intent.STATUS, Intent.UNPOSTED) and (metric := directory.by_words(name).metric):
        return Ask(intent, (metric,))
    if intent is Intent.WHY and ": " in name and (metric := directory.find(name.partition(": ")[0]).metric):
        return Ask(intent, (name, metric))  # One of a metric's several values, as in "Sales: net".
    is_one_word = len(tokens(name)) == 1 and (intent in _ALWAYS_NAMED or not is_common(name.casefold()))
    return Ask(intent, spellings, note=note, pack=pack) if is_one_word or pack is not None else None
