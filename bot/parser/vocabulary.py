"""The words that questions are made of. What is left of a question without them is the name."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _verbs(text: str) -> frozenset[str]:
    """Lists every regular form of the verbs, and some that are no word and so do no harm."""
    return frozenset(
        form
        for verb in text.split()
        for stem in (verb, verb.removesuffix("e"), verb + verb[-1])
        for form in (verb, f"{verb}s", f"{verb}es", f"{stem}ed", f"{stem}ing")
    )


POINTING = _words("it this that these those here")
ASKING = _words(
    """what whats which who whom whose why how when where whether if is are was were am be been being do does
    did has have had will would could can should shall might may must isn't aren't wasn't weren't don't
    doesn't didn't hasn't haven't won't wouldn't can't didnt wasnt dont"""
)
_GRAMMAR = _words(
    """a an the any some all every each no not never nothing anything everything something anyone anybody
    someone else other i me my we us our you your they them their its there of in on from to for with
    without by at about into onto over under against after before since until during between and or but so
    then than as up down out off away back rid too very much many more most less such just really still even
    ever also again yet already only actually exactly currently suddenly recently lately now today tonight
    tomorrow yesterday overnight last next past recent latest ago week weeks month days morning monday
    tuesday wednesday thursday friday saturday sunday weekend please like way one ones far got gone went come
    came made going gonna wanna bad badly wrong worse worst better good true high low lower higher safe
    safely ok okay fine possible likely sure weird odd strange big full whole entirely completely downstream
    upstream blast radius behind root fell fallen rose risen broke broken held told sent heard saw seen
    relies relied fed built risky dangerous technical technically leaky leakage lineage deletion removal
    restricted protected compliant allowed unposted withheld previous earlier
    quiet silent anybody somebody top idea new funny right because"""
)
_VERBS = _verbs(
    """reach affect impact feed break depend rely use read consume touch hit flow end go get show list give
    tell see look check find run want need plan think know happen drop remove delete rename retype change
    alter modify deprecate kill nuke retire truncate migrate edit cast stop fail move fall rise spike jump
    dip tank crash plunge surge increase decrease decline degrade drift shift slump cause explain investigate
    perform behave act seem leak audit cheat peek scan train suffer notice care violate alert notify ping
    warn post hold suppress skip hear mention say recall make do take drive power build trace pull
    sit blow mess trigger fire expect sunset decommission update swap replace wipe file sign
    become hook connect derive dig debug"""
)
# These are names too, where a question has no other.
NOUNS = _words(
    """column columns field fields table tables asset assets model models dashboard dashboards dataset
    datasets metric metrics data thing things stuff history timeline log changes change incident incidents
    recalls card cards alerts notification notifications message finding findings reason risk risks
    dependencies dependents dependants consumers consequences effect effects fallout target label future
    attribute attributes words terms production prod type problem problems issue issues trouble predictions"""
)
VOCABULARY = POINTING | ASKING | _GRAMMAR | _VERBS | NOUNS

_CONTRACTION = re.compile(r"'(?:s|m|d|re|ve|ll)?$")


def stem(word: str) -> str:
    """Drops the ending of "what's" or "orders'"."""
    return _CONTRACTION.sub("", word)
