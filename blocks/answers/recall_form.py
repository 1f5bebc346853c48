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
    return Draft(
        source,
        first,
        last,
        window,
        remark or ("" if window else "No metric or assertion says when it was bad."),
    )


def waiting() -> Json:
    return kit.modal(_TITLE, lambda _: [kit.footnote("Reading the catalog…")])


def form(draft: Draft) -> Json:
    source = {
        **kit.typed_text("A table’s name or URN", multiline=False),
        **({"initial_value": kit.clip(draft.source, 1000)} if draft.source else {}),
    }
    blocks = [kit.rich(kit.line(draft.remark))] if draft.remark else []
    blocks.append(kit.field(FormField.SOURCE, "The source that was bad", source))
    evidence = (draft.window.start_evidence, draft.window.end_evidence) if draft.window else ("", "")
    for name, label, day, why in zip(
        (FormField.FIRST, FormField.LAST),
        ("First bad day", "Last bad day, unless it still is"),
        (draft.first, draft.last),
        evidence,
        strict=True,
    ):
        picker = {"type": "datepicker", **({"initial_date": day} if day else {})}
        blocks += [
            kit.field(name, label, picker, optional=name is FormField.LAST),
            *([kit.footnote(f"Evidence: {why}.")] if why else []),
        ]
    blocks.append(kit.footnote("This posts a card with who is affected. Nothing stops until it is approved."))
    return kit.form(_TITLE, "Post the card", CALLBACK, "", blocks)


def invitation(draft: Draft) -> Json:
    """Offers a button for the form, since Slack opens one only from a command or a click."""
    said = f"Set the days on which {draft.source or 'the source'} was bad."
    button = kit.button("Set the dates", Action.RECALL, draft.source or " ")
    return kit.message(said, lambda _: [kit.row(said, button)])


def outcome(notice: Json) -> Json:
    return kit.modal(_TITLE, lambda _: notice["blocks"])
