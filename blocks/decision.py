"""The foot of a card: what a click will write and the buttons, or who decided and how the writes went."""

from collections.abc import Sequence

from analysis.findings.facts import (
    BacklogFacts,
    CandidateFacts,
    EpisodeFacts,
    HoldFacts,
    LeakageFacts,
    RecallFacts,
)
from analysis.findings.finding import Case, Decision, State, WriteState
from analysis.findings.plans import RemoveTag, Step
from analysis.graph.impact import Audience
from analysis.metrics import Verdict
from analysis.recall import Fate
from analysis.wording import amount, listed
from blocks import actions, gloss, kit, snoozes
from blocks.actions import OUTCOMES, Action
from blocks.kit import Json
from blocks.plans import in_words

_MODELS = (Audience.SERVING, Audience.MAYBE_SERVING, Audience.REGISTERED)
_SAID = {
    State.APPROVED: ("white_check_mark", "Approved"),
    State.ENDORSED: ("hourglass_flowing_sand", "First approval"),
    State.CONFIRMED: ("white_check_mark", "Confirmed"),
    State.RESOLVED: ("white_check_mark", "Resolved"),
    State.CORRECTED: ("warning", "Taken back"),
    State.DISMISSED: ("no_entry_sign", "Dismissed"),
    State.EXPECTED: ("no_entry_sign", "Marked as expected"),
    State.FALSE_ALARM: ("no_entry_sign", "Marked as a false alarm"),
}
_PUBLISHES = "Everyone who can read DataHub will see that."
_PUBLISHES_NO_FIGURES = "The metric’s name and figures stay in this channel."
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
    elif State.APPROVED in case.choices and isinstance(case.finding.facts, HoldFacts):
        lines += _terms(case)
    elif case.choices and case.choices[0] is not State.CORRECTED:
        lines.append(will_write(_label(_action(case.choices[0])), case.plan_for(case.choices[0])))
    if case.is_private and case.finding.plan and case.state in (State.OPEN, State.ENDORSED):
        lines.append(
            kit.line(_PUBLISHES_NO_FIGURES if isinstance(case.finding.facts, EpisodeFacts) else _PUBLISHES)
        )
    if case.snooze and case.state is State.OPEN:
        lines.append(snoozes.line(case.snooze))
    revised = [kit.footnote(f"Updated: {case.note}.")] if case.note and case.state is State.OPEN else []
    return [*gloss.lines(case), *revised, *map(kit.rich, lines), controls(case)]


def controls(case: Case) -> Json:
    facts, offered = case.finding.facts, dict[Action, str]()
    for outcome in case.choices:
        action = Action.UNDO if outcome is State.CORRECTED and case.plan_for(outcome) else _action(outcome)
        offered |= _approvals(case) if outcome is State.APPROVED else {action: _label(action)}
    primary = next(iter(offered)) if case.state in (State.OPEN, State.ENDORSED) else None
    is_incident = case.state in (State.CONFIRMED, State.RESOLVED)
    further = {
        Action.RETRY: any(write.state is WriteState.FAILED for made in _shown(case) for write in made.writes),
        Action.RECALL: is_incident and isinstance(facts, CandidateFacts) and facts.impact.hits(*_MODELS),
        Action.RELEASE: case.state is State.APPROVED and isinstance(facts, RecallFacts),
        Action.SNOOZE: case.routing
        and case.state is State.OPEN
        and case.finding.is_alarm
        and not case.snooze,
        Action.DETAILS: True,
        Action.DOWNLOAD: isinstance(facts, LeakageFacts | RecallFacts),
    }
    offered |= {action: _label(action) for action, applies in further.items() if applies}
    value = actions.encode(case)
    return kit.buttons(
        *(
            kit.button(label, action, value, "primary" if action is primary else None)
            for action, label in offered.items()
        )
    )


def _approvals(case: Case) -> dict[Action, str]:
    """With unknown units, the first approver chooses between two plans."""
    facts = case.finding.facts
    if case.endorsement or not (isinstance(facts, RecallFacts) and facts.wider_plan):
        return {Action.APPROVE: "Approve"}
    sure, unsure = (len(facts.reckoning.with_fate(fate)) for fate in (Fate.AFFECTED, Fate.UNKNOWN))
    wider = {Action.APPROVE_WITH_UNKNOWN: f"Stop {sure + unsure:,}, with the unknown"}
    return {**wider, Action.APPROVE: f"Stop only the {sure:,} affected"} if sure else wider


def _terms(case: Case) -> list[Json]:
    lines, first = [], case.endorsement
    for action, label in _approvals(case).items():
        with_unknown = first.with_unknown if first else action is Action.APPROVE_WITH_UNKNOWN
        plan = case.plan_for(State.APPROVED, None, with_unknown)
        verb = label if label == "Approve" else f"“{label}”"
        lines.append(
            will_write(verb, plan)
            if plan
            else kit.line(kit.bold("Approve lifts this recall’s hold"), ", and writes nothing.")
        )
        if reasons := case.escalation(with_unknown):
            lines.append(
                kit.line(kit.bold("It needs a second, different approver: "), f"{listed(reasons, 2)}.")
            )
    return lines


def will_write(verb: str, plan: Sequence[Step]) -> Json:
    if not plan:
        return kit.line(kit.bold(f"{verb} writes nothing to DataHub"), ": it has no asset there to write to.")
    return kit.line(kit.bold(f"{verb} writes to DataHub: "), *kit.worded(f"{in_words(plan)}."))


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
    if (
        isinstance(facts := case.finding.facts, RecallFacts)
        and facts.wider_plan
        and decision.outcome is not State.DISMISSED
    ):
        lines.append(
            kit.line(f"The unknown units are {'stopped too' if decision.with_unknown else 'left running'}.")
        )
    if not decision.writes and decision.outcome is not State.ENDORSED:
        lines.append(
            kit.line(
                f"{EFFECTS[decision.verdict]} " if decision.verdict else "", "Nothing was written to DataHub."
            )
        )
    return [*lines, *_progress(decision)]


def _progress(decision: Decision) -> list[Json]:
    lines = []
    is_undo = decision.outcome is State.CORRECTED
    unsent = [w for w in decision.writes if w.state is WriteState.VERIFIED and not w.was_sent]
    skipped = [write for write in unsent if is_undo or isinstance(write.step, RemoveTag)]
    for state, icon, heading in (
        (WriteState.VERIFIED, "large_green_circle", "Written to DataHub and read back"),
        (WriteState.PENDING, "hourglass_flowing_sand", f"{said(decision.outcome)}, write pending"),
        (WriteState.FAILED, "x", "Not written"),
    ):
        own = [write for write in decision.writes if write.state is state and write not in skipped]
        what = in_words([write.step for write in own])
        error = next((write.error for write in own if write.error), "")
        if what or error:
            words = kit.worded(f"{what or 'a definition'}.")
            lines.append(kit.line(kit.emoji(icon), kit.bold(f" {heading}: "), *words, error and f" {error}"))
    if skipped:
        words = kit.worded(f"{in_words([write.step for write in skipped])}.")
        why = " What is gone already, is someone else’s or is needed by another approval is left as it is."
        lines.append(kit.line(kit.emoji("white_circle"), kit.bold(" Skipped: "), *words, why))
    return lines
