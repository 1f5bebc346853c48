"""A recall's cards: the recall itself, the question after an erasure, a redeployment and a release."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from analysis.catalog.assets import Ref
from analysis.findings import UNDECIDED, State
from analysis.findings.finding import Case, Decision
from analysis.findings.plans import AddTag, SetBanner, SetStatus
from analysis.recall import RecallStatus
from analysis.recall.facts import HoldFacts, RecallFacts, RedeploymentFacts, ReleaseFacts, RewriteFacts
from analysis.wording import count, listed
from blocks import impact, kit
from blocks.actions import Action
from blocks.attachments import Attachment, to_csv
from blocks.card import Card, with_severity
from blocks.kit import Json, Part
from blocks.plans import in_words, will_write

SomeHold = TypeVar("SomeHold", bound=HoldFacts)


class HoldCard(Card[SomeHold]):
    without_writes = "lifts this recall’s hold"  # What an approval with nothing to write does.

    def headline(self, case: Case[SomeHold]) -> Json:
        return with_severity(case, kit.bold(case.finding.title))

    def terms(self, case: Case[SomeHold]) -> list[Json]:
        lines, first = [], case.endorsement
        for action, label in self.approvals(case).items():
            with_unknown = first.with_unknown if first else action is Action.APPROVE_WITH_UNKNOWN
            if plan := case.plan_for(State.APPROVED, None, with_unknown):
                lines.append(will_write(label if label == "Approve" else f"“{label}”", plan))
            else:
                lines.append(kit.line(kit.bold(f"Approve {self.without_writes}"), ", and writes nothing."))
            if reasons := case.facts.needs_second_approver(with_unknown):
                lines.append(
                    kit.line(kit.bold("It needs a second, different approver: "), f"{listed(reasons, 2)}.")
                )
        return lines

    def _still_recalled(self, models: Sequence[Ref], max_items: int) -> Json:
        names = impact.names([[self.links.to(model)] for model in models[:max_items]], len(models))
        return kit.line(
            kit.bold("Still recalled: "), *names, ". The interlock refuses any unit that runs one."
        )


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
        doubtful = reckoning.with_fate(RecallStatus.UNKNOWN)
        run = {model for unit in doubtful for model in unit.models}
        unrun = (m for m in reckoning.models if m.fate is RecallStatus.UNKNOWN and m.asset.urn not in run)
        unknown = list(
            dict.fromkeys([*(unit.reason for unit in doubtful), *(model.reason for model in unrun)])
        )
        ends = [kit.line(f"First: {window.start_evidence}"), kit.line(f"Last: {window.end_evidence}")]
        source, when = self.links.to(reckoning.source), f" was bad {facts.dates}."
        proof = kit.line(kit.bold("Evidence: Proven"), " · by lineage and dates, if ", source, when)
        blocks = [kit.rich(proof, kit.bullets(ends))]
        if facts.is_released and facts.still_recalled:
            blocks.insert(0, kit.rich(self._still_recalled(facts.still_recalled, max_items)))
        blocks += kit.titled_list("By site", sites[: 2 * max_items], len(sites))
        if affected:
            heading = kit.bold(f"{count(len(affected), 'affected model')}: ")
            blocks.append(kit.paragraph(heading, *impact.names(affected[:max_items], len(affected))))
        if since := [[self.links.to(model)] for model in facts.affected_since]:
            blocks.append(
                kit.paragraph(kit.bold("Affected since: "), *impact.names(since[:max_items], len(since)))
            )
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
        narrower = f"Stop only the {sure:,} affected" if sure else "Recall only the affected models"
        if not unsure:
            wider = {Action.APPROVE_WITH_UNKNOWN: "Recall the unknown models too"}
            return {**super().approvals(case), **wider} if case.finding.plan else wider
        return {**wider, Action.APPROVE: narrower} if case.finding.plan else wider

    def buttons(self, case: Case[RecallFacts]) -> Collection[Action]:
        is_holding = case.state is State.APPROVED and (
            case.facts.still_recalled or not case.facts.is_released
        )
        return [*([Action.RELEASE] if is_holding else []), Action.DETAILS, Action.DOWNLOAD]

    def remarks(self, case: Case[RecallFacts], decision: Decision) -> list[Json]:
        if not case.facts.wider_plan or decision.outcome not in (State.APPROVED, State.ENDORSED):
            return []
        if not case.facts.reckoning.with_fate(RecallStatus.UNKNOWN):
            return [
                kit.line(
                    f"The unknown models are {'recalled too' if decision.with_unknown else 'not recalled'}."
                )
            ]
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
        erased = "They have been removed or replaced since. The interlock still obeys the recall."
        return [kit.paragraph(f"{erased} Write them again?")]

    def details(self, case: Case[RewriteFacts], max_items: int) -> list[Json]:
        plan = case.finding.plan
        lines = [
            kit.line(f"{step.asset.name}: {in_words([step])}")
            for step in plan[: 5 * max_items]
            if isinstance(step, AddTag | SetBanner | SetStatus)
        ]
        return [kit.rich(kit.shortlist(lines, len(plan)))]


class RedeploymentCard(HoldCard[RedeploymentFacts]):
    without_writes = "adds them to the recall"

    def body(self, case: Case[RedeploymentFacts], max_items: int) -> list[Json]:
        facts = case.facts
        tier = "Proven" if facts.units[0].fate is RecallStatus.AFFECTED else "Possible"
        recall, source = kit.link("recalled", facts.recall_url), self.links.to(facts.source)
        why: list[Part] = [" · It was ", recall, " because ", source, f" was bad {facts.dates}."]
        units = [
            kit.line(
                self.links.to(unit.asset), f" {unit.reason}", unit.site and f" ({kit.clip(unit.site, 80)})"
            )
            for unit in facts.units[:max_items]
        ]
        refusal = "The interlock refuses them already. One that does not ask it goes on running."
        return [
            kit.rich(kit.line(kit.bold(f"Evidence: {tier}"), *why), kit.shortlist(units, len(facts.units))),
            *([kit.paragraph(refusal)] if case.state in UNDECIDED else []),
        ]

    def details(self, case: Case[RedeploymentFacts], max_items: int) -> list[Json]:
        return self.body(case, 5 * max_items)


class ReleaseCard(HoldCard[ReleaseFacts]):
    def body(self, case: Case[ReleaseFacts], max_items: int) -> list[Json]:
        facts = case.facts
        if facts.health and not facts.asked_by:
            why = kit.line(kit.bold("The source is healthy: "), f"{facts.health.evidence}.")
        else:
            caution = f". Nothing here says that {'these units' if facts.units else 'its models'} are clean."
            why = kit.line(kit.bold("Asked for by "), kit.user(facts.asked_by), caution)
        units = [
            kit.line(kit.text(ref.name, 80), models and f" now runs {models}")
            for ref, models in facts.units[:max_items]
        ]
        rest = [f"{facts.still_held:,} more stay held until they run a clean model."] * bool(facts.still_held)
        if elsewhere := facts.held_elsewhere:
            rest.append(f"{elsewhere:,} of these stay out of service, since another recall holds them.")
        models = [self._still_recalled(facts.kept, max_items)] if facts.kept else []
        heading = (
            "This takes the recall back as a mistake." if facts.takes_back else "Trained again, and clean."
        )
        freed = [ref for ref in facts.cleared if ref not in facts.recalled_elsewhere]
        fates = (
            (freed, " may be deployed again."),
            (facts.recalled_elsewhere, " stays under another recall."),
        )
        for refs, fate in ((refs, fate) for refs, fate in fates if refs):
            names = impact.names([[self.links.to(ref)] for ref in refs[:max_items]], len(refs))
            models.append(kit.line(kit.bold(f"{heading} "), *names, fate))
        return [
            kit.rich(why, *([kit.shortlist(units, len(facts.units))] if units else []), *models),
            kit.paragraph(" ".join([*rest, ""]), kit.link("The recall", facts.recall_url)),
        ]

    def details(self, case: Case[ReleaseFacts], max_items: int) -> list[Json]:
        return self.body(case, 5 * max_items)
