"""The answer to where something comes from."""

from dataclasses import dataclass

from analysis.graph.computations import Computation
from analysis.graph.reach import BlindSpot
from analysis.graph.upstream import Ancestry, Source
from analysis.wording import listed


@dataclass(frozen=True)
class Sources:
    ancestry: Ancestry
    computations: tuple[Computation, ...]  # The nearest first.
    computations_total: int
    blind_spots: tuple[BlindSpot, ...]

    @property
    def direct(self) -> tuple[Source, ...]:
        return self.ancestry.direct

    @property
    def roots(self) -> tuple[Source, ...]:
        return self.ancestry.roots

    @property
    def root_groups(self) -> list[tuple[str, list[Source]]]:
        """The roots of its values, and then those that only decide its rows, each under a heading."""
        values = [root for root in self.roots if not root.route.is_indirect]
        rows = [root for root in self.roots if root.route.is_indirect]
        groups = ("Root sources", values), ("Only through joins, filters, grouping or row counts", rows)
        return [group for group in groups if group[1]]

    @property
    def verdict(self) -> str:
        """The rest of a sentence that begins with the subject, such as "comes from raw_orders.id."."""

        def label(source: Source) -> str:
            name = self.ancestry.ref(source.urn).name
            return f"{name}.{source.columns[0]}" if len(source.columns) == 1 else name

        def named(sources: list[Source]) -> str:
            return listed(list(map(label, sources[:3])), total=len(sources))

        # Lineage that runs in a circle has no root, and nor has a column made of a constant further up.
        values = [root for root in self.roots if not root.route.is_indirect] or [
            source for source in self.direct if not source.route.is_indirect
        ]
        sure = [source for source in values if not source.route.is_unsure]
        unsure = [source for source in values if source.route.is_unsure]
        if sure:
            return f"comes from {named(sure)}" + f", and possibly from {named(unsure)}" * bool(unsure) + "."
        if unsure:
            return f"possibly comes from {named(unsure)}."
        if rows := list(self.roots or self.direct):
            return f"takes its values from no recorded column, and depends on the rows of {named(rows)}."
        return "has no recorded source, which does not prove that it has none."
