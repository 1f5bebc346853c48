"""What something reaches: in brief for a card, and with paths for an answer."""

from collections.abc import Sequence

from analysis.catalog.catalog import Catalog
from analysis.graph.impact import BEFORE_METRICS, Audience, Hit, Impact, ImpactGroup, path_names
from analysis.graph.metric_reach import ReachedMetrics
from analysis.wording import count, listed
from blocks import kit
from blocks.kit import Json, Part
from blocks.links import Links

MODELS = (Audience.SERVING, Audience.MAYBE_SERVING, Audience.REGISTERED)
_MINOR = (Audience.CHART, Audience.FEATURE, Audience.JOB)
_LONGEST_PATH = 8
_PRIVATE = "whose alerts are private"


def totals(groups: Sequence[ImpactGroup], metrics: int = 0) -> str:
    """Counts the groups and the metrics, as in "2 serving models, 1 metric and 5 tables"."""
    counts = [count(group.total, group.audience) for group in groups]
    if metrics:
        counts.insert(_place_of_metrics(groups), count(metrics, "metric"))
    return listed(counts, len(counts))


def in_all(reached: Impact, metrics: int) -> str:
    """Sums up a reach, as in "2 tables, with 1 blind spot"."""
    blind = f", with {count(reached.blind_total, 'blind spot')}" * bool(reached.blind_total)
    return (totals(reached.groups, metrics) or "nothing that the catalog records") + blind


def metric_names(shown: Sequence[str], possible: Sequence[str], hidden: int, max_items: int) -> str:
    """Lists metrics as in "Revenue, Margin (possibly) and 1 whose alerts are private"."""
    parts = [name + " (possibly)" * (name in possible) for name in shown[:max_items]]
    parts += filter(None, [kit.left_out(len(shown) - max_items, "more"), kit.left_out(hidden, _PRIVATE)])
    return listed(parts, len(parts))


def metrics(found: ReachedMetrics, catalog: Catalog, links: Links, max_items: int) -> list[Json]:
    """Draws the metrics of an answer, each with the table in which it reads what is reached."""
    lines = []
    for hit in found.hits[:max_items]:
        parts: list[Part] = [hit.name, " · reads ", links.to(catalog.ref(hit.table))]
        parts += [" · ", kit.code(listed(hit.columns))] if hit.columns else []
        parts.append(hit.remark and f" · {hit.remark}")
        if hit.path[1:]:
            parts.append(kit.text("\n" + " → ".join(abridged(path_names(catalog, hit.path))), italic=True))
        lines.append(kit.line(*parts))
    lines = kit.with_rest(lines, len(found.hits))
    if found.hidden:
        lines.append(kit.line(kit.text(kit.left_out(found.hidden, _PRIVATE), italic=True)))
    return [kit.rich(kit.line(kit.bold(count(found.total, "metric"))), kit.bullets(lines))] if lines else []


def brief(impact: Impact, links: Links, max_items: int) -> Json:
    if not impact.groups:
        return kit.paragraph(kit.bold("Reaches"), " nothing further that the catalog records")
    lines = []
    for group in impact.groups:
        if group.audience not in _MINOR:
            shown: list[list[Part]] = [
                [links.to(hit.asset), hit.remark and f" ({hit.remark})"] for hit in group.hits[:max_items]
            ]
            label = count(group.total, group.audience)
            heading = kit.bold(label) if group.audience is Audience.SERVING else label
            lines.append(kit.line(heading, *([": ", *names(shown, group.total)] if shown else [])))
    if minor := totals([group for group in impact.groups if group.audience in _MINOR]):
        lines.append(kit.line(minor))
    return kit.rich(kit.line(kit.bold("Reaches")), kit.bullets(lines))


def full(impact: Impact, links: Links, max_items: int, of_metrics: Sequence[Json] = ()) -> list[Json]:
    groups, at = (
        [_group(group, links, max_items) for group in impact.groups],
        _place_of_metrics(impact.groups),
    )
    return [
        *groups[:at],
        *of_metrics,
        *groups[at:],
        *blind(impact.blind_spots, impact.blind_total, max_items),
    ]


def blind(spots: Sequence[str], total: int, max_items: int) -> list[Json]:
    return kit.titled_list(count(total, "blind spot"), map(kit.worded_line, spots[:max_items]), total)


def names(shown: Sequence[Sequence[Part]], total: int) -> list[Part]:
    return [*kit.joined(shown), f" and {total - len(shown):,} more" if total > len(shown) else ""]


def abridged(path: Sequence[str]) -> Sequence[str]:
    return path if len(path) <= _LONGEST_PATH else (*path[:4], "…", *path[-3:])


def _place_of_metrics(groups: Sequence[ImpactGroup]) -> int:
    return sum(group.audience in BEFORE_METRICS for group in groups)


def _group(group: ImpactGroup, links: Links, max_items: int) -> Json:
    heading = count(group.total, group.audience) + ", not serving" * (group.audience is Audience.REGISTERED)
    # Space goes to the serving models first.
    shown = group.hits[: max_items if group.audience is Audience.SERVING else (max_items + 1) // 2]
    if group.audience in _MINOR:
        linked = names([[links.to(hit.asset)] for hit in shown], group.total)
        return kit.paragraph(kit.bold(heading), *([": ", *linked] if shown else []))
    lines = [_hit(hit, group.audience, links) for hit in shown]
    return kit.rich(kit.line(kit.bold(heading)), kit.shortlist(lines, group.total))


def _hit(hit: Hit, audience: Audience, links: Links) -> Json:
    where = hit.serving_rule if audience in MODELS else hit.asset.platform
    facts = " · ".join(filter(None, [where, count(hit.hops, "hop"), hit.remark]))
    parts: list[Part] = [links.to(hit.asset), f" · {facts}"]
    if hit.columns:
        parts += [" · ", kit.code(listed(hit.columns))]
    if hit.hops > 1:
        parts.append(kit.text("\n" + " → ".join(abridged(hit.path)), italic=True))
    return kit.line(*parts)
