"""One asset in two catalogs."""

from dataclasses import dataclass

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.graph.derived import commented_out
from analysis.sql import credentials


@dataclass(frozen=True)
class Pair:
    before: Catalog
    after: Catalog
    earlier: str  # Its URN in `before`, which differs if it has gained a twin since.
    node: str

    def change(
        self,
        kind: Kind,
        words: str,
        column: str | None = None,
        before: str | None = None,
        after: str | None = None,
        affected: tuple[str, ...] = (),
    ) -> Change:
        summary = f"{self.after.name(self.node)}: {credentials.in_sentence(words)}"
        return Change(self.node, kind, column, before, after, summary, affected)

    def upstreams(self) -> tuple[list[str], list[str]]:
        """Returns the upstreams lost and gained. One that was itself deleted or restored is left out."""

        def sources(catalog: Catalog, urn: str, other: Catalog) -> set[str]:
            inputs = (up for up in catalog.upstreams(urn) if urns.entity_type(up) != AssetType.RUN)
            live = (up for up in inputs if not any(map(other.is_removed, catalog.twins(up))))
            return set(map(self.after.node, live)) - {self.node}

        old, new = sources(self.before, self.earlier, self.after), sources(self.after, self.node, self.before)
        # A mirror may be from before dashboards within dashboards were read, so the first ones are no news.
        if not any(urns.entity_type(up) == AssetType.DASHBOARD for up in old):
            new = {up for up in new if urns.entity_type(up) != AssetType.DASHBOARD}
        if old != new:  # A `ref` in a comment is no upstream, whether it comes or goes.
            old -= set(map(self.after.node, commented_out(self.before, self.earlier))) - new
            new -= commented_out(self.after, self.node) - old
        restored = {up for up in old if any(map(self.before.is_removed, self.after.twins(up)))}
        orphaned = {up for up in new if any(map(self.after.is_removed, self.before.twins(up)))}
        return sorted(old - new - restored), sorted(new - old - orphaned)
