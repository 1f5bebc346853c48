"""Opens an answer with the question as it was understood, so that a misreading is seen at once."""

from collections.abc import Callable

from analysis.questions import Ask, Intent
from analysis.wording import listed, shortened
from blocks import kit
from blocks.actions import Action, encode_ask
from blocks.kit import Json

OPENING = "Understood as: "
_MOST_BUTTONS, _LONGEST_NAME = 4, 80
_ABOUT_ONE = {
    Intent.REACH: "what does {} reach?",
    Intent.UPSTREAM: "where does {} come from?",
    Intent.WHY: "why did {} move?",
    Intent.STATUS: "how does {} stand now?",
    Intent.OWNERS: "who owns {} and what it reaches?",
    Intent.HISTORY: "what is the history of {}?",
    Intent.OVERVIEW: "what is {}?",
    Intent.AUDIT: "does {} leak its target?",
    Intent.LEAKING: "is there target leakage around {}?",
    Intent.RESTRICTED: "is a restricted attribute in use around {}?",
    Intent.RECALLED: "does a recall touch {}?",
    Intent.LATE: "is the data of {} late?",
    Intent.UNPOSTED: "what about {} got no card?",
}
_ABOUT_ALL = {
    Intent.REACH_THIS_COLUMN: "what does this column reach?",
    Intent.REACH_THIS_ASSET: "what does this asset reach?",
    Intent.RISK: "which models are most at risk?",
    Intent.OPEN: "what waits for your decision?",
    Intent.SNOOZES: "what is snoozed?",
    Intent.LEAKING: "which models leak their target?",
    Intent.RESTRICTED: "which models use a restricted attribute?",
    Intent.RECALLED: "which models are recalled?",
    Intent.LATE: "which tables are late?",
    Intent.UNPOSTED: "what got no card?",
}
QUESTIONS = frozenset({Intent.CONNECT, *_ABOUT_ONE, *_ABOUT_ALL})


def opened(answer: Json, ask: Ask, spell: Callable[[str], str]) -> Json:
    """Adds the opening line, and a button for each further name that the answer does not cover."""

    def named(*names: str) -> str:
        return listed([shortened(spell(name), _LONGEST_NAME) for name in names], _MOST_BUTTONS) or "this"

    every = [name for side in ask.sides for name in side]
    if ask.intent is Intent.CONNECT:
        first, *rest = ask.sides if len(ask.sides) > 1 else ((), *ask.sides)
        question = (
            f"is there a path between {named(*first)} and {named(*(n for side in rest for n in side))}?"
        )
    elif ask.intent is Intent.REACH and every:
        question = f"what do {named(*every)} reach?"
    elif ask.intent in _ABOUT_ALL and not ask.names:
        question = _ABOUT_ALL[ask.intent]
    else:
        question = _ABOUT_ONE[ask.intent].format(named(*ask.names[:1]))
    is_covered = ask.intent in (Intent.CONNECT, Intent.REACH) and ask.pack is None
    others = [] if is_covered else [name for name in dict.fromkeys(every) if name not in ask.names]
    judged = " Judged by the policy." * (ask.pack is not None)
    left = f" You also named {named(*others)}, which this answer is not about." * bool(others)
    rows = [
        kit.row(
            named(name),
            kit.button(
                "Answer this too", Action.ASK_MORE, encode_ask(Ask(ask.intent, (name,), pack=ask.pack))
            ),
        )
        for name in others[:_MOST_BUTTONS]
    ]
    return {**answer, "blocks": [kit.footnote(OPENING + question + judged + left), *answer["blocks"], *rows]}
