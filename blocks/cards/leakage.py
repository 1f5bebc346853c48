"""A leakage audit, as a card and as an answer: in plain words, or in technical ones."""

from collections.abc import Collection
from dataclasses import replace

from analysis.findings.finding import Case
from analysis.gate import GateVerdict
from analysis.leakage import words
from analysis.leakage.facts import LeakageFacts, tier_of
from analysis.leakage.verdicts import Audit
from analysis.questions import Ask, Intent
from blocks import actions, impact, kit
from blocks.actions import Action
from blocks.attachments import Attachment
from blocks.card import Card, owners_line, planned_incidents, with_icon
from blocks.kit import Json, Part

_ICONS = {
    GateVerdict.BLOCKED: "red_circle",
    GateVerdict.COULD_NOT_TELL: "warning",
    GateVerdict.CLEAR: "large_green_circle",
}
_STATES = {True: "serving", False: "not serving", None: "possibly serving"}


class LeakageCard(Card[LeakageFacts]):
    plural = "leakage verdicts arrived together"

    def headline(self, case: Case[LeakageFacts]) -> Json:
        return super().headline(case) if case.facts.is_alarm else _heading(case.facts.audit)

    def body(self, case: Case[LeakageFacts], max_items: int) -> list[Json]:
        facts, audit = case.facts, case.facts.audit
        others = [[self.links.to(model)] for model in facts.others[:max_items]]
        model: list[Part] = [kit.bold("Model: "), self.links.to(audit.model), f" ({_STATES[audit.serving]})"]
        if facts.others_total:
            model += [". The same holds for ", *impact.names(others, facts.others_total)]
        owners = [owners_line(case, facts.owners)] if facts.is_alarm else []
        return [*_in_plain_words(audit, max_items), kit.paragraph(*model), *owners]

    def details(self, case: Case[LeakageFacts], max_items: int) -> list[Json]:
        return [*_in_technical_words(case.facts.audit, max_items), *planned_incidents(case)]

    def buttons(self, case: Case[LeakageFacts]) -> Collection[Action]:
        return Action.DETAILS, Action.DOWNLOAD

    def download(self, case: Case[LeakageFacts]) -> Attachment:
        return document(case.facts.audit)


def answer(audit: Audit, is_technical: bool, provenance: str) -> Json:
    """Draws an audit that someone asked for, with a button for the other wording."""
    again = Ask(Intent.AUDIT, (audit.model.urn,))
    label, note = ("In plain words", "") if is_technical else ("In technical words", "technical")
    controls = kit.buttons(
        kit.button(label, Action.ASK, actions.encode_ask(replace(again, note=note))),
        kit.button("Download", Action.DOWNLOAD, actions.encode_ask(again)),
    )
    in_words = _in_technical_words if is_technical else _in_plain_words

    def draw(max_items: int) -> list[Json]:
        return [kit.rich(_heading(audit)), *in_words(audit, max_items), kit.footnote(provenance), controls]

    return kit.message(f"{words.headline(audit)}.", draw, 5)


def _heading(audit: Audit) -> Json:
    return with_icon(_ICONS[audit.standing.gate], words.headline(audit))


def document(audit: Audit) -> Attachment:
    name, text = audit.model.name, words.document(audit).encode(errors="replace")
    return Attachment.named(f"audit-{name}", "md", f"Leakage audit of {name}", text)


def _in_technical_words(audit: Audit, max_items: int) -> list[Json]:
    blocks = []
    for first, *rest in map(words.technical, audit.checks[:max_items]):
        lines = map(kit.worded_line, rest[: 4 + max_items])
        blocks.append(kit.rich(kit.worded_line(first), kit.bullets(lines)))
    left = [f"{len(audit.checks) - max_items:,} more in the download."] * (len(audit.checks) > max_items)
    return blocks + kit.footnotes(" ".join([*left, *audit.remarks]))


def _in_plain_words(audit: Audit, max_items: int) -> list[Json]:
    first, *rest = audit.checks
    settled: list[Part] = [kit.code(audit.standing), f", settled by {words.ROUTES[audit.route]}."]
    lines = [
        kit.line(kit.bold(f"Evidence: {tier_of(audit)}"), " · ", *settled),
        kit.worded_line(words.plain(first)),
        *(kit.worded_line(f"{words.figures(rebuilt)}.") for rebuilt in first.rebuilt[:max_items]),
    ]
    if first.place:
        label = "To settle it: " if words.is_doubt(first) else "Fix: "
        lines.append(kit.line(kit.bold(label), *kit.worded(words.fix(first))))
    unclear = (check for check in rest if check.standing.gate is not GateVerdict.CLEAR)
    worded = (words.plain(check) + f" {check.reason}" * words.is_doubt(check) for check in unclear)
    more = list(dict.fromkeys(worded))
    notes = list(audit.remarks[:max_items])
    if audit.standing.gate is GateVerdict.BLOCKED and first.features:
        notes.append("If that column is the model’s label, tag it label in DataHub.")
    return [
        *map(kit.rich, lines),
        *kit.titled_list("Also", map(kit.worded_line, more[:max_items]), len(more)),
        *kit.footnotes(" ".join(notes)),
    ]
