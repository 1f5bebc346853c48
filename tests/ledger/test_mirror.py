"""What one process stores is what every other loads, whole, on both engines."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from analysis.assets import Asset, Column, ColumnEdge, Edge, Sql
from analysis.catalog import Catalog, ServingRules
from analysis.graph import Graph
from analysis.reach import reach
from ledger import mirror, mirror_parts, tables
from ledger.mirror import Mirror
from tests.catalogs import model, t, table

ASSETS = [
    table("raw", "id:int Amount:int"),
    table("paid", "id:int", ["raw"], sql="select id from db.main.raw where Amount > 0"),
    table("mart", "id:int", ["paid"], {"id": "paid.id"}),
    model("churn", "mart"),
]


def replica(database):
    return Mirror(database, ServingRules())


def stage(own, assets, touched=None):
    before, graph = own.snapshot(), Graph(Catalog(assets))
    return before.generation, own.stage(before, graph, touched or [asset.urn for asset in assets]), graph


def commit(database, own, generation, manifest, graph):
    with database.write() as connection:
        if not mirror.advance(connection, generation, manifest):
            return False
    own.adopt(generation + 1, manifest, graph)
    return True


def held(snapshot):
    return snapshot.catalog.assets, reach(snapshot.graph, t("raw"), ["Amount"]).reached


def test_a_replica_loads_only_what_changed_and_answers_alike(database, monkeypatch):
    for module in (mirror, mirror_parts):
        monkeypatch.setattr(module, "PART_BYTES", 16)  # So that every array is cut into several.
    writer, reader = replica(database), replica(database)
    commit(database, writer, *stage(writer, ASSETS))
    first = reader.snapshot()
    assert held(first) == held(writer.snapshot()) and len(held(first)[1]) == 3

    changed = [*ASSETS[:2], replace(ASSETS[2], name="Mart")]
    staged = stage(writer, changed, [t("mart"), ASSETS[3].urn])
    assert held(replica(database).snapshot()) == held(first)
    commit(database, writer, *staged)
    second = reader.snapshot()
    assert held(second) == held(writer.snapshot()) and len(held(second)[1]) == 2
    assert second.catalog.assets[t("raw")] is first.catalog.assets[t("raw")]


def test_of_two_sweeps_one_wins_and_the_others_parts_are_cleared_away(database):
    one, two = replica(database), replica(database)
    late = two.snapshot()
    overtaken, winning = stage(two, ASSETS[:1]), stage(one, ASSETS)
    assert (commit(database, two, *overtaken), commit(database, one, *winning)) == (False, True)
    assert len(two.snapshot().catalog.assets) == 4
    with database.read() as connection:
        stored = connection.scalar(select(func.count()).select_from(tables.mirror_parts))
    assert stored == len(winning[1].assets) + len(winning[1].graph)
    assert not commit(database, two, 0, two.stage(late, overtaken[2], [t("raw")]), overtaken[2])
    assert len(replica(database).snapshot().catalog.assets) == 4


def test_a_graph_stored_by_another_release_is_rebuilt_from_the_assets(database):
    writer = replica(database)
    generation, manifest, graph = stage(writer, ASSETS)
    commit(database, writer, generation, replace(manifest, graph=(), graph_version=-1), graph)
    assert held(replica(database).snapshot()) == held(writer.snapshot())


texts = st.text(st.characters() | st.sampled_from('\0\ud800",[]'), max_size=4)


def several(items):
    return st.lists(items, max_size=3).map(tuple)


@settings(max_examples=40)
@given(
    st.builds(
        Asset,
        urn=st.just(t("orders")),
        name=texts,
        columns=several(st.builds(Column, texts, texts, texts, several(texts), several(texts))),
        edges=several(st.builds(Edge, texts, texts)),
        column_edges=several(st.builds(ColumnEdge, texts, texts, texts, texts)),
        sql=several(st.builds(Sql, texts, texts, texts)),
        tags=several(texts),
        properties=several(st.tuples(texts, texts)),
        digest=st.integers(0, 2**63 - 1),
    )
)
def test_any_asset_comes_back_as_it_was_packed(asset):
    [back] = mirror_parts.unpack_assets(mirror_parts.pack_assets([asset]))
    assert (back, back.digest) == (asset, asset.digest)
    assert back.columns.any_labelled == any(own.tags or own.terms for own in asset.columns)
