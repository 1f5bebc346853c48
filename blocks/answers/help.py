"""Help by example, and the short replies to small talk and to a question that was missed."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

from blocks import kit
from blocks.kit import Json

_MAX_NEAREST = 2
_MAX_WORDS = 30


@dataclass(frozen=True, slots=True)
class Example:
    command: str
    in_words: str
    cues: str  # Words that bring it to mind.


EXAMPLES = {
    "Ask": (
        Example(
            "reach orders.amount",
            "what breaks if I drop email from customers?",
            "reach breaks impact downstream lineage column table depends",
        ),
        Example(
            "reach people.race policy ecoa",
            "what does people.race reach under ECOA?",
            "policy restricted protected compliance fairness bias",
        ),
        Example(
            "upstream orders.amount",
            "where does orders.amount come from?",
            "upstream source computed formula",
        ),
        Example("status orders", "can I trust orders right now?", "status trust healthy doing chart"),
        Example("owners orders", "whom should I warn before changing orders?", "owner owners warn contact"),
        Example("late", "which tables are late?", "late stale fresh leaking restricted recalled list"),
        Example("why revenue", "why did revenue drop?", "why cause metric dropped spike down"),
        Example("risk", "which models are most at risk?", "risk ranking models"),
        Example("history orders", "what changed in orders?", "history changed timeline"),
        Example("audit churn", "is churn leaking?", "audit leakage features"),
    ),
    "Act": (
        Example("open", "what’s waiting for me?", "open waiting approve dismiss"),
        Example(
            "incident orders: totals fell",
            "report an incident on orders yesterday",
            "incident report outage broken",
        ),
        Example("recall dock_camera", "start a recall of dock_camera", "recall release rollback trained"),
    ),
    "Quiet": (
        Example("snooze orders for 2h", "mute stg_* until tomorrow: backfill", "snooze mute noisy noise"),
        Example(
            "silence from sat 22:00 for 4h",
            "silence everything for 30 minutes",
            "silence maintenance migration quiet",
        ),
        Example("snoozes", "what is muted?", "snoozes muted"),
        Example("unsnooze 3", "unmute orders", "unsnooze unmute resume"),
        Example("unposted orders", "why didn’t you alert on orders?", "unposted alert card missed"),
    ),
}


def help_text(command: str, topic: str = "") -> Json:
    """Shows the examples nearest to `topic`, or all if none is near."""
    if near := _nearest(topic):
        return _some("Like this:", command, near)
    opening = "Use a command, or ask in your own words in a mention or a direct message."
    groups = [
        kit.rich(kit.line(kit.bold(title)), kit.bullets(_line(command, example) for example in examples))
        for title, examples in EXAMPLES.items()
    ]
    here = "In a card’s thread, mention me and say “this”: “what does this reach?”, “snooze this for a day”."
    return kit.message(opening, lambda _: [kit.paragraph(opening), *groups, kit.footnote(here)])


def missed(command: str, typed: str) -> Json:
    return _some("I did not understand that. Try:", command, _nearest(typed) or [EXAMPLES["Ask"][0]])


def greeting(command: str) -> Json:
    return _some("Hello. Ask me something like this:", command, [EXAMPLES["Ask"][0]])


def welcome() -> Json:
    return kit.notice("You’re welcome.")


def _some(opening: str, command: str, examples: list[Example]) -> Json:
    lines = kit.bullets(_line(command, example) for example in examples)
    rest = kit.footnote(f"{command} help shows everything I can do.")
    return kit.message(opening, lambda _: [kit.rich(kit.line(opening), lines), rest])


def _line(command: str, example: Example) -> Json:
    return kit.line(kit.code(f"{command} {example.command}"), f"\n“{example.in_words}”")


def _nearest(typed: str) -> list[Example]:
    """Finds the examples nearest to the text. A misspelt cue counts, and one spelt right counts for more."""
    said = re.findall(r"[a-z]{3,20}", typed.casefold())[:_MAX_WORDS]

    def score(example: Example) -> int:
        cues = example.cues.split()
        return sum((word in cues) + len(get_close_matches(word, cues, 1, 0.78)) for word in said)

    scores = {example: score(example) for examples in EXAMPLES.values() for example in examples}
    return sorted(filter(scores.get, scores), key=lambda example: -scores[example])[:_MAX_NEAREST]
