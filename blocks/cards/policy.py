"""The cards of restricted attributes that reach serving models, and of a table's repair."""

from collections.abc import Collection

from analysis.findings import State
from analysis.findings.finding import Case
from analysis.policy import Exposure, ExposureRoute
from analysis.policy.facts import ClosingFacts, ExposureFacts, tier_of
from analysis.wording import count
from blocks import actions, evidence, impact, kit
from blocks.actions import Action
from blocks.card import Card, owners_line, planned_incidents, with_icon
from blocks.decision import resolve_terms
from blocks.kit import Json, Part
from blocks.links import Links

CAUTION = "A pack is no legal advice."


class ExposureCard(Card[ExposureFacts]):
    plural = "tables take restricted attributes to serving models"

    def headline(self, case: Case[ExposureFacts]) -> Json:
        return with_icon("mag", case.finding.title) if case.state is State.NOTICE else super().headline(case)

    def body(self, case: Case[ExposureFacts], max_items: int) -> list[Json]:
        facts = case.facts
        if facts.is_summary:
            lines = map(_in_brief, facts.exposures[: 2 * max_items])
            checked = count(facts.models_checked, "serving model")
            blocks = [
                *([kit.rich(kit.shortlist(lines, facts.total))] if facts.total else []),
                *impact.blind(facts.blind_spots, facts.blind_total, max_items),
                kit.footnote(f"{checked} checked. From now on, only new paths are posted. {CAUTION}"),
            ]
        else:
            first, *rest = facts.exposures
            blocks = [kit.rich(line) for line in particulars(first, self.links)]
            blocks += kit.titled_list("Also", map(_in_brief, rest[:max_items]), facts.total - 1)
        blocks += [_gone()] if facts.gone else []
        blocks += [] if facts.is_summary else [owners_line(case, facts.owners)]
        return [*blocks, *([kit.rich(evidence.commit_line(facts.origin))] if facts.origin else [])]

    def details(self, case: Case[ExposureFacts], max_items: int) -> list[Json]:
        facts = case.facts
        blocks = []
        for exposure in facts.exposures[:max_items]:
            rule = exposure.restriction
            lines = particulars(exposure, self.links)
            lines = lines if exposure.selects_rows else lines[:-1]
            lines += [
                kit.line(kit.bold("Duty: "), f"{duty.text} ", kit.text(str(duty.citation), italic=True))
                for duty in (() if exposure.selects_rows else rule.duties[:5])
            ]
            lines += [kit.line(rule.note)] if rule.note else []
            blocks.append(kit.rich(kit.worded_line(exposure.summary, bold=True), kit.bullets(lines)))
        left = kit.left_out(
            facts.total - len(blocks), "more not shown; reach with a policy lists a table’s. "
        )
        spots = impact.blind(facts.blind_spots, facts.blind_total, max_items)
        return [*blocks, *spots, kit.footnote(left + CAUTION), *planned_incidents(case)[:max_items]]

    def buttons(self, case: Case[ExposureFacts]) -> Collection[Action]:
        return () if case.state is State.NOTICE else super().buttons(case)


class ClosingCard(Card[ClosingFacts]):
    plural = "tables are repaired"

    def headline(self, case: Case[ClosingFacts]) -> Json:
        return with_icon("large_green_circle", case.finding.title)

    def body(self, case: Case[ClosingFacts], max_items: int) -> list[Json]:
        return [kit.paragraph(kit.bold("Incident: "), *kit.worded(case.facts.incident))]

    def details(self, case: Case[ClosingFacts], max_items: int) -> list[Json]:
        return self.body(case, max_items)


def gone(case: Case) -> Json:
    """Says that a path has gone. It names the finding, as the thread's card may show another."""
    blocks = [kit.rich(kit.worded_line(case.finding.title, bold=True)), _gone()]
    if State.RESOLVED in case.choices and case.open_incidents:
        resolve = kit.button("Resolve", Action.RESOLVE, actions.encode(case))
        blocks += [kit.rich(resolve_terms(case)), kit.buttons(resolve)]
    return kit.message(f"This path is no longer there: {case.finding.title}", lambda _: blocks)


def back(case: Case) -> Json:
    words = " The path is back, so the incident still stands: "
    return kit.notice(kit.emoji("warning"), words, *kit.worded(case.finding.title))


def particulars(exposure: Exposure, links: Links) -> list[Json]:
    rule, names = exposure.restriction, exposure.names
    others = "".join(f" {level.capitalize()} under {pack}." for pack, level in exposure.others)
    way: list[Part] = [" → ".join(impact.abridged(exposure.path[:-1])), " → ", links.to(exposure.model)]
    renames = [kit.line(kit.bold("Renamed: "), *kit.joined([[kit.code(name)] for name in names[:6]], " → "))]
    heading = "Evidence" if exposure.route is ExposureRoute.UNREAD else f"Evidence: {tier_of(exposure)}"
    level, as_input = f"{exposure.level.capitalize()} ", ""
    if exposure.selects_rows:
        level, as_input, others = (
            f"{exposure.level.capitalize()}. ",
            f"As an input it would be {rule.level} ",
            "",
        )
    return [
        kit.line(kit.bold(heading), " · ", *kit.worded(f"{exposure.evidence}.")),
        kit.line(kit.bold(level), f"{as_input}under {exposure.pack}: {rule.citation}.", others),
        kit.line(kit.bold("Path: "), *way),
        *(renames if len(names) > 1 and not exposure.how else []),
        kit.line(kit.bold("Duty: "), exposure.duty),
    ]


def _in_brief(exposure: Exposure) -> Json:
    return kit.line(kit.bold(f"{exposure.level.capitalize()}: "), *kit.worded(exposure.summary))


def _gone() -> Json:
    return kit.paragraph(
        kit.emoji("large_green_circle"),
        kit.bold(" This path is no longer there"),
        ": nothing that Headwater sees takes the attribute to a serving version of the model.",
    )
