"""The foot of a card: what a click will write and the buttons, or who decided and how the writes went."""

from collections.abc import Sequence

from analysis import urns
from analysis.findings import Case, State, WriteState
from analysis.plans import AddTag, LinkCard, RaiseIncident, Step
from analysis.wording import listed
from blocks import actions, kit
from blocks.actions import Action
from blocks.kit import Json, Part

_ICONS = {
    State.APPROVED: "white_check_mark",
    State.CONFIRMED: "white_check_mark",
    State.DISMISSED: "no_entry_sign",
}


def foot(case: Case, accept: Action) -> list[Json]:
    value = actions.encode(case)
    details = kit.button("Details", Action.DETAILS, value)
    if case.state is State.OPEN:
        verb = accept.capitalize()
        return [
            *([kit.footnote(f"Updated: {case.note}.")] if case.note else []),
            kit.rich(will_write(verb, case.finding.plan)),
            kit.buttons(
                kit.button(verb, accept, value, "primary"),
                kit.button("Dismiss", Action.DISMISS, value),
                details,
            ),
        ]
    failed = any(write.state is WriteState.FAILED for write in case.writes)
    retry = [kit.button("Retry", Action.RETRY, value)] if failed else []
    return [*(kit.rich(line) for line in _outcome(case)), kit.buttons(*retry, details)]


def will_write(verb: str, plan: Sequence[Step]) -> Json:
    if not plan:
        return kit.line(kit.bold(f"{verb} writes nothing to DataHub"), ": it has no asset there to write to.")
    return kit.line(kit.bold(f"{verb} writes to DataHub: "), *kit.worded(f"{in_words(plan)}."))


def in_words(plan: Sequence[Step]) -> str:
    words = [f"an incident on {step.asset.name}" for step in plan if isinstance(step, RaiseIncident)]
    if tags := [step for step in plan if isinstance(step, AddTag)]:
        places = [
            f"`{urns.column_name(tag.field_path)}`" if tag.field_path else tag.asset.name for tag in tags
        ]
        words.append(f"the tag {urns.qualified_name(tags[0].tag)} on {listed(places)}")
    words += ["a link to this card" for step in plan if isinstance(step, LinkCard)]
    return listed(words, len(words))


def status(case: Case) -> str:
    """For the notification text."""
    pending = any(write.state is WriteState.PENDING for write in case.writes)
    return (
        ""
        if case.state is State.OPEN
        else f" {case.state.capitalize()}{', write pending' if pending else ''}."
    )


def _outcome(case: Case) -> list[Json]:
    decision = case.decision
    if decision is None:
        return [kit.line(kit.bold("Withdrawn: "), *kit.worded(f"{case.note}. Nothing was written."))]
    who: list[Part] = [
        kit.emoji(_ICONS[decision.outcome]),
        kit.bold(f" {decision.outcome.capitalize()}"),
        " by ",
    ]
    lines = [kit.line(*who, kit.user(decision.user_id), ", ", kit.moment(decision.at))]
    if decision.outcome is State.CONFIRMED:
        lines.append(
            kit.line(kit.bold("Cause: "), *kit.worded(case.cause.change.summary if case.cause else "unknown"))
        )
    if decision.note:
        lines.append(
            kit.line(kit.bold("Reason: " if decision.outcome is State.DISMISSED else "Note: "), decision.note)
        )
    return [*lines, *_progress(case)]


def _progress(case: Case) -> list[Json]:
    if not case.writes:
        return [kit.line("Nothing was written to DataHub.")]
    lines = []
    for state, icon, heading in (
        (WriteState.VERIFIED, "large_green_circle", "Written to DataHub and read back"),
        (WriteState.PENDING, "hourglass_flowing_sand", f"{case.state.capitalize()}, write pending"),
        (WriteState.FAILED, "x", "Not written"),
    ):
        pairs = [pair for pair in zip(case.finding.plan, case.writes, strict=True) if pair[1].state is state]
        what = in_words([step for step, _ in pairs])
        error = next((write.error for _, write in pairs if write.error), "")
        if what or error:
            said = kit.worded(f"{what or 'the tag’s definition'}.")
            lines.append(kit.line(kit.emoji(icon), kit.bold(f" {heading}: "), *said, error and f" {error}"))
    return lines
