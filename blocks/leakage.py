"""A leakage audit: a card's body in plain words, its details in technical ones, and an answer in either."""

from analysis.evidence import Tier
from analysis.findings.facts import LeakageFacts
from analysis.gate.reasons import Verdict
from analysis.leakage import words
from analysis.leakage.verdicts import Audit, Route, Standing
from blocks import impact, kit
from blocks.actions import Action
from blocks.kit import Json, Part
from blocks.links import Links

_ICONS = {
    Verdict.BLOCKED: "red_circle",
    Verdict.COULD_NOT_TELL: "warning",
    Verdict.CLEAR: "large_green_circle",
}
_STATES = {True: "serving", False: "not serving", None: "possibly serving"}


def label(audit: Audit) -> str:
    if audit.route is Route.REBUILD:
        return Tier.MEASURED
    is_proved = audit.route is Route.SQL_PROOF and audit.standing in (
        Standing.CONFIRMED,
        Standing.CLEAR_FOR_RELEASE,
    )
    return Tier.PROVEN if is_proved else "Possible" if audit.standing.is_suspect else "the catalog"


def heading(audit: Audit) -> Json:
    return kit.rich(
        kit.line(kit.emoji(_ICONS[audit.standing.gate]), " ", *kit.worded(words.headline(audit), bold=True))
    )


def body(facts: LeakageFacts, links: Links, max_items: int) -> list[Json]:
    audit = facts.audit
    others = [[links.to(model)] for model in facts.others[:max_items]]
    also: list[Part] = (
        [". The same holds for ", *impact.names(others, facts.others_total)] if facts.others_total else []
    )
    return [
        *_in_plain_words(audit, max_items),
        kit.rich(kit.line(kit.bold("Model: "), links.to(audit.model), f" ({_STATES[audit.serving]})", *also)),
    ]


def in_technical_words(audit: Audit, max_items: int) -> list[Json]:
    blocks = []
    for first, *rest in map(words.technical, audit.checks[:max_items]):
        lines = [kit.line(*kit.worded(line)) for line in rest[: 4 + max_items]]
        blocks.append(kit.rich(kit.line(*kit.worded(first)), kit.bullets(lines)))
    left = [f"{len(audit.checks) - max_items:,} more in the download."] * (len(audit.checks) > max_items)
    return [*blocks, *([kit.footnote(" ".join(notes))] if (notes := [*left, *audit.remarks]) else [])]


def answer(audit: Audit, is_technical: bool, provenance: str) -> Json:
    again = f"audit {audit.model.urn}"
    switch = ("In plain words", again) if is_technical else ("In technical words", f"{again} technical")
    controls = kit.buttons(
        kit.button(switch[0], Action.ASK, switch[1]), kit.button("Download", Action.DOWNLOAD, again)
    )
    draw = in_technical_words if is_technical else _in_plain_words
    return kit.message(
        f"{words.headline(audit)}.",
        lambda max_items: [heading(audit), *draw(audit, max_items), kit.footnote(provenance), controls],
        5,
    )


def _in_plain_words(audit: Audit, max_items: int) -> list[Json]:
    first, *rest = audit.checks
    settled: list[Part] = [kit.code(audit.standing), f", settled by {words.ROUTES[audit.route]}."]
    lines = [
        kit.line(kit.bold(f"Evidence: {label(audit)}"), " · ", *settled),
        kit.line(*kit.worded(words.plain(first))),
        *(kit.line(*kit.worded(f"{words.figures(own)}.")) for own in first.rebuilt[:max_items]),
    ]
    if first.place:
        lines.append(kit.line(kit.bold("Fix: "), *kit.worded(words.fix(first))))
    more = list(dict.fromkeys(words.plain(own) for own in rest if own.standing.gate is not Verdict.CLEAR))
    shown = impact.with_rest([kit.line(*kit.worded(said)) for said in more[:max_items]], len(more))
    is_blocked = audit.standing.gate is Verdict.BLOCKED and first.features
    notes = [
        *audit.remarks[:max_items],
        *(["If that column is the model’s label, tag it label in DataHub."] if is_blocked else []),
    ]
    return [
        *map(kit.rich, lines),
        *([kit.rich(kit.line(kit.bold("Also")), kit.bullets(shown))] if more else []),
        *([kit.footnote(" ".join(notes))] if notes else []),
    ]
