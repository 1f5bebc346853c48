"""The bodies of a recall's cards: the recall itself, the question after an erasure, and a release."""

from collections.abc import Sequence

from analysis.findings.facts import RecallFacts, ReleaseFacts
from analysis.findings.plans import AddTag, SetBanner, SetStatus, Step
from analysis.recall import Fate
from analysis.recall.words import by_site
from analysis.wording import count
from blocks import impact, kit
from blocks.kit import Json, Part
from blocks.links import Links
from blocks.plans import in_words


def body(facts: RecallFacts, links: Links, max_items: int) -> list[Json]:
    reckoning, window = facts.reckoning, facts.window
    sites = [kit.line(kit.bold(f"{kit.clip(site, 80)}: "), said) for site, said in by_site(reckoning)]
    affected = [[links.to(own.asset)] for own in reckoning.models if own.fate is Fate.AFFECTED]
    unknown = list(dict.fromkeys(unit.reason for unit in reckoning.with_fate(Fate.UNKNOWN)))
    ends = [kit.line(f"First: {window.start_evidence}"), kit.line(f"Last: {window.end_evidence}")]
    blocks = [
        kit.rich(
            kit.line(
                kit.bold("Evidence: Proven"),
                " · by lineage and dates, if ",
                links.to(reckoning.source),
                f" was bad {facts.dates}.",
            ),
            kit.bullets(ends),
        )
    ]
    blocks += (
        [
            kit.rich(
                kit.line(kit.bold("By site")),
                kit.bullets(impact.with_rest(sites[: 2 * max_items], len(sites))),
            )
        ]
        if sites
        else []
    )
    if affected:
        blocks.append(
            kit.rich(
                kit.line(
                    kit.bold(f"{count(len(affected), 'affected model')}: "),
                    *impact.names(affected[:max_items], len(affected)),
                )
            )
        )
    if unknown:
        lines = impact.with_rest(
            [kit.line(*kit.worded(reason)) for reason in unknown[:max_items]], len(unknown)
        )
        blocks.append(kit.rich(kit.line(kit.bold("Unknown, so the approver decides")), kit.bullets(lines)))
    blocks += impact.blind(reckoning.blind_spots, len(reckoning.blind_spots), min(max_items, 2))
    return [*blocks, kit.rich(kit.line("Proposed by ", kit.user(facts.proposer)))]


def details(facts: RecallFacts, max_items: int) -> list[Json]:
    blocks = []
    for fate in Fate:
        alike: dict[str, list[list[Part]]] = {}
        for unit in facts.reckoning.with_fate(fate):
            alike.setdefault(unit.reason, []).append([kit.text(unit.asset.name, 80)])
        lines = [
            kit.line(*impact.names(own[:3], len(own)), ": ", *kit.worded(reason))
            for reason, own in list(alike.items())[:max_items]
        ]
        if alike:
            blocks.append(
                kit.rich(
                    kit.line(kit.bold(fate.capitalize())), kit.bullets(impact.with_rest(lines, len(alike)))
                )
            )
    spots = facts.reckoning.blind_spots
    return [*blocks, *impact.blind(spots, len(spots), max_items), kit.footnote("Download has every unit.")]


def rewrite() -> list[Json]:
    return [
        kit.rich(
            kit.line(
                "An ingestion or a person has replaced them. The interlock still holds these units. "
                "Write them again?"
            )
        )
    ]


def erased(plan: Sequence[Step], max_items: int) -> Json:
    lines = [
        kit.line(f"{step.asset.name}: {in_words([step])}")
        for step in plan[:max_items]
        if isinstance(step, AddTag | SetBanner | SetStatus)
    ]
    return kit.rich(kit.bullets(impact.with_rest(lines, len(plan))))


def release(facts: ReleaseFacts, max_items: int) -> list[Json]:
    why: list[Part] = [
        kit.bold("Asked for by "),
        kit.user(facts.asked_by),
        ". Nothing here says that these units are clean.",
    ]
    if facts.health and not facts.asked_by:
        why = [kit.bold("The source is healthy: "), f"{facts.health.evidence}."]
    units = [
        kit.line(kit.text(ref.name, 80), models and f" now runs {models}")
        for ref, models in facts.units[:max_items]
    ]
    rest = [f"{facts.still_held:,} more stay held until they run a clean model."] * bool(facts.still_held)
    rest += [
        f"{facts.held_elsewhere:,} of these stay out of service, since another recall holds them."
    ] * bool(facts.held_elsewhere)
    return [
        kit.rich(kit.line(*why), kit.bullets(impact.with_rest(units, len(facts.units)))),
        kit.rich(kit.line(" ".join([*rest, ""]), kit.link("The recall", facts.recall_url))),
    ]
