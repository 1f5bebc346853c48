"""Why a click was not accepted. Only the person who clicked sees these."""

from analysis.findings import State
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Case
from blocks import decision, kit
from blocks.kit import Json


def not_an_approver(user_id: str, any_configured: bool) -> Json:
    cause = (
        "You are not an approver" if any_configured else "No approvers are configured, so nobody may decide"
    )
    remedy = f"add your member id `{user_id}` to `approvers` under `[slack]` in headwater.toml"
    words = f"{cause}. Nothing was recorded. To allow you, {remedy} and restart Headwater."
    return kit.notice(*kit.worded(words))


def not_an_asker(user_id: str) -> Json:
    words = (
        "Headwater does not answer you here, and has recorded nothing. To allow you, its operator can add "
        f"`{user_id}` to `askers` under `[slack]` in headwater.toml. Guests are not allowed by default."
    )
    return kit.notice(*kit.worded(words))


def not_recognised() -> Json:
    return kit.notice("Slack did not say whether you are a member here, so nothing was done. Try again soon.")


def private() -> Json:
    return kit.notice(
        "That finding went to a private channel, and is shown only to its members. "
        "If you are one, ask me there or in a direct message."
    )


def slack_is_silent() -> Json:
    return kit.notice("Slack did not tell me who may see that. Try again in a moment.")


def shared_channel() -> Json:
    return kit.notice(
        "This is shared with another organisation, so Headwater shows and records nothing here. ",
        *kit.worded("Its operator can list the channel under `slack.shared_channels`."),
    )


def same_approver() -> Json:
    return kit.notice(
        "You gave the first approval, so the second must be someone else’s. Nothing more was recorded."
    )


def out_of_date(case: Case | None, wanted: State | None = None) -> Json:
    """Says what has happened to a finding since the card was drawn on which someone `wanted` an outcome."""
    if case is None:
        return kit.notice("This card is not in Headwater’s database. Nothing was recorded.")
    is_offered = wanted in case.choices and not case.endorsement
    if case.standing and case.state is not State.OPEN and not is_offered:
        latest = case.decisions[-1]
        verb = "given its first approval" if case.endorsement else decision.said(latest.outcome).lower()
        done = f"This was already {verb} by "
        return kit.notice(done, kit.user(latest.user_id), ". Nothing more was recorded.")
    if case.state is State.WITHDRAWN:
        return kit.notice(*kit.worded(f"This finding was withdrawn: {case.note}. Nothing was recorded."))
    changed = f"This finding has changed since that card was drawn: {case.note or 'it has a newer version'}."
    return kit.notice(
        *kit.worded(changed), " Nothing was recorded. Read the refreshed card and decide again."
    )


def not_yet() -> Json:
    return kit.notice(
        "Another decision’s writes are still landing, so nothing was recorded. Try again after them."
    )


def card_asked_for(case: Case) -> Json:
    if case.bundle and not case.held:
        return kit.notice(
            "Its own card is in the thread of ", kit.link("the card that it shares", case.url), "."
        )
    if case.url:
        return kit.notice("It has ", kit.link("a card", case.url), " already.")
    if case.state is not State.OPEN and case.held is not Unsent.CARD_DELETED:
        return kit.notice("It is no longer open, so there is no card to post.")
    return kit.notice("I am posting its card in its channel, if I may post there.")


def broken(reference: str) -> Json:
    return kit.notice(
        "Something went wrong on Headwater’s side. Its log has the cause, under ", kit.code(reference), "."
    )
