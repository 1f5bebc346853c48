"""The form in which a person sets or corrects a recall's dates."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from analysis.recall import Window
from blocks import kit
from blocks.actions import Action, FormField
from blocks.kit import Json

CALLBACK = "recall_dates"
_TITLE = "Start a recall"


@dataclass(frozen=True, slots=True)
class Draft:
    source: str
    first: str = ""
    last: str = ""
    window: Window | None = None
    remark: str = ""


def drafted(source: str, window: Window | None, timezone: str, remark: str) -> Draft:
    ends = (window.period.start, window.period.end) if window else (None, None)
    first, last = (end.astimezone(ZoneInfo(timezone)).date().isoformat() if end else "" for end in ends)
    if not (remark or window):
        remark = "No metric or assertion says when it was bad."
    return Draft(source, first, last, window, remark)


def waiting() -> Json:
    return kit.modal(_TITLE, lambda _: [kit.footnote("Reading the catalog…")])


def form(draft: Draft) -> Json:
    source = kit.typed_text("A table’s name or URN", multiline=False)
    if draft.source:
        source["initial_value"] = kit.clip(draft.source, 1000)
    blocks = [kit.paragraph(draft.remark)] if draft.remark else []
    blocks.append(kit.field(FormField.SOURCE, "The source that was bad", source))
    start, end = (draft.window.start_evidence, draft.window.end_evidence) if draft.window else ("", "")
    for name, label, day, why in (
        (FormField.FIRST, "First bad day", draft.first, start),
        (FormField.LAST, "Last bad day, unless it still is", draft.last, end),
    ):
        picker = {"type": "datepicker", **({"initial_date": day} if day else {})}
        blocks.append(kit.field(name, label, picker, optional=name is FormField.LAST))
        blocks += kit.footnotes(why and f"Evidence: {why}.")
    blocks.append(kit.footnote("This posts a card with who is affected. Nothing stops until it is approved."))
    return kit.form(_TITLE, "Post the card", CALLBACK, "", blocks)


def invitation(draft: Draft) -> Json:
    """Offers a button for the form, since Slack opens one only from a command or a click."""
    said = f"Set the days on which {draft.source or 'the source'} was bad."
    button = kit.button("Set the dates", Action.RECALL, draft.source or " ")
    return kit.message(said, lambda _: [kit.row(said, button)])


def outcome(notice: Json) -> Json:
    return kit.modal(_TITLE, lambda _: notice["blocks"])
