"""Snoozes and silences: their form, their line on a card and their list. Also the reminders in a thread."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from analysis.findings.delivery import Snooze
from analysis.findings.finding import Case
from analysis.wording import span
from blocks import actions, kit, rows
from blocks.actions import Action, FormField
from blocks.kit import Json, Part

CALLBACK = "snooze"
HOURS = (1, 4, 24, 72, 168, 720)


def form(case: Case, covers: Sequence[str]) -> Json:
    """Draws the snooze form, in which an option's value is its place in `covers`."""
    what = [kit.option(label[:1].upper() + label[1:], str(number)) for number, label in enumerate(covers)]
    lengths = [kit.option(span(timedelta(hours=hours)), str(hours)) for hours in HOURS]
    note = kit.typed_text("A backfill is running…", multiline=False)
    blocks = [
        kit.rich(kit.worded_line(case.finding.title, bold=True)),
        kit.field(FormField.COVERS, "Snooze", kit.one_of("radio_buttons", what, 0)),
        kit.field(FormField.LENGTH, "For", kit.one_of("static_select", lengths, 2)),
        kit.field(FormField.NOTE, "Why?", note, optional=True),
        kit.footnote("No reminders and no new cards until then. What is still open afterwards comes back."),
    ]
    return kit.form("Snooze", "Snooze", CALLBACK, actions.encode(case), blocks)


def begun(snooze: Snooze, now: datetime) -> Json:
    return kit.notice(*in_words(snooze, now))


def ended(snooze: Snooze, user_id: str) -> Json:
    return kit.notice(kit.emoji("bell"), " ", kit.user(user_id), f" ended the snooze of {snooze.label}.")


def listing(snoozes: Sequence[Snooze], command: str, now: datetime) -> Json:
    if not snoozes:
        return kit.notice("Nothing is snoozed. To snooze: ", kit.code(f"{command} snooze orders for 2h"))

    def draw(max_items: int) -> list[Json]:
        blocks = []
        for snooze in snoozes[:max_items]:
            end = kit.button(f"End snooze {snooze.id}", Action.UNSNOOZE, str(snooze.id))
            blocks += [kit.paragraph(*in_words(snooze, now)), kit.buttons(end)]
        rest = kit.left_out(len(snoozes) - max_items, "more that end later are not shown.")
        return blocks + kit.footnotes(rest)

    return kit.message(f"Snoozes and silences: {len(snoozes):,}.", draw, 20)


def ran_out(snooze: Snooze, case: Case) -> Json:
    called = rows.mentions([snooze.user_id, *rows.called([case])])
    opening = "The snooze has run out, and this is still open: "
    return kit.notice(kit.emoji("bell"), " ", *called, opening, *kit.worded(case.finding.title))


def reminder(cases: Sequence[Case], waited: timedelta) -> Json:
    more = f" (and {len(cases) - 1:,} more)" * (len(cases) > 1)
    opening = f"Critical, and unanswered after {span(waited)}: "
    title = kit.worded(cases[0].finding.title)
    return kit.notice(kit.emoji("bell"), " ", *rows.mentions(rows.called(cases)), opening, *title, more)


def in_words(snooze: Snooze, now: datetime | None = None) -> list[Part]:
    planned: list[Part] = [" from ", kit.moment(snooze.starts_at)] if now and snooze.starts_at > now else []
    return [
        *(kit.emoji("zzz"), kit.bold(" Snoozed: "), snooze.label, *planned),
        *(" until ", kit.moment(snooze.ends_at), ", by ", kit.user(snooze.user_id)),
        snooze.reason and f". {snooze.reason}",
    ]
