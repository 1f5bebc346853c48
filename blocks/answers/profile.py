"""A short overview of an asset or a metric, with a button to the whole of each line."""

from analysis.profile import Profile
from analysis.questions import Ask, Intent
from blocks import impact, kit
from blocks.actions import Action, encode_ask
from blocks.kit import Json
from blocks.links import Links


def answer(found: Profile, again: str, is_guess: bool, links: Links, provenance: str) -> Json:
    """`again` names the subject for the buttons, and `is_guess` says that the question was not understood."""
    subject = found.status.subject
    lines = [
        ("Status", Intent.STATUS, f"{found.reading} {found.status.summary}".strip()),
        ("Owners", Intent.OWNERS, f"It {found.owners}"),
        ("Sources", Intent.UPSTREAM, f"It {found.sources}"),
    ]
    if found.reach:
        change = found.last_change
        last = f"Last change, {change.at:%Y-%m-%d}: {change.summary}" if change else "No change is on record."
        lines += [
            ("Reach", Intent.REACH, f"It reaches {impact.in_all(found.reach, found.metrics_reached)}."),
            ("History", Intent.HISTORY, last),
        ]
    else:
        lines.append(("Why", Intent.WHY, "What may have moved it last."))
    lead = "I am not sure what you are asking, so here is an overview of " if is_guess else "An overview of "
    blocks = [
        kit.paragraph(lead, links.to(subject), "."),
        *(
            kit.row(
                text.replace("`", ""), kit.button(label, Action.ASK_MORE, encode_ask(Ask(intent, (again,))))
            )
            for label, intent, text in lines
        ),
        kit.footnote(provenance),
    ]
    return kit.message(f"{lead}{subject.name}.", lambda _: blocks)
