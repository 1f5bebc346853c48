"""A finding's card, as a function of its stored state."""

from collections.abc import Sequence

from analysis.changes import Change
from analysis.findings.facts import (
    BacklogFacts,
    BaselineFacts,
    CandidateFacts,
    ChangeFacts,
    ClosingFacts,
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
from analysis.graph.impact import Impact
from analysis.wording import count, listed
from blocks import (
    decision,
    episode,
    evidence,
    impact,
    kit,
    leakage,
    origin,
    policy,
    proxies,
    recall,
    records,
    rows,
)
from blocks.actions import Action
from blocks.kit import Json, Part
from blocks.links import Links
from blocks.plans import in_words

_MAX_ITEMS = 3


def card(case: Case, links: Links, command: str) -> Json:
    match facts := case.finding.facts:
        case BaselineFacts():
            summary = f"{case.finding.title}: {counts(facts)}."
            return kit.message(
                summary, lambda max_items: _baseline(case, facts, links, command, max_items), 5
            )
        case ChangeFacts():
            summary = _summary(case, facts.evidence.tier, facts.impact)
            return kit.message(summary, lambda max_items: change(case, facts, links, max_items), _MAX_ITEMS)
        case EpisodeFacts() | ReportFacts():
            summary = _summary(
                case, "Measured" if isinstance(facts, EpisodeFacts) else "a report", facts.impact
            )
            return kit.message(
                summary, lambda max_items: _candidate(case, facts, links, max_items), _MAX_ITEMS
            )
        case BacklogFacts():
            summary = f"{case.finding.title}.{decision.status(case)}"
            return kit.message(
                summary, lambda max_items: [*records.backlog(case, facts, max_items), *decision.foot(case)], 5
            )
        case ExposureFacts():
            label = policy.label(facts.exposures[0]) if facts.exposures else ""
            summary = _summary(case, label, Impact()) if label else f"{case.finding.title}."
            return kit.message(
                summary, lambda max_items: _exposure(case, facts, links, max_items), _MAX_ITEMS
            )
        case ProxyFacts():
            summary = _summary(case, "Measured", Impact())
            return kit.message(summary, lambda max_items: _proxy(case, facts, links, max_items), _MAX_ITEMS)
        case LeakageFacts():
            is_alarm = facts.audit.standing.is_suspect
            summary = (
                _summary(case, leakage.label(facts.audit), Impact()) if is_alarm else f"{case.finding.title}."
            )
            return kit.message(summary, lambda max_items: _leakage(case, facts, links, max_items), _MAX_ITEMS)
        case RecallFacts() | RewriteFacts() | ReleaseFacts():
            summary = f"{case.finding.title}.{decision.status(case)}"
            return kit.message(summary, lambda max_items: _recall(case, facts, links, max_items), _MAX_ITEMS)
        case ClosingFacts():
            summary = f"{case.finding.title}.{decision.status(case)}"
            return kit.message(summary, lambda _: _closing(case, facts))


def simplest(case: Case, sharing: int = 1, as_rich_text: bool = False) -> Json:
    """For when Slack refuses the card's blocks: its summary and its buttons."""
    plan = in_words(case.plan_for(case.choices[0])) if case.choices else ""
    words = f"{case.finding.title}.{decision.status(case)}" + (
        f" The first button writes {plan}." if plan else ""
    )
    controls = [] if case.state is State.NOTICE else [decision.controls(case)]
    if sharing > 1:
        controls.append(kit.buttons(kit.button(f"Review all {sharing:,}", Action.REVIEW, f"{case.bundle}:0")))
    summary = kit.rich(kit.line(kit.text(words, 2000))) if as_rich_text else kit.row(words, None, 2000)
    return kit.message(words, lambda _: [summary, *controls])


def undone(change: Change) -> Json:
    return kit.notice(kit.emoji("large_green_circle"), " Undone. ", *kit.worded(change.summary))


def _summary(case: Case, tier: str, reached: Impact) -> str:
    finding = case.finding
    reaches = listed([count(group.total, group.audience) for group in reached.groups[:3]])
    evidence_and_reach = f"Evidence: {tier}." + (f" Reaches {reaches}." if reaches else "")
    return f"{case.severity.capitalize()}: {finding.title}. {evidence_and_reach}{decision.status(case)}"


def _headline(case: Case, *parts: Part) -> Json:
    severity = case.severity
    return kit.line(kit.emoji(rows.DOTS[severity]), kit.bold(f" {severity.capitalize()}"), " · ", *parts)


def _owners(case: Case, owners: Sequence[str]) -> Json:
    called = rows.mentions(rows.called([case]))
    names = listed(owners) or "none recorded in DataHub"
    return kit.rich(kit.line(kit.bold("Owner: "), names, " · " * any(called), *called))


def change(case: Case, facts: ChangeFacts, links: Links, max_items: int) -> list[Json]:
    first, *rest = (change.summary.removeprefix(f"{facts.asset.name}: ") for change in facts.changes)
    others = impact.with_rest([kit.line(*kit.worded(summary)) for summary in rest[:max_items]], len(rest))
    return [
        kit.rich(
            _headline(case, links.to(facts.asset), ": ", *kit.worded(first, bold=True)), kit.bullets(others)
        ),
        *evidence.precedent(facts, max_items),
        impact.brief(facts.impact, links, max_items),
        _owners(case, facts.owners),
        *([kit.rich(origin.line(facts.origin))] if facts.origin and facts.origin.commit else []),
        *decision.foot(case),
    ]


def _candidate(case: Case, facts: CandidateFacts, links: Links, max_items: int) -> list[Json]:
    if isinstance(facts, EpisodeFacts):
        symptom = [episode.since(case, facts, links), *evidence.measured(facts), *episode.chart(case)]
    else:
        on: list[Part] = [
            ", on ",
            *links.to_column(facts.asset, facts.column),
            ", from ",
            kit.moment(facts.began),
        ]
        symptom = [kit.rich(kit.line("Reported by ", kit.user(facts.reporter), *on))]
    return [
        kit.rich(_headline(case, kit.bold(case.finding.title))),
        *symptom,
        *episode.suspects(facts, max_items),
        *([impact.brief(facts.impact, links, max_items)] if facts.asset.urn else []),
        _owners(case, facts.owners),
        *decision.foot(case),
    ]


def _exposure(case: Case, facts: ExposureFacts, links: Links, max_items: int) -> list[Json]:
    title, body = kit.worded(case.finding.title, bold=True), policy.body(facts, links, max_items)
    if case.state is State.NOTICE:
        return [kit.rich(kit.line(kit.emoji("mag"), " ", *title)), *body]
    return [
        kit.rich(_headline(case, *title)),
        *body,
        *([] if facts.is_summary else [_owners(case, facts.owners)]),
        *([kit.rich(origin.line(facts.origin))] if facts.origin else []),
        *decision.foot(case),
    ]


def _proxy(case: Case, facts: ProxyFacts, links: Links, max_items: int) -> list[Json]:
    headline = kit.rich(_headline(case, kit.bold(case.finding.title)))
    return [
        headline,
        *proxies.body(facts, links, max_items),
        _owners(case, facts.owners),
        *decision.foot(case),
    ]


def _leakage(case: Case, facts: LeakageFacts, links: Links, max_items: int) -> list[Json]:
    body = leakage.body(facts, links, max_items)
    if not facts.audit.standing.is_suspect:
        return [leakage.heading(facts.audit), *body, *decision.foot(case)]
    headline = kit.rich(_headline(case, *kit.worded(case.finding.title, bold=True)))
    return [headline, *body, _owners(case, facts.owners), *decision.foot(case)]


def _recall(
    case: Case, facts: RecallFacts | RewriteFacts | ReleaseFacts, links: Links, max_items: int
) -> list[Json]:
    if isinstance(facts, RecallFacts):
        body = recall.body(facts, links, max_items)
    else:
        body = recall.release(facts, max_items) if isinstance(facts, ReleaseFacts) else recall.rewrite()
    return [kit.rich(_headline(case, kit.bold(case.finding.title))), *body, *decision.foot(case)]


def _closing(case: Case, facts: ClosingFacts) -> list[Json]:
    headline = kit.line(kit.emoji("large_green_circle"), kit.bold(f" {case.finding.title}"))
    return [
        kit.rich(headline),
        kit.rich(kit.line(kit.bold("Incident: "), *kit.worded(facts.incident))),
        *decision.foot(case),
    ]


def counts(facts: BaselineFacts) -> str:
    return (
        listed([count(number, noun) for noun, number in facts.counts], len(facts.counts)) or "no assets yet"
    )


def column_lineage(facts: BaselineFacts) -> list[Json]:
    derived = count(facts.derived_tables, "derived table")
    words = f"Column lineage is recorded for {facts.with_column_lineage:,} of {derived}"
    return [kit.line(words)] if facts.derived_tables else []


def _baseline(case: Case, facts: BaselineFacts, links: Links, command: str, max_items: int) -> list[Json]:
    models = [[links.to(model)] for model in facts.serving[:max_items]]
    lines = [
        kit.line(counts(facts)),
        kit.line(
            count(facts.serving_total, "serving model"),
            *([": ", *impact.names(models, facts.serving_total)] if models else []),
        ),
        *column_lineage(facts),
    ]
    return [
        kit.rich(kit.line(kit.emoji("mag"), kit.bold(f" {case.finding.title}")), kit.bullets(lines)),
        *impact.blind(facts.blind_spots, facts.blind_total, max_items),
        kit.footnote(
            f"This is the baseline: only what changes from now on is posted. Try {command} reach table.column"
        ),
    ]
