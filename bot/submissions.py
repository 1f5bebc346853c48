"""Reads what a person entered in a form."""

import re
from dataclasses import replace
from functools import partial

from analysis.findings import Severity, State
from analysis.findings.finding import Decision
from analysis.metrics import Verdict
from analysis.questions import Ask, Intent
from blocks.actions import UNKNOWN_CAUSE, FormField
from blocks.kit import Json

_COST = re.compile(
    r"(?P<sign>[$€£¥₹]|[A-Z]{3})? ?(?P<whole>\d{1,3}(?:[, ]\d{3}){1,4}|\d{1,15})(?P<cents>\.\d\d?)?"
    r"(?P<scale>[kKmM])? ?(?P<code>[$€£¥₹]|[A-Z]{3})?"
)
_SCALES = {"k": 1e3, "m": 1e6}


class FieldError(Exception):
    """Shown under the field, with the form left open."""

    def __init__(self, field: FormField, message: str) -> None:
        super().__init__(message)
        self.errors = {field.value: message}


def recall_ask(view: Json) -> Ask:
    source, first, last = (
        entered(view, name) for name in (FormField.SOURCE, FormField.FIRST, FormField.LAST)
    )
    if not source:
        raise FieldError(FormField.SOURCE, "Name the table.")
    if last and last < first:
        raise FieldError(FormField.LAST, "The last bad day is before the first.")
    return Ask(Intent.RECALL, (" ".join(source.split()),), first, last_day=last)


def entered(view: Json, name: FormField) -> str:
    leaf = view["state"]["values"].get(name, {}).get(name, {})
    return str(leaf.get("selected_date") or (leaf.get("selected_option") or leaf).get("value") or "").strip()


def filled_in(decision: Decision, view: Json) -> Decision:
    value_of = partial(entered, view)
    if decision.outcome is State.CONFIRMED:
        cause, (cost, currency) = value_of(FormField.CAUSE), _cost(value_of(FormField.COST))
        return replace(
            decision,
            note=value_of(FormField.NOTE),
            cause_id=int(cause) if cause.isdecimal() else None,
            cause_fault="" if cause.isdecimal() or cause == UNKNOWN_CAUSE else cause,
            severity=Severity(value_of(FormField.SEVERITY)),
            cost=cost,
            currency=currency,
        )
    if decision.outcome is State.EXPECTED:
        chosen = value_of(FormField.VERDICT)
        return replace(decision, note=value_of(FormField.NOTE), verdict=Verdict(chosen) if chosen else None)
    verdict = Verdict.FALSE_ALARM if decision.outcome is State.FALSE_ALARM else None
    return replace(decision, note=reason_in(view), verdict=verdict)


def reason_in(view: Json) -> str:
    if not (reason := entered(view, FormField.REASON)):
        raise FieldError(FormField.REASON, "Give a reason, for whoever reads this later.")
    return reason


def _cost(text: str) -> tuple[float | None, str]:
    """Reads an amount and its currency. `12.500` is refused, since it is ambiguous."""
    if not text:
        return None, ""
    found = _COST.fullmatch(text)
    if found is None:
        raise FieldError(
            FormField.COST, "Give an amount such as $12,500, 12500.50 EUR or 12k, or leave it empty."
        )
    number = float(re.sub("[, ]", "", found["whole"]) + (found["cents"] or ""))
    return number * _SCALES.get((found["scale"] or "").lower(), 1), found["sign"] or found["code"] or ""
