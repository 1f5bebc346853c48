"""The answer to an audit that someone asked for, in plain words or in technical ones."""

from analysis.leakage import words
from analysis.leakage.verdicts import Audit
from analysis.questions import Ask, Intent
from blocks import actions, kit
from blocks.actions import Action
from blocks.cards.leakage import heading, in_plain_words, in_technical_words
from blocks.kit import Json


def answer(audit: Audit, is_technical: bool, provenance: str) -> Json:
    def again(note: str = "") -> str:
        return actions.encode_ask(Ask(Intent.AUDIT, (audit.model.urn,), note=note))

    label, note = ("In plain words", "") if is_technical else ("In technical words", "technical")
    controls = kit.buttons(
        kit.button(label, Action.ASK, again(note)), kit.button("Download", Action.DOWNLOAD, again())
    )
    draw = in_technical_words if is_technical else in_plain_words
    return kit.message(
        f"{words.headline(audit)}.",
        lambda max_items: [
            kit.rich(heading(audit)),
            *draw(audit, max_items),
            kit.footnote(provenance),
            controls,
        ],
        5,
    )
