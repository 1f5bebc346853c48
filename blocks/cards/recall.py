"""A recall's cards: the recall itself, the question after an erasure, and a release."""

from collections.abc import Collection
from typing import TypeVar

from analysis.findings import State
from analysis.findings.finding import Case, Decision
from analysis.findings.plans import AddTag, SetBanner, SetStatus
from analysis.recall import RecallStatus
from analysis.recall.facts import HoldFacts, RecallFacts, ReleaseFacts, RewriteFacts
from analysis.wording import count, listed
from blocks import impact, kit
from blocks.actions import Action
from blocks.attachments import Attachment, to_csv
from blocks.card import Card, with_severity
from blocks.kit import Json, Part
from blocks.plans import in_words, will_write

SomeHold = TypeVar("SomeHold", bound=HoldFacts)


class HoldCard(Card[SomeHold]):
    def headline(self, case: Case[SomeHold]) -> Json:
        return with_severity(case, kit.bold(case.finding.title))

    def terms(self, case: Case[SomeHold]) -> list[Json]:
        lines, first = [], case.endorsement
        for action, label in self.approvals(case).items():
            with_unknown = first.with_unknown if first else action is Action.APPROVE_WITH_UNKNOWN
            if plan := case.plan_for(State.APPROVED, None, with_unknown):
                lines.append(will_write(label if label == "Approve" else f"“{label}”", plan))
            else:
                lines.append(kit.line(kit.bold("Approve lifts this recall’s hold"), ", and writes nothing."))
            if reasons := case.facts.needs_second_approver(with_unknown):
                lines.append(
                    kit.line(kit.bold("It needs a second, different approver: "), f"{listed(reasons, 2)}.")
                )
        return lines


class RecallCard(HoldCard[RecallFacts]):
    def summary(self, case: Case[RecallFacts]) -> str:
        return "Released. " * case.facts.is_released + super().summary(case)

    def headline(self, case: Case[RecallFacts]) -> Json:
        if case.facts.is_released:
            released = kit.bold(" Released, and holds no unit")
            return kit.line(kit.emoji("large_green_circle"), released, " · ", case.finding.title)
        return super().headline(case)

    def body(self, case: Case[RecallFacts], max_items: int) -> list[Json]:
        facts = case.facts
        reckoning, window = facts.reckoning, facts.window
        sites = [kit.line(kit.bold(f"{kit.clip(site, 80)}: "), said) for site, said in reckoning.by_site()]
        affected = [
            [self.links.to(model.asset)] for model in reckoning.models if model.fate is RecallStatus.AFFECTED
        ]
        unknown = list(dict.fromkeys(unit.reason for unit in reckoning.with_fate(RecallStatus.UNKNOWN)))
        ends = [kit.line(f"First: {window.start_evidence}"), kit.line(f"Last: {window.end_evidence}")]
        source, when = self.links.to(reckoning.source), f" was bad {facts.dates}."
        proof = kit.line(kit.bold("Evidence: Proven"), " · by lineage and dates, if ", source, when)
        blocks = [kit.rich(proof, kit.bullets(ends))]
        blocks += kit.titled_list("By site", sites[: 2 * max_items], len(sites))
        if affected:
            heading = kit.bold(f"{count(len(affected), 'affected model')}: ")
            blocks.append(kit.paragraph(heading, *impact.names(affected[:max_items], len(affected))))
        reasons = map(kit.worded_line, unknown[:max_items])
        blocks += kit.titled_list("Unknown, so the approver decides", reasons, len(unknown))
        blocks += impact.blind(reckoning.blind_spots, len(reckoning.blind_spots), min(max_items, 2))
        return [*blocks, kit.paragraph("Proposed by ", kit.user(facts.proposer))]

    def details(self, case: Case[RecallFacts], max_items: int) -> list[Json]:
        reckoning = case.facts.reckoning
        blocks = []
        for fate in RecallStatus:
            alike: dict[str, list[list[Part]]] = {}
            for unit in reckoning.with_fate(fate):
                alike.setdefault(unit.reason, []).append([kit.text(unit.asset.name, 80)])
            lines = [
                kit.line(*impact.names(units[:3], len(units)), ": ", *kit.worded(reason))
                for reason, units in list(alike.items())[:max_items]
            ]
            blocks += kit.titled_list(fate.capitalize(), lines, len(alike))
        blocks += impact.blind(reckoning.blind_spots, len(reckoning.blind_spots), max_items)
        return [*blocks, kit.footnote("Download has every unit.")]

    def approvals(self, case: Case[RecallFacts]) -> dict[Action, str]:
        """Offers the first approver two plans, if some units are unknown."""
        if case.endorsement or not case.facts.wider_plan:
            return super().approvals(case)
        sure = len(case.facts.reckoning.with_fate(RecallStatus.AFFECTED))
        unsure = len(case.facts.reckoning.with_fate(RecallStatus.UNKNOWN))
        wider = {Action.APPROVE_WITH_UNKNOWN: f"Stop {sure + unsure:,}, with the unknown"}
        return {**wider, Action.APPROVE: f"Stop only the {sure:,} affected"} if sure else wider

    def buttons(self, case: Case[RecallFacts]) -> Collection[Action]:
        is_holding = case.state is State.APPROVED and not case.facts.is_released
        return [*([Action.RELEASE] if is_holding else []), Action.DETAILS, Action.DOWNLOAD]

    def remarks(self, case: Case[RecallFacts], decision: Decision) -> list[Json]:
        if not case.facts.wider_plan or decision.outcome not in (State.APPROVED, State.ENDORSED):
            return []
        return [
            kit.line(f"The unknown units are {'stopped too' if decision.with_unknown else 'left running'}.")
        ]

    def download(self, case: Case[RecallFacts]) -> Attachment:
        name, units = case.facts.reckoning.source.name, case.facts.reckoning.units
        lines = ((unit.fate, unit.asset.name, unit.site, unit.reason, unit.asset.urn) for unit in units)
        content = to_csv([("fate", "name", "site", "reason", "urn"), *lines])
        return Attachment.named(f"recall-{name}", "csv", f"Recall of {name}", content)


class RewriteCard(HoldCard[RewriteFacts]):
    def body(self, case: Case[RewriteFacts], max_items: int) -> list[Json]:
        erased = "An ingestion or a person has replaced them. The interlock still holds these units."
        return [kit.paragraph(f"{erased} Write them again?")]

    def details(self, case: Case[RewriteFacts], max_items: int) -> list[Json]:
        plan = case.finding.plan
        lines = [
            kit.line(f"{step.asset.name}: {in_words([step])}")
            for step in plan[: 5 * max_items]
            if isinstance(step, AddTag | SetBanner | SetStatus)
        ]
        return [kit.rich(kit.shortlist(lines, len(plan)))]


class ReleaseCard(HoldCard[ReleaseFacts]):
    def body(self, case: Case[ReleaseFacts], max_items: int) -> list[Json]:
        facts = case.facts
        if facts.health and not facts.asked_by:
            why = kit.line(kit.bold("The source is healthy: "), f"{facts.health.evidence}.")
        else:
            caution = ". Nothing here says that these units are clean."
            why = kit.line(kit.bold("Asked for by "), kit.user(facts.asked_by), caution)
        units = [
            kit.line(kit.text(ref.name, 80), models and f" now runs {models}")
            for ref, models in facts.units[:max_items]
        ]
        rest = [f"{facts.still_held:,} more stay held until they run a clean model."] * bool(facts.still_held)
        if elsewhere := facts.held_elsewhere:
            rest.append(f"{elsewhere:,} of these stay out of service, since another recall holds them.")
        return [
            kit.rich(why, kit.shortlist(units, len(facts.units))),
            kit.paragraph(" ".join([*rest, ""]), kit.link("The recall", facts.recall_url)),
        ]

    def details(self, case: Case[ReleaseFacts], max_items: int) -> list[Json]:
        return self.body(case, 5 * max_items)
