"""What a card's Details button opens."""

from analysis.findings.facts import (
    BacklogFacts,
    ChangeFacts,
    EpisodeFacts,
    ExposureFacts,
    LeakageFacts,
    ProxyFacts,
    RecallFacts,
    ReleaseFacts,
    ReportFacts,
    RewriteFacts,
)
from analysis.findings.finding import Case, State
from analysis.findings.plans import RaiseIncident
from analysis.graph.impact import KEPT
from blocks import episode, evidence, impact, kit, leakage, origin, policy, proxies, recall, records
from blocks.kit import Json
from blocks.links import Links


def details(case: Case, links: Links) -> Json:
    def draw(max_items: int) -> list[Json]:
        blocks = [_title(case)]
        match facts := case.finding.facts:
            case ChangeFacts():
                blocks += _changes(facts, max_items)
            case EpisodeFacts():
                blocks += [
                    *evidence.measured(facts),
                    evidence.by_hand(facts),
                    *episode.suspects(facts, max_items),
                ]
            case ReportFacts():
                blocks += episode.suspects(facts, max_items)
            case BacklogFacts():
                return records.backlog(case, facts, 10 * max_items)
            case ExposureFacts():
                return [*policy.details(facts, links, max_items), *_plan(case)[:max_items]]
            case ProxyFacts():
                return [*blocks, *proxies.details(facts, max_items), *_plan(case)]
            case LeakageFacts():
                return [*blocks, *leakage.in_technical_words(facts.audit, max_items), *_plan(case)]
            case RecallFacts():
                return [*blocks, *recall.details(facts, max_items)]
            case ReleaseFacts():
                return [*blocks, *recall.release(facts, 5 * max_items)]
            case RewriteFacts():
                return [*blocks, recall.erased(case.finding.plan, 5 * max_items)]
            case _:
                return blocks
        return [*blocks, *impact.full(facts.impact, links, max_items), *_plan(case)]

    return kit.modal("Details", lambda max_items: [*draw(max_items), *_routing(case)], KEPT)


def _routing(case: Case) -> list[Json]:
    own = case.routing
    return [kit.footnote(f"Channel chosen by {own.rule}. Mentioned: {own.mention_rule}.")] if own else []


def _title(case: Case) -> Json:
    return kit.rich(kit.line(*kit.worded(case.finding.title, bold=True)))


def _changes(facts: ChangeFacts, max_items: int) -> list[Json]:
    lines = impact.with_rest(
        [kit.line(*kit.worded(change.summary)) for change in facts.changes[:max_items]], len(facts.changes)
    )
    return [
        *([kit.rich(kit.bullets(lines))] if len(lines) > 1 else []),
        *([kit.rich(kit.listing(facts.sql_diff))] if facts.sql_diff else []),
        *([kit.rich(*origin.particulars(facts.origin))] if facts.origin else []),
        *evidence.precedent(facts, max_items),
        *evidence.worked(facts.evidence),
    ]


def _plan(case: Case) -> list[Json]:
    return [
        kit.rich(
            kit.line(kit.bold(f"The incident’s text, on {step.asset.name}")),
            kit.listing(f"{step.title}\n\n{step.description}"),
        )
        for step in case.plan_for(State.APPROVED)
        if isinstance(step, RaiseIncident)
    ]
