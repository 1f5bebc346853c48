"""The picker: a form in which a person finds an asset by part of its name, and chooses a question."""

from typing import NamedTuple

from analysis.graph.search import Match
from analysis.questions import Intent
from blocks import kit
from blocks.actions import Action, FormField
from blocks.kit import Json

CALLBACK = "pick_asset"  # Of the form, and of the global shortcut in the app's manifest.
TITLE = "Ask about an asset"
NO_ASSET = "none"  # The value of an option that only says why there are no others.
_FEWEST_TYPED, _OPTION_TEXT = 2, 75


class PickerQuestion(NamedTuple):
    label: str
    takes_metric: bool = False  # Otherwise it is asked of the asset on which the metric is declared.


# The first is the default.
QUESTIONS = {
    Intent.OVERVIEW: PickerQuestion("Give me an overview", takes_metric=True),
    Intent.STATUS: PickerQuestion("Can I trust it?", takes_metric=True),
    Intent.REACH: PickerQuestion("What does it reach?"),
    Intent.UPSTREAM: PickerQuestion("Where does it come from?", takes_metric=True),
    Intent.OWNERS: PickerQuestion("Who owns it?", takes_metric=True),
    Intent.WHY: PickerQuestion("Why did it move?", takes_metric=True),
    Intent.HISTORY: PickerQuestion("What is its history?", takes_metric=True),
}


def button() -> Json:
    return kit.button(TITLE, Action.PICK, "home")


def form() -> Json:
    search = kit.type_ahead("Type part of a name", _FEWEST_TYPED)
    questions = [kit.option(question.label, intent) for intent, question in QUESTIONS.items()]
    blocks = [
        kit.field(FormField.ASSET, "Table, column, dashboard, model or metric", search),
        kit.field(FormField.QUESTION, "Question", kit.one_of("radio_buttons", questions, 0)),
        kit.footnote("The answer comes as a direct message."),
    ]
    return kit.form(TITLE, "Ask", CALLBACK, "", blocks)


def asset_option(match: Match) -> Json:
    facts = " · ".join(filter(None, [match.kind, match.platform, match.environment]))
    schema = match.schema and kit.clip_middle(match.schema, max(_OPTION_TEXT - len(facts) - 3, 10))
    description = f"{facts} · {schema}" if schema else facts
    return kit.option(kit.clip_middle(match.name, _OPTION_TEXT), match.key, description)


def metric_option(name: str, value: str) -> Json:
    return kit.option(kit.clip_middle(name, _OPTION_TEXT), value, "Metric")


def not_ready() -> Json:
    """Stands in for the assets, since Slack shows an empty list as "no results"."""
    return kit.option("The catalog is not loaded yet", NO_ASSET, "Type again in a moment.")


def refused() -> Json:
    return kit.option(
        "Headwater cannot show you the catalog", NO_ASSET, "Choose this and press Ask to see why."
    )


def asked(name: str, intent: Intent, metric_asset: str = "") -> Json:
    blocks = [
        kit.paragraph(kit.code(name), f": {QUESTIONS[intent].label}"),
        kit.paragraph("I am sending you the answer as a direct message, in Headwater’s Messages tab."),
    ]
    if metric_asset:
        blocks.append(kit.footnote("It is about the asset on which this metric is declared."))
    return kit.modal(TITLE, lambda _: blocks)
