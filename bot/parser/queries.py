"""Reads a question by its cues. Nothing here can post a card or silence one."""

import re
from dataclasses import replace

from analysis.questions import Ask, Intent
from bot.parser.naming import Word, bare, distinct, points_at_asset, points_here, spellings, words


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


_COMMAND = re.compile(
    r"(reach|history|audit|unposted|why|upstream|owners|status(?= )|leaking|restricted|recalled|late)(?: (?:of|for|on))?(?: (.+))?",
    re.IGNORECASE,
)
_HELP = _cue(
    r"^(?:help|usage|commands|examples)|^how (?:do|can|should) (?:i|we)|^how to"
    r"|how (?:do you|does (?:this|it)(?: \w+)?) work"
    r"|what (?:can|do) you do|can i ask you|what can i (?:ask|do|say)|^(?:who"
    r"|what) are you$|(?:need|some|show|me) help"
    r"|(?:what|which|the|your|list) commands"
)
_NOT = _cue(r"no|not|never|nothing|nobody|(?:did|was|were|has|have|is|do|does)n'?t")
_TELLING = _cue(
    r"alert\w*|cards?|post\w*|notif\w+|ping\w*|warn\w*|tell|told|hear|heard|messages?|say|flag\w*"
    r"|trigger\w*|fired?|raised?|reported|catch|caught|noticed?"
)
_HELD = _cue(
    r"unposted|(?:hold|holding|held|keep|kept) (?:\w+ )?back|suppress\w*|withh[eo]ld\w*|you skip\w*"
    r"|you (?:\w+ )?(?:quiet|silent)"
)
_SNOOZES = _cue(r"snooz\w+|mut(?:e|es|ed|ing)|silenc\w+|paused")
_AUDIT = _cue(
    r"audit\w*|leak\w*|cheat\w*|peek\w*|too good|(?:the|from) future|future data|look-?ahead"
    r"|should(?:n't| not) (?:have )?(?:see|seen|know|known)"
)
_WHY = _cue(
    r"why|how come|caus(?:e|ed|es|ing)|explain|investigate|reason|behind|wrong|what broke"
    r"|(?:dig|look) into|debug"
    r"|(?:going on|up|happening|matter) with|upstream|comes? from|^what (?:feeds|made|drove)"
)
_SYMPTOM = _cue(
    r"(?:looks?|seems?|is|are|went|gone) (?:\w+ )?(?:off|weird|odd|strange|funny|low|high|down|up|bad)"
    r"|driving|dip(?:ped)?|spiked?|dropped|drop in|fell|tanked|jumped|crashed|plunged"
    r"|surged?|degrad\w+|drift\w*"
)
_UPSTREAM = re.compile(r"^(?:what|which \w+) (?:does|do) .{1,200} (?:depend on|rely on|read|use)$")
_MOVED = re.compile(
    r"why (?:(?:did|has|have|is|are|does|was|were) )?(?:the |our )?(.{1,200}?)"
    r"(?: (?:drop|f[ae]ll|r[io]se|chang|mov|spik|jump|go|so|down|up|get)(?:e|ed|en|n|ped|ne)?\b.*)?",
    re.IGNORECASE,
)
_SUPPOSING = _cue(
    r"(?:if|to|can|could|should|before|when|of|about|i|we) (?:\w+ ){0,2}"
    r"(?:drop|remov|delet|renam|retyp|chang|alter|modif|deprecat|kill|nuk|retir|truncat|migrat|touch|get rid"
    r"|sunset|decommission|replac|swap|wip)"
    r"(?:e|y|ing|ping|ling|ying|ting)?|plan(?:ning)? (?:to|on)|(?:bad|good) idea"
    r"|(?:happens?|what|breaks?) if|^(?:dropping|removing|deleting|renaming)"
)
_RECORD = _cue(r"incidents?|recall(?:s|ed)?|outages?")
_HISTORY = _cue(
    r"history|timeline|change ?log|changed?|changes|happened|modified|touched|messed|edited|updated|altered"
    r"|new (?:with|in|on)|(?:had|been|past|previous|any) (?:\w+ )?(?:problems?|issues?"
    r"|trouble)|lately|recently"
)
_RISK = _cue(
    r"risk\w*|worr\w+|danger\w*|fragile|exposed|vulnerable|in trouble|rank\w*|shak[yi]\w*|weakest|unsafe"
)
_USES = _cue(
    r"us(?:e|es|ing)|depend\w*|rel(?:y|ies|ying)|read(?:s|ing)?|consum\w+|(?:trained"
    r"|built|based|derived) (?:on|from)|hooked|connected"
)
_REACH = _cue(
    r"reach(?:es|ed)?|affect\w*|impact\w*|feeds?|fed|break\w*|downstream|blast|lineage|flows?|used|needs?"
    r"|ends? up|go|goes|powers?|fallout|consequences|touch(?:es)?|on top of|blows? up|hits?"
)
_OPEN = _cue(
    r"open|status|waiting|pending|outstanding|unanswered|undecided|unresolved|to-?do|queue|inbox|backlog"
    r"|attention|approv\w+|review|decide|my plate|anything new|what new|catch me up|i miss"
    r"|sign off|look at|to do"
)
_PACK = re.compile(
    r"(?<!\S)(?:(?:under|against|violates?|compliant with|comply with) (?:the "
    r"|our )?(?!(?:the|our|policy)\b|\d)"
    r"(?P<named>eu ai act|[\w`-]+)(?: policy| pack| rules)?"
    r"|(?:(?:under|with|against) (?:the |our )?|(?<!\bin )(?<!\bof )(?<!\bon )(?<!from )(?<!the ))"
    r"(?:--)?policy(?:[ =](?!reach|affect)(?P<pack>\S+))?)$",
    re.IGNORECASE,
)
_RESTRICTED = _cue(r"restricted|protected|compliant")
_REACHES = (Intent.REACH, Intent.REACH_THIS_COLUMN, Intent.REACH_THIS_ASSET)


def query(text: str) -> Ask:
    if (judged := _PACK.search(text)) and (rest := text[: judged.start()].rstrip("?, ")):
        pack = bare(judged["pack"] or judged["named"] or "").replace(" ", "_")
        ask = _query(rest)
        if ask.intent is Intent.UNKNOWN and (names := spellings(words(rest))):
            ask = Ask(Intent.REACH, names)
        # "reach policy" and "what uses policy" are about a table of that name.
        is_name = not (pack or ask.names or {"this", "it"} & set(rest.casefold().split()))
        if ask.intent in _REACHES and not is_name:
            return replace(ask, pack=pack)
    return _query(text)


def _query(text: str) -> Ask:
    said = words(text)
    cues = " ".join(word.key for word in said)
    command = _COMMAND.fullmatch(text)
    verb, literal = (command[1].casefold(), (command[2] or "").replace("`", "")) if command else ("", "")
    # After a command the rest is a name, whatever cues are in it.
    intent = Intent(verb) if verb and (verb != "why" or len(said) < 3) else _intent(cues, said)
    if intent is Intent.HELP:
        return Ask(intent, note=text)
    if intent is Intent.UNKNOWN:
        likeliest = sorted((word for word in said if word.is_name), key=lambda word: not word.is_marked)
        return Ask(intent, distinct(*(word.text for word in likeliest)))
    if intent in (Intent.RISK, Intent.OPEN, Intent.SNOOZES):
        return Ask(intent)
    note = "technical" if intent is Intent.AUDIT and "technical" in cues else ""
    if note:
        literal = re.sub(r"(?:^| )(?:in |--)?technical(?: words)?$", "", literal, flags=re.IGNORECASE)
    names = spellings(said, last=intent is Intent.REACH and bool(_USES.search(cues)))
    if names and intent is Intent.WHY and (moved := _MOVED.fullmatch(text)):
        # A metric's name may hold a word of the vocabulary, as "failed logins" does.
        names = distinct(bare(moved[1]), bare(moved[1]).replace(" ", "_"), *names)
    is_literal = verb == intent and not points_here(bare(literal))
    if is_literal and (names or verb != "why" or len(said) == 2):
        names = distinct(literal, bare(literal), *names)
    if intent is not Intent.REACH:
        return Ask(intent, names, note=note)
    if not names:
        intent = Intent.REACH_THIS_ASSET if points_at_asset(said) else Intent.REACH_THIS_COLUMN
    return Ask(intent, names, pack="" if not verb and _RESTRICTED.search(cues) else None)


def _intent(cues: str, said: list[Word]) -> Intent:
    """Picks the intent of the most particular cue: "why no alert" is not about a cause."""
    named = any(word.is_name for word in said)
    supposes = _SUPPOSING.search(cues) and not cues.startswith(("why", "when did", "did"))
    recorded = _RECORD.search(cues)
    rules = (
        (Intent.HELP, _HELP.search(cues)),
        (Intent.UNPOSTED, _HELD.search(cues) or (_NOT.search(cues) and _TELLING.search(cues))),
        (Intent.SNOOZES, _SNOOZES.search(cues)),
        (Intent.AUDIT, _AUDIT.search(cues)),
        (Intent.WHY, _WHY.search(cues) and " if " not in cues),
        (Intent.WHY, _UPSTREAM.match(cues)),
        (Intent.REACH, supposes and not recorded),
        (Intent.OPEN, recorded and not any(word.is_name and not _OPEN.match(word.key) for word in said)),
        (Intent.HISTORY, recorded),
        (Intent.REACH, named and "if" in cues.split()),
        (Intent.RISK, _RISK.search(cues)),
        (Intent.HISTORY, _HISTORY.search(cues) and not _REACH.search(cues) and not _USES.search(cues)),
        (Intent.OPEN, _OPEN.search(cues) and not _USES.search(cues) and not _names_a_reach(cues)),
        (Intent.REACH, _REACH.search(cues) or _USES.search(cues) or _RESTRICTED.search(cues)),
        (Intent.WHY, named and _SYMPTOM.search(cues)),
    )
    return next((intent for intent, fires in rules if fires), Intent.UNKNOWN)


def _names_a_reach(cues: str) -> bool:
    """Tells a reach, as "what does status affect", from a question like "what needs approval"."""
    return any(not found[0].startswith(("need", "go")) for found in _REACH.finditer(cues))
