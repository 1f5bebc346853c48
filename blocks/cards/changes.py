"""The cards of an asset's changes, and of the first sweep."""

from collections.abc import Collection

from analysis.changes import Change
from analysis.changes.facts import BaselineFacts, ChangeFacts
from analysis.evidence import Evidence, Tier
from analysis.evidence.words import counts, percent, working
from analysis.findings import UNDECIDED
from analysis.findings.finding import Case
from analysis.measuring.words import in_brief
from analysis.wording import count, listed
from blocks import evidence, impact, kit, measured
from blocks.actions import Action
from blocks.card import Card, owners_line, planned_incidents, with_icon, with_severity
from blocks.cards import flapping
from blocks.kit import Json, Part


class ChangeCard(Card[ChangeFacts]):
    plural = "assets changed together"

    def summary(self, case: Case[ChangeFacts]) -> str:
        figures = in_brief(case.facts.measured) if case.facts.measured and case.facts.is_measured else ""
        said, tier = super().summary(case), f"Evidence: {case.facts.tier}"
        return said.replace(f"{tier}.", f"{tier}: {figures.replace('`', '')}.", 1) if figures else said

    def buttons(self, case: Case[ChangeFacts]) -> Collection[Action]:
        can_retry = case.facts.measured and case.facts.measured.can_retry and case.state in UNDECIDED
        return [Action.MEASURE, Action.DETAILS] if can_retry else [Action.DETAILS]

    def headline(self, case: Case[ChangeFacts]) -> Json:
        first = kit.worded(_summaries(case.facts)[0], bold=True)
        return with_severity(case, self.links.to(case.facts.asset), ": ", *first)

    def body(self, case: Case[ChangeFacts], max_items: int) -> list[Json]:
        facts, rest = case.facts, _summaries(case.facts)[1:]
        others = kit.shortlist(map(kit.worded_line, rest[:max_items]), len(rest))
        return [
            *([kit.rich(others)] if rest else []),
            *flapping.lines(case),
            *_evidence(facts, max_items),
            *self._readers(facts, max_items),
            *_metrics(facts, max_items),
            *(
                [impact.brief(facts.impact, self.links, max_items)]
                if facts.impact.groups or not facts.metrics_total
                else []
            ),
            owners_line(case, facts.owners),
            *([kit.rich(evidence.commit_line(facts.origin))] if facts.origin and facts.origin.commit else []),
        ]

    def details(self, case: Case[ChangeFacts], max_items: int) -> list[Json]:
        facts = case.facts
        lines = [kit.worded_line(change.summary) for change in facts.changes[:max_items]]
        return [
            *([kit.rich(kit.shortlist(lines, len(facts.changes)))] if facts.changes[1:] else []),
            *([kit.rich(kit.listing(facts.sql_diff))] if facts.sql_diff else []),
            *([kit.rich(*evidence.commit_details(facts.origin))] if facts.origin else []),
            *_evidence(facts, max_items),
            *measured.working(facts.measured, max_items),
            *([] if facts.is_measured else _working(facts.evidence)),
            *self._readers(facts, max_items),
            *_metrics(facts, max_items),
            *impact.full(facts.impact, self.links, max_items),
            *planned_incidents(case),
        ]

    def _readers(self, facts: ChangeFacts, max_items: int) -> list[Json]:
        lines = [
            kit.line(self.links.to(reader.asset), *kit.worded(reader.summary.removeprefix(reader.asset.name)))
            for reader in facts.readers[:max_items]
        ]
        return kit.titled_list("Still read by", lines, facts.readers_total)


class BaselineCard(Card[BaselineFacts]):
    max_items = 5

    def summary(self, case: Case[BaselineFacts]) -> str:
        return f"{case.finding.title}: {asset_counts(case.facts)}."

    def headline(self, case: Case[BaselineFacts]) -> Json:
        return with_icon("mag", case.finding.title)

    def body(self, case: Case[BaselineFacts], max_items: int) -> list[Json]:
        facts = case.facts
        models = [[self.links.to(model)] for model in facts.serving[:max_items]]
        names = [": ", *impact.names(models, facts.serving_total)] if models else []
        serving = kit.line(count(facts.serving_total, "serving model"), *names, possibly_serving(facts))
        hint = f"Try {self.command} reach table.column"
        return [
            kit.rich(kit.bullets([kit.line(asset_counts(facts)), serving, *column_lineage(facts)])),
            *impact.blind(facts.blind_spots, facts.blind_total, max_items),
            *kit.titled_list("Not fully watched", map(_gap, facts.gaps[:max_items]), len(facts.gaps)),
            kit.footnote(f"This is the baseline: only what changes from now on is posted. {hint}"),
        ]

    def details(self, case: Case[BaselineFacts], max_items: int) -> list[Json]:
        return self.body(case, max_items)

    def buttons(self, case: Case[BaselineFacts]) -> Collection[Action]:
        return ()


def undone(change: Change) -> Json:
    return kit.notice(kit.emoji("large_green_circle"), " Undone. ", *kit.worded(change.summary))


def asset_counts(facts: BaselineFacts) -> str:
    return (
        listed([count(number, noun) for noun, number in facts.counts], len(facts.counts)) or "no assets yet"
    )


def possibly_serving(facts: BaselineFacts) -> str:
    return f"; {facts.maybe_serving_total:,} possibly serving" if facts.maybe_serving_total else ""


def column_lineage(facts: BaselineFacts) -> list[Json]:
    derived = count(facts.derived_tables, "derived table")
    words = f"Column lineage is recorded for {facts.with_column_lineage:,} of {derived}"
    return [kit.line(words)] if facts.derived_tables else []


def _gap(sentences: str) -> Json:
    """Sets the first sentence, which says what is missing, in bold before its remedy."""
    lack, stop, remedy = sentences.partition(". ")
    return kit.line(*kit.worded(lack + stop, bold=True), *kit.worded(remedy))


def _summaries(facts: ChangeFacts) -> list[str]:
    return [change.summary.removeprefix(f"{facts.asset.name}: ") for change in facts.changes]


def _metrics(facts: ChangeFacts, max_items: int) -> list[Json]:
    if not facts.metrics_total or facts.is_measured:
        return []
    names = impact.metric_names(
        facts.metrics, facts.possible_metrics, facts.hidden_metrics, max(max_items, 1)
    )
    return [kit.paragraph(kit.bold(f"Can move {count(facts.metrics_total, 'metric')}: "), names)]


def _evidence(facts: ChangeFacts, max_items: int) -> list[Json]:
    figures = measured.figures(facts.measured, max_items, facts.is_measured)
    lines = [] if facts.is_measured else [_precedent(facts, max_items)]
    if facts.lowered:
        lines.append(kit.line(kit.bold(f"Lowered from {facts.provisional}: "), f"{facts.lowered}."))
    if facts.by_usage:
        lines.append(kit.line(kit.bold("Usage: "), facts.by_usage))
    if facts.raised:
        lines.append(kit.line(kit.bold("Raised one level: "), *kit.worded(f"{facts.raised}.")))
    others = list(map(kit.rich, lines))
    return [*(figures + others if facts.is_measured else others + figures), *evidence.money(facts.at_risk)]


def _precedent(facts: ChangeFacts, max_items: int) -> Json:
    cited = [
        [kit.link(f"{c.summary.partition(':')[0]}, {c.at.day} {c.at:%b}", c.url)]
        for c in facts.precedents[:max_items]
    ]
    see: list[Part] = [" See ", *kit.joined(cited), "."] if cited else []
    return evidence.label(facts.evidence.tier, counts(facts.evidence), *see)


def _working(weighed: Evidence) -> list[Json]:
    """Shows enough for a reader to recompute the rate."""
    if weighed.tier is Tier.PROVEN:
        return []
    result = f"Estimate: {percent(weighed.rate)}, between {percent(weighed.low)} and {percent(weighed.high)}"
    steps = [kit.line(text) for text in (*working(weighed), result)]
    return [kit.rich(kit.line(kit.bold("The working"), f" for this {weighed.pattern}"), kit.bullets(steps))]
