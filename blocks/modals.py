"""What a card's buttons open: the details, and the forms to confirm or dismiss."""

from analysis.findings import Case, ChangeFacts, EpisodeFacts
from analysis.impact import KEPT
from analysis.plans import RaiseIncident
from blocks import actions, cards, decision, evidence, impact, kit, origin
from blocks.actions import UNKNOWN_CAUSE, Field, Form
from blocks.kit import Json
from blocks.links import Links

_RADIO_OPTIONS = 10


def details(case: Case, links: Links) -> Json:
    def draw(room: int) -> list[Json]:
        blocks = [_title(case)]
        match facts := case.finding.facts:
            case ChangeFacts():
                blocks += _changes(facts, room)
            case EpisodeFacts():
                lines = [cards.suspect_line(suspect, facts) for suspect in facts.suspects[:room]]
                blocks.append(evidence.measured(facts))
                if lines:
                    suspects = kit.bullets(impact.with_rest(lines, facts.suspects_total))
                    blocks.append(kit.rich(kit.line(kit.bold("Suspects")), suspects))
            case _:
                return blocks
        return [*blocks, *impact.full(facts.impact, links, room), *_plan(case)]

    return kit.modal("Details", draw, KEPT)


def confirm(case: Case, facts: EpisodeFacts) -> Json:
    options = [
        kit.option(
            suspect.change.summary.replace("`", ""),
            str(suspect.change_id),
            cards.suspect_place(suspect, facts),
        )
        for suspect in facts.suspects
    ]
    options.append(kit.option("Unknown, or none of these" if options else "Unknown", UNKNOWN_CAUSE))
    choice: Json = {
        "type": "radio_buttons" if len(options) <= _RADIO_OPTIONS else "static_select",
        "options": options,
    }
    if not facts.suspects:
        choice["initial_option"] = options[0]
    blocks = [
        _title(case),
        kit.field(Field.CAUSE, "What caused it?", choice),
        kit.field(Field.NOTE, "Note", kit.typed_text("What you found"), optional=True),
        kit.rich(decision.will_write("Confirm", case.finding.plan)),
        kit.footnote(
            "The incident carries the cause, your note and your name. Like changes will cite it as precedent."
        ),
    ]
    return kit.form("Confirm incident", "Confirm", Form.CONFIRM, actions.encode(case), blocks)


def dismiss(case: Case) -> Json:
    blocks = [
        _title(case),
        kit.field(Field.REASON, "Why dismiss it?", kit.typed_text("Planned change, false alarm…")),
        kit.footnote("The reason goes in Headwater's ledger. Nothing is written to DataHub."),
    ]
    return kit.form("Dismiss finding", "Dismiss", Form.DISMISS, actions.encode(case), blocks)


def refusal(notice: Json) -> Json:
    """Takes the place of a form that could not be accepted."""
    return kit.modal("Not recorded", lambda _: notice["blocks"])


def _title(case: Case) -> Json:
    return kit.rich(kit.line(*kit.worded(case.finding.title, bold=True)))


def _changes(facts: ChangeFacts, room: int) -> list[Json]:
    lines = impact.with_rest(
        [kit.line(*kit.worded(change.summary)) for change in facts.changes[:room]], len(facts.changes)
    )
    return [
        *([kit.rich(kit.bullets(lines))] if len(lines) > 1 else []),
        *([kit.rich(kit.listing(facts.sql_diff))] if facts.sql_diff else []),
        *([kit.rich(*origin.particulars(facts.origin))] if facts.origin else []),
        evidence.precedent(facts.evidence),
    ]


def _plan(case: Case) -> list[Json]:
    return [
        kit.rich(
            kit.line(kit.bold(f"The incident’s text, on {step.asset.name}")),
            kit.listing(f"{step.title}\n\n{step.description}"),
        )
        for step in case.finding.plan
        if isinstance(step, RaiseIncident)
    ]
