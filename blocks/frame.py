"""Draws any finding's card and details, as a function of its stored state."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from analysis.findings.finding import Case
from analysis.graph.impact import MAX_LISTED
from blocks import decision, kit, plans
from blocks.actions import Action
from blocks.card import Card
from blocks.kit import Json


@dataclass(frozen=True)
class Cards:
    by_kind: Mapping[str, Card[Any]]

    def of(self, case: Case) -> Card[Any]:
        return self.by_kind[case.facts.kind]

    def blocks(self, case: Case, max_items: int) -> list[Json]:
        card = self.of(case)
        return [kit.rich(card.headline(case)), *card.body(case, max_items), *decision.foot(card, case)]

    def message(self, case: Case) -> Json:
        card = self.of(case)
        summary = card.summary(case) + decision.status(case)
        return kit.message(summary, lambda max_items: self.blocks(case, max_items), card.max_items)

    def details(self, case: Case) -> Json:
        title, routing = kit.rich(kit.worded_line(case.finding.title, bold=True)), case.routing
        rules = f"Channel chosen by {routing.rule}. Mentioned: {routing.mention_rule}." if routing else ""

        def draw(max_items: int) -> list[Json]:
            values = plans.property_values(case.plan_for(case.facts.outcomes[0]))[:max_items]
            return [title, *self.of(case).details(case, max_items), *values, *kit.footnotes(rules)]

        return kit.modal("Details", draw, MAX_LISTED)

    def plainest(self, case: Case, sharing: int = 1, as_rich_text: bool = False) -> Json:
        """Draws only its summary and its buttons, for when Slack refuses the card's blocks."""
        plan = plans.in_words(case.plan_for(case.choices[0])) if case.choices else ""
        words = f"{case.finding.title}.{decision.status(case)}" + (
            f" The first button writes {plan}." if plan else ""
        )
        controls = decision.controls(self.of(case), case)
        if sharing > 1:
            controls.append(
                kit.buttons(kit.button(f"Review all {sharing:,}", Action.REVIEW, f"{case.bundle}:0"))
            )
        summary = kit.paragraph(kit.text(words, 2000)) if as_rich_text else kit.row(words, None, 2000)
        return kit.message(words, lambda _: [summary, *controls])
