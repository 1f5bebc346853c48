"""A proxy's card: what the model gained, beside what it now gives away."""

from analysis.evidence import Tier
from analysis.findings.finding import Case
from analysis.incidents.why import describe
from analysis.proxies import Proxy, words
from analysis.proxies.facts import ProxyFacts
from analysis.summaries.briefing import SERVING
from analysis.wording import listed
from blocks import impact, kit, origin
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
        others = [
            kit.line(f"{words.group(proxy)}: {_move(proxy.auc_before, proxy.auc)}")
            for proxy in rest[:max_items]
        ]
        return [
            kit.side_by_side(halves),
            kit.rich(kit.line(kit.bold(f"Evidence: {Tier.MEASURED}"), " · ", words.measured(first))),
            *(
                [kit.rich(kit.line(kit.bold("Also")), kit.bullets(impact.with_rest(others, len(rest))))]
                if rest
                else []
            ),
            *_cause(first, facts, min(max_items, 2)),
            kit.rich(kit.line(self.links.to(facts.model), f" {SERVING[facts.serving]}.")),
            *_too_small(facts, max_items),
            owners_line(case, facts.owners),
        ]

    def details(self, case: Case[ProxyFacts], max_items: int) -> list[Json]:
        facts = case.facts
        study = facts.study
        sections = {
            "Reported": [kit.line(*kit.worded(words.in_full(p))) for p in study.proxies],
            "Training metrics": [kit.line(f"{name}: {_move(was, now)}") for name, was, now in facts.quality],
            "Every group": [
                kit.line(
                    f"{m.group.attribute}, {m.group.name}: "
                    f"AUC {m.auc:.3f} ± {m.spread:.3f}, on {m.rows:,} rows"
                )
                for m in study.recording.measurements
            ],
            "Suspects": [kit.line(*kit.worded(f"{s.change.summary}. {describe(s)}")) for s in facts.suspects],
            "Limits": [kit.line(*kit.worded(remark)) for remark in study.remarks],
        }
        return [
            *(
                kit.rich(
                    kit.line(kit.bold(title)), kit.bullets(impact.with_rest(lines[:max_items], len(lines)))
                )
                for title, lines in sections.items()
                if lines
            ),
            *_too_small(facts, max_items),
            kit.footnote(
                f"Features: {listed(study.recording.features, 2 * max_items)}. "
                "AUC: 0.5 is a guess, 1 is certain."
            ),
            *planned_incidents(case),
        ]


def _move(before: float | None, after: float) -> str:
    return f"{after:.3f}" if before is None else f"{before:.3f} → {after:.3f} ({after - before:+.3f})"


def _cause(proxy: Proxy, facts: ProxyFacts, max_items: int) -> list[Json]:
    if not (said := words.causes(proxy)):
        return []
    is_known = any(cause.confirmed for cause in proxy.causes)
    lines = []
    for suspect in facts.suspects[:max_items]:
        lines.append(
            kit.line(*kit.worded(describe(suspect) if is_known else f"Suspect: {suspect.change.summary}"))
        )
        lines += [origin.line(suspect.origin)] if suspect.origin and suspect.origin.commit else []
    return [kit.rich(kit.line(kit.bold("Cause: "), *kit.worded(said)), kit.bullets(lines))]


def _too_small(facts: ProxyFacts, max_items: int) -> list[Json]:
    names = [f"{group.attribute} ({group.name})" for group in facts.study.recording.too_small]
    return [kit.footnote(f"Too small to measure: {listed(names, max(max_items, 1))}.")] if names else []
