"""The foot of a card: what a click will write and the buttons, or who decided and how the writes went."""

from collections.abc import Sequence

from analysis import urns
from analysis.anomalies import Verdict
from analysis.findings import BacklogFacts, Case, Decision, LeakageFacts, State, WriteState
from analysis.plans import (
    AddTag,
    LinkCard,
    PublishDocument,
    RaiseIncident,
    ResolveIncident,
    RetractProperties,
    SetProperties,
    Step,
)
from analysis.wording import amount, listed
from blocks import actions, kit
from blocks.actions import OUTCOMES, Action
from blocks.kit import Json

_SAID = {
    State.APPROVED: ("white_check_mark", "Approved"),
    State.CONFIRMED: ("white_check_mark", "Confirmed"),
    State.RESOLVED: ("white_check_mark", "Resolved"),
    State.CORRECTED: ("warning", "Taken back"),
    State.DISMISSED: ("no_entry_sign", "Dismissed"),
    State.EXPECTED: ("no_entry_sign", "Marked as expected"),
    State.FALSE_ALARM: ("no_entry_sign", "Marked as a false alarm"),
}
EFFECTS = {
    Verdict.ONCE: "It stays out of the baseline, and would alert again.",
    Verdict.NEW_NORMAL: "The baseline restarts at this level.",
    Verdict.FALSE_ALARM: "A move of this size will no longer alert.",
}


def foot(case: Case) -> list[Json]:
    """From the last correction on: what it took back is in the ledger."""
    lines = [line for decision in _shown(case) for line in _decided(case, decision)]
    if case.state is State.WITHDRAWN:
        lines.append(kit.line(kit.bold("Withdrawn: "), *kit.worded(f"{case.note}. Nothing was written.")))
    if case.state is State.OPEN and isinstance(case.finding.facts, BacklogFacts):
        lines.append(
            kit.line(kit.bold("Approve counts these as precedent"), ". Nothing is written to DataHub.")
        )
    elif case.choices and case.choices[0] is not State.CORRECTED:
        lines.append(will_write(_label(_action(case.choices[0])), case.plan_for(case.choices[0])))
    revised = [kit.footnote(f"Updated: {case.note}.")] if case.note and case.state is State.OPEN else []
    return [*revised, *map(kit.rich, lines), controls(case)]


def controls(case: Case) -> Json:
    offered = [_action(outcome) for outcome in case.choices]
    offered += [Action.RETRY] * any(
        write.state is WriteState.FAILED for made in _shown(case) for write in made.writes
    )
    primary = offered[0] if offered and case.state is State.OPEN else None
    return kit.buttons(
        *(
            kit.button(_label(action), action, actions.encode(case), "primary" if action is primary else None)
            for action in (
                *offered,
                Action.DETAILS,
                *[Action.DOWNLOAD] * isinstance(case.finding.facts, LeakageFacts),
            )
        )
    )


def will_write(verb: str, plan: Sequence[Step]) -> Json:
    if not plan:
        return kit.line(kit.bold(f"{verb} writes nothing to DataHub"), ": it has no asset there to write to.")
    return kit.line(kit.bold(f"{verb} writes to DataHub: "), *kit.worded(f"{in_words(plan)}."))


def in_words(plan: Sequence[Step]) -> str:
    words = []
    for kind, one, several in (
        (RaiseIncident, "an incident on", "incidents on"),
        (ResolveIncident, "the closing of the incident on", "the closing of the incidents on"),
    ):
        if hosts := [step.asset.name for step in plan if isinstance(step, kind)]:
            words.append(f"{several if len(hosts) > 1 else one} {listed(hosts)}")
    if tags := [step for step in plan if isinstance(step, AddTag)]:
        places = [
            f"`{urns.column_name(tag.field_path)}`" if tag.field_path else tag.asset.name for tag in tags
        ]
        words.append(f"the tag {urns.qualified_name(tags[0].tag)} on {listed(list(dict.fromkeys(places)))}")
    words += [f"{step.what} on {step.asset.name}" for step in plan if isinstance(step, SetProperties)]
    words += [
        f"the removal of {step.what} from {step.asset.name}"
        for step in plan
        if isinstance(step, RetractProperties)
    ]
    words += [step.what for step in plan if isinstance(step, PublishDocument)]
    words += ["a link to this card"] * any(isinstance(step, LinkCard) for step in plan)
    return listed(words, len(words))


def said(outcome: State) -> str:
    return _SAID[outcome][1] if outcome in _SAID else outcome.capitalize()


def status(case: Case) -> str:
    """For the notification text."""
    pending = any(write.state is WriteState.PENDING for write in case.writes)
    return (
        ""
        if case.state in (State.OPEN, State.NOTICE)
        else f" {said(case.state)}{', write pending' if pending else ''}."
    )


def _shown(case: Case) -> tuple[Decision, ...]:
    return case.decisions[max(len(case.decisions) - len(case.standing) - 1, 0) :]


def _action(outcome: State) -> Action:
    return next(action for action, own in OUTCOMES.items() if own is outcome)


def _label(action: Action) -> str:
    return action.replace("_", " ").capitalize()


def _decided(case: Case, decision: Decision) -> list[Json]:
    icon, verb = _SAID[decision.outcome]
    lines = [
        kit.line(
            kit.emoji(icon),
            kit.bold(f" {verb}"),
            " by ",
            kit.user(decision.user_id),
            ", ",
            kit.moment(decision.at),
        )
    ]
    if decision.outcome is State.CONFIRMED:
        cause = case.suspect(decision.cause_id)
        lines.append(kit.line(kit.bold("Cause: "), *kit.worded(cause.change.summary if cause else "unknown")))
    if decision.cost is not None:
        lines.append(kit.line(kit.bold("Cost: "), amount(decision.cost, decision.currency)))
    if decision.note:
        is_reason = decision.outcome in (State.DISMISSED, State.FALSE_ALARM, State.CORRECTED)
        lines.append(kit.line(kit.bold("Reason: " if is_reason else "Note: "), decision.note))
    if not decision.writes:
        lines.append(
            kit.line(
                f"{EFFECTS[decision.verdict]} " if decision.verdict else "", "Nothing was written to DataHub."
            )
        )
    return [*lines, *_progress(decision)]


def _progress(decision: Decision) -> list[Json]:
    lines = []
    for state, icon, heading in (
        (WriteState.VERIFIED, "large_green_circle", "Written to DataHub and read back"),
        (WriteState.PENDING, "hourglass_flowing_sand", f"{said(decision.outcome)}, write pending"),
        (WriteState.FAILED, "x", "Not written"),
    ):
        own = [write for write in decision.writes if write.state is state]
        what = in_words([write.step for write in own])
        error = next((write.error for write in own if write.error), "")
        if what or error:
            words = kit.worded(f"{what or 'a definition'}.")
            lines.append(kit.line(kit.emoji(icon), kit.bold(f" {heading}: "), *words, error and f" {error}"))
    return lines
