"""A leakage audit's card: its body in plain words, and its details in technical ones."""

from collections.abc import Collection

from analysis.findings.finding import Case
from analysis.gate import GateVerdict
from analysis.leakage import words
from analysis.leakage.facts import LeakageFacts, tier_of
from analysis.leakage.verdicts import Audit
from blocks import impact, kit
from blocks.actions import Action
from blocks.card import Attachment, Card, owners_line, planned_incidents, with_icon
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
        return super().headline(case) if case.facts.is_alarm else heading(case.facts.audit)

    def body(self, case: Case[LeakageFacts], max_items: int) -> list[Json]:
        facts, audit = case.facts, case.facts.audit
        others = [[self.links.to(model)] for model in facts.others[:max_items]]
        also = (
            [". The same holds for ", *impact.names(others, facts.others_total)] if facts.others_total else []
        )
        model = kit.line(
            kit.bold("Model: "), self.links.to(audit.model), f" ({_STATES[audit.serving]})", *also
        )
        owners = [owners_line(case, facts.owners)] if facts.is_alarm else []
        return [*in_plain_words(audit, max_items), kit.rich(model), *owners]

    def details(self, case: Case[LeakageFacts], max_items: int) -> list[Json]:
        return [*in_technical_words(case.facts.audit, max_items), *planned_incidents(case)]

    def buttons(self, case: Case[LeakageFacts]) -> Collection[Action]:
        return Action.DETAILS, Action.DOWNLOAD

    def download(self, case: Case[LeakageFacts]) -> Attachment:
        return document(case.facts.audit)


def heading(audit: Audit) -> Json:
    return with_icon(_ICONS[audit.standing.gate], words.headline(audit))


def document(audit: Audit) -> Attachment:
    name, text = audit.model.name, words.document(audit).encode(errors="replace")
    return Attachment.named(f"audit-{name}", "md", f"Leakage audit of {name}", text)


def in_technical_words(audit: Audit, max_items: int) -> list[Json]:
    blocks = []
    for first, *rest in map(words.technical, audit.checks[:max_items]):
        lines = [kit.line(*kit.worded(line)) for line in rest[: 4 + max_items]]
        blocks.append(kit.rich(kit.line(*kit.worded(first)), kit.bullets(lines)))
    left = [f"{len(audit.checks) - max_items:,} more in the download."] * (len(audit.checks) > max_items)
    return [*blocks, *([kit.footnote(" ".join(notes))] if (notes := [*left, *audit.remarks]) else [])]


def in_plain_words(audit: Audit, max_items: int) -> list[Json]:
    first, *rest = audit.checks
    settled: list[Part] = [kit.code(audit.standing), f", settled by {words.ROUTES[audit.route]}."]
    lines = [
        kit.line(kit.bold(f"Evidence: {tier_of(audit)}"), " · ", *settled),
        kit.line(*kit.worded(words.plain(first))),
        *(kit.line(*kit.worded(f"{words.figures(rebuilt)}.")) for rebuilt in first.rebuilt[:max_items]),
    ]
    if first.place:
        lines.append(kit.line(kit.bold("Fix: "), *kit.worded(words.fix(first))))
    more = list(
        dict.fromkeys(words.plain(check) for check in rest if check.standing.gate is not GateVerdict.CLEAR)
    )
    shown = impact.with_rest([kit.line(*kit.worded(said)) for said in more[:max_items]], len(more))
    is_blocked = audit.standing.gate is GateVerdict.BLOCKED and first.features
    notes = [
        *audit.remarks[:max_items],
        *(["If that column is the model’s label, tag it label in DataHub."] if is_blocked else []),
    ]
    return [
        *map(kit.rich, lines),
        *([kit.rich(kit.line(kit.bold("Also")), kit.bullets(shown))] if more else []),
        *([kit.footnote(" ".join(notes))] if notes else []),
    ]
