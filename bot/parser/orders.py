"""Reads an order: to report an incident, to propose a recall, or to start or end a snooze."""

import re
from dataclasses import replace

from analysis.questions import Ask, Intent
from analysis.recall.periods import DAY_IN_WORDS
from bot.parser.words import (
    ARTICLES,
    KIND_NOUNS,
    WITHIN,
    bare,
    distinct,
    joined,
    points_here,
    tokens,
    word_list,
    words,
)

_ASKING = frozenset(
    word_list(
        """what whats which who whom whose why how when where whether if is are was were am be been being
        do does did has have had will would could can should shall might may must isn't aren't wasn't
        weren't don't doesn't didn't hasn't haven't won't wouldn't can't didnt wasnt dont"""
    )
)
_INCIDENT = re.compile(
    r"(?:(?:report|log|record|file|raise|create|declare|add|open(?= an? )|(?:we had|there was)(?= an? )) "
    r"(?:an? )?(?:new )?)?incident(?: (?:on|in|for|with|about|against))?(?= |$)",
    re.IGNORECASE,
)
_DAY = re.compile(r"(?:^| )(?:(?:on|from|for) )?(\d{4}-\d\d-\d\d|today|yesterday)$", re.IGNORECASE)
_RECALL = re.compile(
    r"(?:(?:start|propose|open|begin|do|issue|run) (?:an? )?recall(?: (?:of|for|on))?"
    r"|recall(?: (?:everything|anything|whatever|(?:all |the )?models)(?: that)?"
    r" (?:trained on|learn(?:ed|t) from))?)(?= |$)",
    re.IGNORECASE,
)
_WHEN = rf"({DAY_IN_WORDS}|\S+)"
_PERIOD = re.compile(
    rf"(?:^| )(?:--)?(?:from|since|between) {_WHEN}(?: (?:(?:--)?(?:to|until)|through|and|--?) {_WHEN})?$",
    re.IGNORECASE,
)
_REASON = re.compile(r": |:$|,? because |,? reason:? | -{1,2} (?!\d)", re.IGNORECASE)
_LOOKING = frozenset({"history", "list", "log", "status", "count", "timeline", "any", "anything"})

_ALERTS = r"(?:(?:all|any|the) )?(?:alerts?|alerting|notifications?|cards|pings|warnings|findings)"
_ABOUT = r"(?: (?:on|about|for|from|of))?"
_TELLING = r"(?:alert|notify|ping|post|warn|tell|bug|bother|nag|spam)(?:[gm]?ing)?(?: me| us)?"
_SNOOZE = re.compile(
    r"(?:(?:plan|schedule|add|set|create) an? )?(?P<verb>(?:snooz|mut|silenc)(?:e|ing))(?= |$)"
    rf"|(?:(?:stop|quit|don'?t|do not) {_TELLING}|(?:stop|pause|turn off|disable"
    rf"|suppress|no(?: more)?) {_ALERTS}"
    r"|(?:be|keep|stay) quiet|shut up|s?hush|(?P<vague>ignore|pause))(?= |$)",
    re.IGNORECASE,
)
_UNSNOOZE = re.compile(
    r"(?:un-?(?:snooze|mute|silence|pause)|stop (?:snoozing|muting|silencing|ignoring)"
    r"|(?:end|cancel|lift|remove|delete|clear|stop) (?:the |my |that )?(?:snooze|silence|mute)"
    rf"|(?:resume|restart|re-?enable|turn on|start) {_ALERTS}){_ABOUT}(?: number| snooze)?(?= |$)",
    re.IGNORECASE,
)
# A verb in two parts, around the name.
_SPLIT_VERBS = (
    (re.compile(r"put (.{1,300}?) on (?:mute|snooze|silent)\b", re.IGNORECASE), "snooze"),
    (re.compile(r"(?:turn|switch) (.{1,300}?) off\b", re.IGNORECASE), "turn off"),
    (re.compile(r"(?:turn|switch) (.{1,300}?) back on\b", re.IGNORECASE), "resume"),
    (re.compile(r"take (.{1,300}?) off (?:mute|snooze|silent)\b", re.IGNORECASE), "unsnooze"),
)
_SUBJECT = re.compile(rf"^(?:{_ALERTS} (?:on|about|for|from|of)|on|about) ", re.IGNORECASE)
_TRAILING = re.compile(r" (?:alerts|notifications|cards|again)$", re.IGNORECASE)
_EVERYTHING = re.compile(rf"\*|everything|anything|all|it all|yourself|{_ALERTS}", re.IGNORECASE)
_BARE_END = re.compile(
    r"(?:^| )(\d{1,4}(?:\.\d)? ?(?:[mhdw]|mins?|minutes?|hrs?|hours?|days?|weeks?)|today|overnight"
    r"|(?:over the|this) weekend)$",
    re.IGNORECASE,
)
_BARE_START = re.compile(
    r"(?:^| )(?:on )?((?:tomorrow|tonight|(?:mon|tues|wednes|thurs|fri|satur|sun)day|\d{4}-\d\d-\d\d)"
    r"(?: (?:at )?\d[\d:]{0,4} ?(?:am|pm)?)?)$",
    re.IGNORECASE,
)
_STARTS = ("from", "starting", "between", "--from")
_ENDS = ("for", "until", "till", "til", "through", "--for", "--until")
_ENDS_AFTER_A_START = ("to", "and", "-", "--", "--to")


def card_order(text: str) -> Ask | None:
    """Reads an order to post a card. It must open the message: to mention an incident is to ask."""
    head, note = with_reason(text)
    if verb := _INCIDENT.match(head):
        rest = head[verb.end() :]
        day = _DAY.search(rest)
        name = rest[: day.start() if day else None].strip()
        is_listing = verb[0].casefold() == "incident" and name.casefold().partition(" ")[0] in _LOOKING
        if not (_asks(name) or is_listing or "?" in name):
            return Ask(Intent.INCIDENT, _spellings(name), day[1] if day else "", note)
    # A reason follows a period. A dash may also lie within one, and what asks is no reason.
    is_one_period = ": " not in text and " because " not in text and _PERIOD.search(text)
    opening = [word.key for word in words(note) if word.key != "of"][:1]
    if is_one_period or not _PERIOD.search(head) or not _ASKING.isdisjoint(opening):
        head, note = text, ""
    if verb := _RECALL.match(head):
        rest = head[verb.end() :]
        period = _PERIOD.search(rest)
        name = rest[: period.start() if period else None].strip()
        first, last = period.groups("") if period else ("", "")
        if not _asks(name):
            # A recall reads one spelling only.
            names = _spellings(name)[-1:] if name.casefold().startswith("the ") else distinct(bare(name))
            return Ask(Intent.RECALL, names if name else (), first, note, last_day=last)
    return None


def with_reason(text: str) -> tuple[str, str]:
    found = _REASON.search(text)
    return (text[: found.start()].rstrip(), text[found.end() :].strip()) if found else (text, "")


def _spellings(phrase: str) -> tuple[str, ...]:
    """Lists the ways to read an order's name. It acts on the whole phrase, so no single word is tried."""
    core = [word for word in words(phrase) if word.key not in (*ARTICLES, *KIND_NOUNS)]
    if len(core) == 3 and core[1].key in WITHIN:
        return distinct(bare(phrase), joined(core, " "), f"{core[2].text}.{core[0].text}")
    return distinct(bare(phrase), joined(core, " "), joined(core, "_"))


def _asks(name: str) -> bool:
    """Tells whether the rest of a sentence stands where the name should, as in "recall what happened"."""
    said = words(name)
    # With a capital it is part of a title, such as "Who Buys".
    asking = any(word.key in _ASKING and word.text.islower() for word in said)
    return asking or (len(said) > 1 and said[0].key in _LOOKING)


def snooze_order(text: str) -> Ask | None:
    """Reads an order to start or end a snooze. The times stay as typed, for `findings.durations`."""
    head, note = with_reason(text)
    for split, whole in _SPLIT_VERBS:
        if parts := split.match(head):
            head = f"{whole} {parts[1]}{head[parts.end() :]}"
    if verb := _UNSNOOZE.match(head):
        name = _TRAILING.sub("", head[verb.end() :]).strip().removeprefix("#")
        return None if _asks(name) else Ask(Intent.UNSNOOZE, _names(name))
    if not (verb := _SNOOZE.match(head)):
        return None
    rest = head[verb.end() :].strip()
    if not verb["verb"] and re.match(r"(?:for|from) (?!\d|an? |the (?:next|rest|day|week))", rest):
        rest = rest.partition(" ")[2]  # "Pause alerts for orders" gives a name, and no length.
    name, start, end = _clauses(_SUBJECT.sub("", rest))
    if _asks(name) or name.casefold() in ("list", "status"):
        return None
    is_complaint = re.match(r"no (?!more)", head, re.IGNORECASE) and not re.search(r" (?:until|till?) ", head)
    if is_complaint or (verb["vague"] and not end):
        return None  # "Ignore that" takes back a question, and "no alerts on orders" may be a complaint.
    is_silence = (verb["verb"] or "").casefold().startswith("silenc")
    names = ("*",) if is_silence and not name else _names(_TRAILING.sub("", name))
    return Ask(Intent.SNOOZE, names, start, note, last_day=end)


def snooze_after_reason(text: str) -> Ask | None:
    """Reads an order like "we're migrating, so mute orders for 6h". Only one with an end is sure enough."""
    reason, _, rest = text.partition(", ")
    ask = snooze_order(re.sub(r"^(?:so )?(?:please )?", "", rest))
    opening = [word.key for word in words(reason)[:1]]
    if ask is None or not ask.last_day or "?" in reason or not _ASKING.isdisjoint(opening):
        return None
    return replace(ask, note=ask.note or reason)


def _clauses(text: str) -> tuple[str, str, str]:
    name, start, end = list[str](), list[str](), list[str]()
    filling = name
    for token in tokens(text):
        key = token.casefold()
        if key in _STARTS:
            filling = start
        elif key in _ENDS or (filling is start and key in _ENDS_AFTER_A_START):
            filling = end
        elif filling is end and key in ("on", "about") and not name:
            filling = name
        else:
            filling.append(token.rstrip(","))
    named, first, last = " ".join(name), bare(" ".join(start)), bare(" ".join(end))
    if not last and "--" in first:
        first, _, last = first.partition("--")
    if not last and (found := _BARE_END.search(named)):
        named, last = named[: found.start()], found[1]
    if not first and (found := _BARE_START.search(named)):
        named, first = named[: found.start()], found[1]
    return named, first, last


def _names(name: str) -> tuple[str, ...]:
    unquoted = name.replace("`", "").replace('"', "")
    if not name or points_here(bare(name)):
        return ()
    if unquoted == "*" or _EVERYTHING.fullmatch(name.strip("*_") or name):
        return ("*",)
    if "*" not in name and "?" not in name:
        return distinct(unquoted if name[0] == "`" else "", *_spellings(name))
    if name[0] == name[-1] == "*" and len(name) > 2:
        # Slack's bold looks like a glob. The narrower reading comes first, as it silences less.
        inner = unquoted[1:-1]
        return (inner,) if "*" in inner or "?" in inner or "`" in name else (inner, unquoted)
    return distinct(unquoted)
