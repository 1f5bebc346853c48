"""What an undo plans, and what the record of earlier writes lets it change.

The plan depends on one finding alone, so it cannot change under an open form. Whether a step has anything to
do depends on people and on other findings, and is settled when it is written.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from analysis.findings.plans import (
    AddTag,
    PublishDocument,
    RaiseIncident,
    ResolveIncident,
    Reversible,
    SetProperties,
    Step,
    TakeBack,
)

NO_ACTION = "NO_ACTION_REQUIRED"


@dataclass(frozen=True, slots=True)
class PastWrite:
    """A write that was read back, or that failed after it was sent and so may have landed."""

    decision_id: int
    step: Step
    is_verified: bool
    stands: bool = True  # Nobody has decided to take it back.
    # Whole aspects. Nothing was sent if the value was found in place.
    replaced: Mapping[str, Any] | None = None
    sent: Mapping[str, Any] | None = None
    read_back: Mapping[str, Any] | None = None
    link: str = ""  # The card's address, for a link that was read back.


def undo_plan(written: Sequence[PastWrite]) -> tuple[Step, ...]:
    """Returns the steps that take these writes back. Definitions stay, since other assets may use them."""
    raised = {past.step.urn: past.step for past in written if isinstance(past.step, RaiseIncident)}
    verified = {past.step for past in written if past.is_verified}
    closed = {step.urn for step in verified if isinstance(step, ResolveIncident)}
    return (
        *(ResolveIncident(urn, step.asset, NO_ACTION) for urn, step in raised.items() if urn not in closed),
        *(
            TakeBack(past.decision_id, step)
            for past in written
            if isinstance(step := past.step, Reversible)
            and not (isinstance(step, ResolveIncident) and step.urn in raised)
            and TakeBack(past.decision_id, step) not in verified
        ),
    )


def anew(plan: Sequence[Step], undos: int) -> tuple[Step, ...]:
    """Gives the plan's incident and document new URNs after an undo, since the old ones stay closed."""
    return tuple(
        replace(step, urn=f"{step.urn}-{undos + 1}")
        if undos and isinstance(step, RaiseIncident | PublishDocument)
        else step
        for step in plan
    )


def target(step: Reversible) -> str:
    return step.urn if isinstance(step, ResolveIncident | PublishDocument) else step.asset.urn


def is_alike(one: Step, other: Reversible) -> bool:
    """Whether both write to the same place. Links count as alike, since a step does not hold its address."""
    return isinstance(one, Reversible) and _place(one) == _place(other)


def alike(history: Sequence[PastWrite], step: Reversible) -> list[PastWrite]:
    return [past for past in history if is_alike(past.step, step)]


def layers(history: Sequence[PastWrite], step: SetProperties) -> list[PastWrite]:
    """Lists the writes of the same properties on the same asset whose effect may remain, oldest first.

    One that was taken back while a later one covered it stays until that goes too.
    """
    stack: list[PastWrite] = []
    taken: set[tuple[int, Step]] = set()
    for past in history:
        if is_alike(past.step, step):
            stack.append(past)
        elif isinstance(past.step, TakeBack) and past.is_verified:
            taken.add((past.step.decision_id, past.step.step))
            while stack and (stack[-1].decision_id, stack[-1].step) in taken:
                stack.pop()
    return stack


def _place(step: Reversible) -> tuple[str | None, ...]:
    if isinstance(step, AddTag):
        return step.kind, target(step), step.tag, step.field_path
    return step.kind, target(step), step.stamped if isinstance(step, SetProperties) else None
