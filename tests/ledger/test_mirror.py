"""What one process stores is what every other loads, whole, on both engines."""

import json
from dataclasses import replace
from functools import partial

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from analysis.catalog.assets import Asset, Column, ColumnEdge, Edge, Sql
from analysis.catalog.catalog import Catalog, ServingRules
from analysis.errors import HeadwaterError
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.graph.reach import reach
from ledger import mirror, mirror_parts, tables
from ledger.mirror import Mirror
from ledger.readings import StoredReadings
from tests.catalogs import model, t, table
from tests.ledger.damage import damage_part, drop_checksums, flipped, missing, rewrite, truncated

ASSETS = [
    table("raw", "id:int Amount:int"),
    table("paid", "id:int", ["raw"], sql="select id from db.main.raw where Amount > 0"),
    table("mart", "id:int", ["paid"], {"id": "paid.id"}),
    model("churn", "mart"),
]


def replica(database):
    return Mirror(database, ServingRules())


def stage(own, assets, touched=None):
    before, graph = (
        own.snapshot(),
        Graph(Catalog(assets, sql_readings=(parsed := StoredReadings(own._database)))),
    )
    parsed.save()
    return before.generation, own.stage(before, graph, touched or [asset.urn for asset in assets]), graph


def commit(database, own, generation, manifest, graph):
    with database.write() as connection:
        if not mirror.advance(connection, generation, manifest):
            return False
    own.adopt(generation + 1, manifest, Names(graph))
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


texts = st.text(st.characters(codec="utf-8") | st.sampled_from('\0\\",[]'), max_size=4)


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


def stored_damage(database):
    with database.read() as connection:
        return mirror.stored_damage(connection)


def test_every_damaged_part_is_found_and_only_its_own_assets_are_lost(database):
    writer = replica(database)
    for change in (truncated, flipped, missing):
        commit(database, writer, *stage(writer, ASSETS))
        whole = writer.snapshot()
        assert stored_damage(database) == ""
        damage_part(database, whole.manifest.graph[-1], change)
        assert stored_damage(database) == "its lineage graph"
        assert held(replica(database).snapshot().whole()) == held(whole)

        damage_part(database, whole.manifest.assets[mirror_parts.bucket_of(t("paid"))], change)
        assert stored_damage(database) == "1 part of its catalog and its lineage graph"
        rest = replica(database).snapshot()
        assert whole.catalog.assets.keys() - rest.catalog.assets.keys() == {t("paid")}
        assert (rest.generation, rest.error) == (0, mirror.DAMAGED)
        with pytest.raises(HeadwaterError, match="damaged"):
            rest.whole()


def test_a_reader_of_a_damaged_mirror_is_whole_again_once_another_process_has_repaired_it(database):
    writer, reader = replica(database), replica(database)
    commit(database, writer, *stage(writer, ASSETS))
    damage_part(database, writer.snapshot().manifest.assets[mirror_parts.bucket_of(t("paid"))], flipped)
    assert reader.snapshot().error == mirror.DAMAGED
    found = writer.as_stored(verify=True)
    commit(database, writer, found.generation, writer.stage(found, found.graph, ()), found.graph)
    assert held(reader.snapshot().whole()) == held(found)


def test_no_flipped_bit_in_the_manifest_passes_and_its_spare_copy_stands_in(database):
    writer = replica(database)
    commit(database, writer, *stage(writer, ASSETS))
    for at in range(0, 200, 7):
        rewrite(database, tables.mirror.c.manifest, partial(flipped, at=at))
        found = replica(database).snapshot()
        assert found.damage.manifest and held(found.whole()) == held(writer.snapshot())
        rewrite(database, tables.mirror.c.manifest, partial(flipped, at=at))


def test_rows_without_checksums_load_and_show_their_damage_when_decoded(database):
    writer = replica(database)
    commit(database, writer, *stage(writer, ASSETS))
    drop_checksums(database)
    old = replica(database).snapshot()
    assert held(old) == held(writer.snapshot()) and not old.damage and stored_damage(database) == ""
    damage_part(database, old.manifest.assets[mirror_parts.bucket_of(t("paid"))], truncated)
    assert stored_damage(database) == "1 part of its catalog"
    rewrite(database, tables.mirror.c.manifest, lambda text: text.replace("assets", "assetr"))
    assert replica(database).snapshot().error == mirror.DAMAGED


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_text_that_is_no_longer_utf8_is_damage_like_any_other(database):
    writer = replica(database)
    commit(database, writer, *stage(writer, ASSETS))
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE mirror SET manifest = CAST(x'7bff' AS TEXT)")
        connection.exec_driver_sql("UPDATE sql_readings SET body = CAST(x'7bff' AS TEXT)")
    assert stored_damage(database) == "its list of parts and 1 parsed SQL text"
    assert held(replica(database).snapshot()) == held(writer.snapshot())


def test_half_a_surrogate_pair_stored_by_the_last_release_is_repaired(database, monkeypatch):
    def assets(cut):
        edge = ColumnEdge(t("raw"), "id", t(f"cut{cut}"), f"c{cut}")
        columns = (Column(f"c{cut}", f"c{cut}"),)
        return [ASSETS[0], Asset(t(f"cut{cut}"), f"n{cut}", columns=columns, column_edges=(edge,))]

    writer = replica(database)
    with monkeypatch.context() as last_release:
        last_release.setattr(msgspec.json, "encode", lambda v: json.dumps(v, separators=(",", ":")).encode())
        stored = assets("\ud83d")
        graph = Graph(Catalog([stored[0], replace(stored[1], column_edges=())]))
        graph.catalog.assets[stored[1].urn] = stored[1]
        manifest = writer.stage(writer.snapshot(), graph, [asset.urn for asset in stored])
        commit(database, writer, 0, replace(manifest, graph_version=1), graph)
    drop_checksums(database)

    repaired, upgraded = {asset.urn: asset for asset in assets("\ufffd")}, replica(database)
    before = upgraded.snapshot().whole()
    assert before.catalog.assets == repaired and stored_damage(database) == ""
    commit(database, upgraded, before.generation, upgraded.stage(before, before.graph, ()), before.graph)
    assert replica(database).snapshot().whole().catalog.assets == repaired
