"""The forms in which a person confirms, explains or dismisses a finding."""

from collections.abc import Sequence
from typing import Any

from analysis.findings import Severity, State
from analysis.findings.finding import Case
from analysis.metrics import Verdict
from blocks import actions, decision, kit
from blocks.actions import UNKNOWN_CAUSE, FormField
from blocks.card import Card
from blocks.kit import Json
from blocks.plans import will_write

_RADIO_OPTIONS = 10
_EXPECTED = {
    Verdict.ONCE: "Just this once",
    Verdict.EVERY_MONTH: "Every month",
    Verdict.EVERY_YEAR: "Every year",
    Verdict.NEW_NORMAL: "This is the new normal",
}
_NO_WRITE = "Nothing is written to DataHub."
_REOPENS = "The decision stops counting, and the finding can be decided again."
_CORRECTS = "Risk patterns that other decisions wrote have counted this one, and are corrected too."
_RESTORES = (
    "Values that Headwater replaced come back. What was there before, what people have changed since and "
    "what another approval needs all stay."
)


def form(card: Card[Any], case: Case, outcome: State) -> Json:
    """Draws the form for one outcome, which is also its callback id."""
    note = kit.field(FormField.NOTE, "Note", kit.typed_text("What you found"), optional=True)
    if outcome is State.CONFIRMED:
        title, submit, blocks = "Confirm incident", "Confirm", _confirmation(case, card.causes(case), note)
    elif outcome is State.EXPECTED and card.effect(outcome):
        title, submit, blocks = "Expected", "Save", [kit.paragraph(card.effect(outcome)), note]
        blocks.append(kit.footnote(_NO_WRITE))
    elif outcome is State.EXPECTED:
        options = [
            kit.option(label, verdict, decision.EFFECTS[verdict]) for verdict, label in _EXPECTED.items()
        ]
        choice = kit.field(
            FormField.VERDICT, "It was real, and expected", kit.one_of("radio_buttons", options)
        )
        title, submit, blocks = "Expected", "Save", [choice, note, kit.footnote(_NO_WRITE)]
    elif outcome is State.CORRECTED:
        reason = kit.field(FormField.REASON, "What was wrong?", kit.typed_text("It had another cause…"))
        if plan := case.plan_for(outcome):
            effects = [kit.rich(will_write("Undo", plan)), kit.footnote(f"{_RESTORES} {_REOPENS}")]
            effects += [kit.footnote(_CORRECTS)] if case.corrections else []
            title, submit, blocks = "Undo a decision", "Undo", [reason, *effects]
        else:
            effect = kit.footnote(f"{_REOPENS} {_NO_WRITE}")
            title, submit, blocks = "Correct a decision", "Take it back", [reason, effect]
    elif outcome is State.FALSE_ALARM:
        reason = kit.field(
            FormField.REASON, "Why is it a false alarm?", kit.typed_text("It often moves this much…")
        )
        effect = kit.footnote(f"{card.effect(outcome) or decision.EFFECTS[Verdict.FALSE_ALARM]} {_NO_WRITE}")
        title, submit, blocks = "False alarm", "Save", [reason, effect]
    else:
        reason = kit.field(FormField.REASON, "Why dismiss it?", kit.typed_text("It was planned…"))
        effect = kit.footnote(f"The reason goes in Headwater’s ledger. {_NO_WRITE}")
        title, submit, blocks = "Dismiss finding", "Dismiss", [reason, effect]
    heading = kit.rich(kit.worded_line(case.finding.title, bold=True))
    return kit.form(title, submit, outcome, actions.encode(case), [heading, *blocks])


def refusal(notice: Json) -> Json:
    """Takes the place of a form that could not be accepted."""
    return kit.modal("Not recorded", lambda _: notice["blocks"])


def _confirmation(case: Case, suspects: Sequence[tuple[Json, Json]], note: Json) -> list[Json]:
    causes = [option for option, _ in suspects]
    causes.append(kit.option("Unknown, or none of these" if causes else "Unknown", UNKNOWN_CAUSE))
    kind = "radio_buttons" if len(causes) <= _RADIO_OPTIONS else "static_select"
    levels = [kit.option(level.capitalize(), level) for level in Severity]
    writes = will_write("Confirm", case.plan_for(State.CONFIRMED))
    return [
        kit.field(FormField.CAUSE, "What caused it?", kit.one_of(kind, causes, None if suspects else 0)),
        kit.field(FormField.SEVERITY, "Severity", kit.one_of("static_select", levels, case.severity.rank)),
        kit.field(FormField.COST, "Cost", kit.typed_text("$12,500", multiline=False), optional=True),
        note,
        kit.rich(writes, kit.bullets(line for _, line in suspects)),
        kit.footnote("The incident has these answers and your name, for everyone who can read DataHub."),
    ]
