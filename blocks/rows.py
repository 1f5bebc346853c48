"""A finding as one line of a list, and the people whom findings call on."""

from collections.abc import Iterable, Sequence

from analysis.findings import Severity, State, WriteState, redaction
from analysis.findings.finding import Case
from blocks import impact, kit
from blocks.actions import Action
from blocks.kit import Json, Part

DOTS = {
    Severity.CRITICAL: "red_circle",
    Severity.HIGH: "large_orange_circle",
    Severity.MEDIUM: "large_yellow_circle",
    Severity.LOW: "white_circle",
}
_MOST_MENTIONS = 10


def line(case: Case, linked: bool = False, *after: Part) -> Json:
    title, figures = case.finding.title, _figures(case)
    words = (
        [kit.link(title.replace("`", ""), case.url)]
        if linked and case.url
        else kit.worded(kit.clip(title, 160))
    )
    return kit.line(kit.emoji(DOTS[case.severity]), " ", *words, figures and f" ({figures})", *after)


def with_button(case: Case, label: str, remark: str = "") -> Json:
    """Draws a finding as a row, whose button asks for its own card."""
    reaches = impact.totals(case.facts.reached.groups[:2])
    failed = "a write failed" * any(write.state is WriteState.FAILED for write in case.writes)
    about = [case.severity.capitalize(), case.facts.tier, _figures(case)]
    about.append(reaches and f"reaches {reaches}")
    about += [standing(case), failed, "its card is in the thread" * bool(case.thread_ts)]
    title = kit.clip(case.finding.title.replace("`", ""), 160)
    words = "\n".join(filter(None, [title, " · ".join(filter(None, about)), remark]))
    return kit.row(words, kit.button(label, Action.POST, str(case.id)) if label else None)


def _figures(case: Case) -> str:
    """Whoever may not read its title may not read what was measured either."""
    return "" if case.finding.title == redaction.FINDING else case.facts.figures.replace("`", "")


def standing(case: Case) -> str:
    """Says what has become of a finding, with the reason if it was snoozed or turned down."""
    if case.state is State.OPEN and case.snooze:
        words, reason = f"snoozed until {case.snooze.ends_at:%Y-%m-%d %H:%M} UTC", case.snooze.reason
    elif case.state in (State.OPEN, State.UNPOSTED, State.QUIET, State.NOTICE):
        return ""
    elif case.closed_incidents and not case.open_incidents and case.state is not State.RESOLVED:
        words, reason = "resolved in DataHub", ""
    else:
        words, reason = case.state.replace("_", " "), case.standing[-1].note if case.standing else case.note
    return f"{words}: {kit.clip(reason.replace('`', ''), 100)}" if reason else words


def called(cases: Iterable[Case]) -> list[str]:
    return list(dict.fromkeys(member for case in cases if case.routing for member in case.routing.mentions))


def mentions(ids: Sequence[str]) -> list[Part]:
    unique = list(dict.fromkeys(ids))
    parts: list[Part] = [
        part for slack_id in unique[:_MOST_MENTIONS] for part in (kit.mention(slack_id), " ")
    ]
    return [*parts, f"and {len(unique) - _MOST_MENTIONS:,} more " * (len(unique) > _MOST_MENTIONS)]
