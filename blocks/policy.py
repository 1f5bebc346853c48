"""Restricted attributes that reach serving models: a card's body and details, and an answer."""

from collections.abc import Sequence

from analysis.catalog.assets import Ref
from analysis.findings.facts import ExposureFacts
from analysis.findings.finding import Case, State
from analysis.gate.reasons import Verdict
from analysis.policy import Exposure, Route
from analysis.policy.exposure import Survey
from analysis.policy.verdict import in_words, overall
from analysis.wording import count, listed
from blocks import actions, impact, kit
from blocks.actions import Action
from blocks.kit import Json, Part
from blocks.links import Links

_CAUTION = "A pack is no legal advice."


def label(exposure: Exposure) -> str:
    return "Proven" if exposure.route is Route.READ else "Possible"


def body(facts: ExposureFacts, links: Links, max_items: int) -> list[Json]:
    if facts.is_summary:
        lines = [_in_brief(exposure) for exposure in facts.exposures[: 2 * max_items]]
        checked = (
            f"{count(facts.models_checked, 'serving model')} checked. From now on, only new paths are posted."
        )
        blocks = [
            *([kit.rich(kit.bullets(impact.with_rest(lines, facts.total)))] if facts.total else []),
            *impact.blind(facts.blind_spots, facts.blind_total, max_items),
            kit.footnote(f"{checked} {_CAUTION}"),
        ]
    else:
        first, *rest = facts.exposures
        others = impact.with_rest([_in_brief(exposure) for exposure in rest[:max_items]], facts.total - 1)
        blocks = [kit.rich(line) for line in _particulars(first, links)]
        blocks += [kit.rich(kit.line(kit.bold("Also")), kit.bullets(others))] if others else []
    return [*blocks, *([kit.rich(_gone())] if facts.gone else [])]


def details(facts: ExposureFacts, links: Links, max_items: int) -> list[Json]:
    blocks = []
    for exposure in facts.exposures[:max_items]:
        rule = exposure.restriction
        lines = _particulars(exposure, links)[:-1]
        lines += [
            kit.line(kit.bold("Duty: "), f"{duty.text} ", kit.text(str(duty.citation), italic=True))
            for duty in rule.duties[:5]
        ]
        lines += [kit.line(rule.note)] if rule.note else []
        blocks.append(kit.rich(kit.line(*kit.worded(exposure.summary, bold=True)), kit.bullets(lines)))
    left = f"{facts.total - len(blocks):,} more not shown; reach with a policy lists a table’s. " * (
        facts.total > len(blocks)
    )
    return [
        *blocks,
        *impact.blind(facts.blind_spots, facts.blind_total, max_items),
        kit.footnote(left + _CAUTION),
    ]


def gone(case: Case) -> Json:
    offer = (
        [kit.buttons(kit.button("Resolve", Action.RESOLVE, actions.encode(case)))]
        if State.RESOLVED in case.choices
        else []
    )
    return kit.message("This path is no longer there.", lambda _: [kit.rich(_gone()), *offer])


def back() -> Json:
    return kit.notice(kit.emoji("warning"), " The path is back, so the incident still stands.")


def answer(
    asset: Ref, column: str | None, packs: Sequence[str], found: Survey, links: Links, provenance: str
) -> Json:
    is_blocked = overall(found.exposures) is Verdict.BLOCKED
    dot = "red_circle" if is_blocked else "warning" if found.reaching else "large_green_circle"
    said = f": {in_words(found)} under {listed(packs)}"
    quiet = (
        []
        if found.exposures
        else [kit.rich(kit.line("It takes no restricted attribute to a serving model."))]
    )

    def draw(max_items: int) -> list[Json]:
        told = [
            kit.rich(kit.line(*kit.worded(own.summary, bold=True)), kit.bullets(_particulars(own, links)))
            for own in found.exposures[:max_items]
        ]
        left = f"{len(found.exposures) - max_items:,} more not shown. " * (len(found.exposures) > max_items)
        return [
            kit.rich(kit.line(kit.emoji(dot), " ", *links.to_column(asset, column), kit.bold(said))),
            *(*quiet, *told, *impact.blind(found.blind_spots, len(found.blind_spots), max_items)),
            kit.footnote(f"{left}{_CAUTION} {provenance}"),
        ]

    return kit.message(f"{asset.name}{f'.{column}' if column else ''}{said}.", draw, 5)


def which_pack(typed: str, known: Sequence[str]) -> Json:
    problem: list[Part] = ["There is no pack ", kit.code(typed), ". "] if typed else []
    return kit.notice(*problem, "Name one of ", *kit.joined([[kit.code(name)] for name in known[:20]]), ".")


def _particulars(exposure: Exposure, links: Links) -> list[Json]:
    rule, names = exposure.restriction, exposure.names
    others = "".join(f" {level.capitalize()} under {pack}." for pack, level in exposure.others)
    way: list[Part] = [" → ".join(impact.abridged(exposure.path[:-1])), " → ", links.to(exposure.model)]
    renames = [kit.line(kit.bold("Renamed: "), *kit.joined([[kit.code(name)] for name in names[:6]], " → "))]
    heading = "Evidence" if exposure.route is Route.UNREAD else f"Evidence: {label(exposure)}"
    return [
        kit.line(kit.bold(heading), " · ", *kit.worded(f"{exposure.evidence}.")),
        kit.line(
            kit.bold(f"{exposure.level.capitalize()} "), f"under {exposure.pack}: {rule.citation}.", others
        ),
        kit.line(kit.bold("Path: "), *way),
        *(renames if len(names) > 1 else []),
        kit.line(kit.bold("Duty: "), rule.duties[0].text),
    ]


def _in_brief(exposure: Exposure) -> Json:
    return kit.line(kit.bold(f"{exposure.level.capitalize()}: "), *kit.worded(exposure.summary))


def _gone() -> Json:
    return kit.line(
        kit.emoji("large_green_circle"),
        kit.bold(" This path is no longer there"),
        ": nothing that Headwater sees takes the attribute to a serving model.",
    )
