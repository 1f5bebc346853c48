"""The answer to who owns something, and whom to warn. Owners are named as text, so nobody is notified."""

from collections.abc import Sequence
from itertools import groupby, islice

from analysis.catalog.catalog import Catalog
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Target
from analysis.graph.ownership import Affected, Ownership
from analysis.wording import count
from blocks import impact, kit
from blocks.answers.upstream import headline
from blocks.kit import Json, Part
from blocks.links import Links

# How many owners are shown, and how many names of each kind of asset. Names give way before owners do.
_SIZES = ((0, 0), (2, 0), (5, 0), (10, 0), (10, 1), (15, 2), (15, 4))


def answer(
    catalog: Catalog, subject: Target | DeclaredMetric, found: Ownership, links: Links, provenance: str
) -> Json:
    opening, summary = headline(catalog, subject, found.verdict, links)
    remark = found.advice if isinstance(subject, Target) else "A metric has the owners of its asset."

    def held(title: str, items: Sequence[Affected], max_names: int) -> Json:
        lines = []
        for kind, group in groupby(items, key=lambda item: item.kind):
            same = list(group)
            shown: list[list[Part]] = [
                [links.to(item.asset), " (possibly)" * (not item.certain)] for item in same[:max_names]
            ]
            names = [": ", *impact.names(shown, len(same))] if shown else []
            lines.append(kit.line(count(len(same), kind), *names))
        return kit.rich(kit.line(kit.bold(title)), kit.bullets(lines))

    def draw(size: int) -> list[Json]:
        owners, max_names = _SIZES[size]
        return [
            opening,
            kit.paragraph(kit.text(remark, 1000)),
            *(held(owner.label, items, max_names) for owner, items in islice(found.by_owner.items(), owners)),
            *kit.footnotes(kit.left_out(len(found.by_owner) - owners, "more owners not shown.")),
            *([held("No owner", found.unowned, max(1, max_names))] if found.unowned else []),
            *impact.blind(found.blind_spots, len(found.blind_spots), max(1, max_names)),
            kit.footnote(f"This answer notifies nobody. {provenance}"),
        ]

    return kit.message(summary, draw, len(_SIZES) - 1)
