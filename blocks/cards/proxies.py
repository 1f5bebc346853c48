"""A proxy's card: what the model gained, beside what it now gives away."""

from analysis.evidence import Tier
from analysis.findings.finding import Case
from analysis.incidents.why import describe
from analysis.proxies import Proxy, words
from analysis.proxies.facts import ProxyFacts
from analysis.summaries.briefing import SERVING
from analysis.wording import listed
from blocks import evidence, kit
from blocks.card import Card, owners_line, planned_incidents, with_severity
from blocks.kit import Json


class ProxyCard(Card[ProxyFacts]):
    plural = "models give away a protected group"

    def headline(self, case: Case[ProxyFacts]) -> Json:
        return with_severity(case, kit.bold(case.finding.title))

    def body(self, case: Case[ProxyFacts], max_items: int) -> list[Json]:
        facts = case.facts
        first, *rest = facts.study.proxies
        halves = [f"{name.capitalize()}\n{_move(was, now)}" for name, was, now in facts.quality[:1]]
        halves.append(f"AUC for {words.group(first)}\n{_move(first.auc_before, first.auc)}")
        others = (kit.line(f"{words.group(p)}: {_move(p.auc_before, p.auc)}") for p in rest[:max_items])
        return [
            kit.side_by_side(halves),
            kit.paragraph(kit.bold(f"Evidence: {Tier.MEASURED}"), " · ", words.measured(first)),
            *kit.titled_list("Also", others, len(rest)),
            *_cause(first, facts, min(max_items, 2)),
            kit.paragraph(self.links.to(facts.model), f" {SERVING[facts.serving]}."),
            *_too_small(facts, max_items),
            owners_line(case, facts.owners),
        ]

    def details(self, case: Case[ProxyFacts], max_items: int) -> list[Json]:
        facts, study = case.facts, case.facts.study
        sections = {
            "Reported": [kit.worded_line(words.in_full(p)) for p in study.proxies],
            "Training metrics": [kit.line(f"{name}: {_move(was, now)}") for name, was, now in facts.quality],
            "Every group": [
                kit.line(
                    f"{m.group.attribute}, {m.group.name}: "
                    f"AUC {m.auc:.3f} ± {m.spread:.3f}, on {m.rows:,} rows"
                )
                for m in study.recording.measurements
            ],
            "Suspects": [kit.worded_line(f"{s.change.summary}. {describe(s)}") for s in facts.suspects],
            "Limits": [kit.worded_line(remark) for remark in study.remarks],
        }
        blocks = []
        for title, lines in sections.items():
            blocks += kit.titled_list(title, lines[:max_items], len(lines))
        features = listed(study.recording.features, 2 * max_items)
        legend = kit.footnote(f"Features: {features}. AUC: 0.5 is a guess, 1 is certain.")
        return [*blocks, *_too_small(facts, max_items), legend, *planned_incidents(case)]


def _move(before: float | None, after: float) -> str:
    return f"{after:.3f}" if before is None else f"{before:.3f} → {after:.3f} ({after - before:+.3f})"


def _cause(proxy: Proxy, facts: ProxyFacts, max_items: int) -> list[Json]:
    if not (said := words.causes(proxy)):
        return []
    is_known = any(cause.confirmed for cause in proxy.causes)
    lines = []
    for suspect in facts.suspects[:max_items]:
        lines.append(kit.worded_line(describe(suspect) if is_known else f"Suspect: {suspect.change.summary}"))
        lines += [evidence.commit_line(suspect.origin)] if suspect.origin and suspect.origin.commit else []
    return [kit.rich(kit.line(kit.bold("Cause: "), *kit.worded(said)), kit.bullets(lines))]


def _too_small(facts: ProxyFacts, max_items: int) -> list[Json]:
    names = [f"{group.attribute} ({group.name})" for group in facts.study.recording.too_small]
    return [kit.footnote(f"Too small to measure: {listed(names, max(max_items, 1))}.")] if names else []
