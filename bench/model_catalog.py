"""A generated catalog of models for the leakage and policy watches, held in memory in place of a mirror."""

from collections.abc import Iterable
from dataclasses import replace
from random import Random

from analysis.catalog.assets import Asset, Column
from analysis.catalog.catalog import Catalog
from analysis.catalog.packed import PackedColumnEdges, PackedColumns
from analysis.graph import Graph
from analysis.graph.names import Names
from headwater.wiring import Headwater
from ledger.mirror import Snapshot
from ledger.mirror_rows import MirrorManifest
from tests.catalogs import reading, t, table

SETTINGS = {"policy": {"packs": [{"pack": "ecoa"}]}}
POST_OUTCOME, RACE = "urn:li:tag:post_outcome", "urn:li:tag:race"
_FILLER = " ".join(f"column_{n}" for n in range(18))
_SQL = """select d.id, d.income, d.segment, sum(p.amount) as paid
from db.main.decisions_{0} d left join db.main.payments p on p.id = d.id {1} group by 1, 2, 3"""
_GUARD = "and p.available_at <= d.prediction_time"


def decisions(number: int, has_race: bool) -> Asset:
    plain = table(f"decisions_{number}", "id prediction_time income", keys=(("id",),))
    segment = Column("segment", "segment", tags=(RACE,) if has_race else ())
    return replace(plain, columns=(*plain.columns, segment))


def features(number: int, leaks: bool) -> Asset:
    source = f"decisions_{number}"
    feeds = {"paid": "payments.amount"} | {name: f"{source}.{name}" for name in ("id", "income", "segment")}
    sql = _SQL.format(number, "" if leaks else _GUARD)
    return table(f"features_{number}", "id income segment paid", [source, "payments"], feeds, sql=sql)


def generated(models: int, feature_tables: int, tables: int = 0) -> list[Asset]:
    """One feature table in four leaks, and one in two has a restricted column. The other tables are idle."""
    assets, dice = [table("payments", "id amount available_at", tags=(POST_OUTCOME,))], Random(1)
    for number in range(feature_tables):
        assets += [decisions(number, number % 2 == 0), features(number, number % 4 == 0)]
    for number in range(models):
        assets += reading(f"model_{number}", f"features_{number % feature_tables}", "paid", "segment")
    for number in range(max(tables - 2 * feature_tables - 1, 0)):
        source = f"idle_{dice.randrange(number)}" if number else "decisions_1"
        feeds = {name: f"{source}.{name}" for name in _FILLER.split()} if number else {}
        assets.append(_packed(table(f"idle_{number}", _FILLER, [source], feeds)))
    return assets


def _packed(asset: Asset) -> Asset:
    edges = PackedColumnEdges.of(asset.column_edges)
    return replace(asset, columns=PackedColumns.of(asset.columns), column_edges=edges)


class HeldCatalog:
    """Stands in for a bot's mirror, so that the watches are measured without a sweep."""

    def __init__(self, bot: Headwater, assets: Iterable[Asset]) -> None:
        self._bot = bot
        self._hold(1, Catalog(assets))
        bot.mirror.snapshot = lambda: self.snapshot

    def change(self, *assets: Asset, without: Iterable[str] = ()) -> None:
        catalog, gone = self.snapshot.catalog, set(without) | set(map(t, without))
        kept = {urn: asset for urn, asset in catalog.assets.items() if urn not in gone}
        after = catalog.with_assets((kept | {asset.urn: asset for asset in assets}).values())
        self._hold(self.snapshot.generation + 1, after)

    def _hold(self, generation: int, catalog: Catalog) -> None:
        self.snapshot = Snapshot(generation, self._bot.clock(), None, Names(Graph(catalog)), MirrorManifest())
