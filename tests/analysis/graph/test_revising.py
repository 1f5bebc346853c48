"""A graph that is revised after each of many random edits is the graph that would be built anew."""

import os
import random
from collections import Counter
from dataclasses import replace

import pytest

from analysis.catalog import revising as catalogs
from analysis.catalog import urns
from analysis.catalog.assets import Asset, Column, ColumnEdge, Edge, Sql
from analysis.catalog.catalog import Catalog
from analysis.graph import Graph, Link, revising
from tests.catalogs import t, table

COLUMNS = ("id", "a", "B", "s", "s.x", "s.y")
SHAPES = (
    "select * from {0}",
    "select id, a from {0} where b > {n}",
    "select id, sum(a) as a from {0} group by id",
    "select l.id, r.a, l.s from {0} l left join {1} r on l.id = r.id where l.a > {n}",
    "select id, a from {0} union all select id, b from {1}",
    "select id, s.x as a, s from {0}",
    "select id, row_number() over (order by a) as a from {0}",
    "select id, a from {0} where a = 1 and id in (select id from {1})",
    "select id from {0} -- join {1}",
    "this is no sql {n}",
)
TABLES = 9
READINGS = {}


def job(number):
    return f"urn:li:dataJob:(urn:li:dataFlow:(airflow,flow,prod),job{number})"


def run(number):
    return f"urn:li:dataProcessInstance:run{number}"


def made_up(dice):
    """Makes an asset of any kind, over few names, so that they often replace and name each other."""
    number = dice.randrange(1, TABLES)
    urn, other = t(f"t{number}"), dice.randrange(3)
    above = [t(f"t{dice.randrange(number if dice.random() < 0.97 else TABLES)}") for _ in range(2)]
    text = dice.choice(SHAPES).format(*map(urns.qualified_name, above), n=dice.randrange(3))

    def edges(target):
        pairs = (
            (dice.choice([*COLUMNS, "gone", "A"]), dice.choice(COLUMNS)) for _ in range(dice.randrange(3))
        )
        return tuple(ColumnEdge(dice.choice(above), read, target, made) for read, made in pairs)

    match dice.choices(["table", "dbt", "job", "run", "model", "query", "test"], [9, 2, 2, 2, 2, 1, 1])[0]:
        case "table" | "dbt" as kind:
            own = t(f"t{number}", "dbt") if kind == "dbt" else urn
            return Asset(
                own,
                columns=tuple(Column(name, name) for name in COLUMNS if dice.random() < 0.8),
                edges=tuple({Edge(source, own) for source in above}),
                column_edges=edges(own if dice.random() < 0.9 else t(f"t{dice.randrange(number, TABLES)}")),
                sql=(Sql(text, text),) * (dice.random() < 0.7),
                queries=(f"urn:li:query:q{other}",) * (dice.random() < 0.3),
                siblings=(urn,) * (kind == "dbt"),
                properties=(
                    ("materialization", dice.choice(["table", "table", "ephemeral", "incremental"])),
                ),
            )
        case "job":
            filling = f"insert into {urns.qualified_name(urn)} {text}"
            hops = {*(Edge(source, job(other)) for source in above), Edge(job(other), urn)}
            sql = (Sql(filling, filling),) * (dice.random() < 0.6)
            return Asset(
                job(other), edges=tuple(hops) * (dice.random() < 0.8), column_edges=edges(urn), sql=sql
            )
        case "run":
            hops = (Edge(above[0], run(other)), Edge(run(other), urn))
            return Asset(run(other), edges=hops, template=dice.choice(["", job(0), job(1), urn]))
        case "model":
            model = f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,m{other},PROD)"
            return Asset(model, edges=(Edge(dice.choice([urn, run(0), "urn:li:mlFeature:(f,s.x)"]), model),))
        case "query":
            return Asset(f"urn:li:query:q{other}", sql=(Sql(text),))
    return Asset(f"urn:li:assertion:a{other}", subject=urn, keys=(("id",),))


def edit(dice, assets):
    """Returns what changes and what goes: often a small edit to what is there, as in life."""
    old = dice.choice(list(assets.values()))
    match dice.randrange(8):
        case 0:
            return {
                old.urn: replace(old, sql=tuple(Sql(one.text.replace("> 1", "> 7"), "x") for one in old.sql))
            }, []
        case 1:
            return {old.urn: replace(old, columns=tuple(old.columns)[1:], owners=("urn:li:corpuser:a",))}, []
        case 2 if dice.random() < 0.5:
            return (
                ({}, [old.urn])
                if dice.random() < 0.5
                else ({old.urn: replace(old, removed=not old.removed)}, [])
            )
    return {asset.urn: asset for asset in (made_up(dice) for _ in range(dice.randint(1, 2)))}, []


def meaning(graph):
    """Spells an index out by names. An extra point that is on no column's path is left out."""
    index, nodes, extra = graph.index, graph.nodes, graph.index.deciding
    points = [(node, bit) for node in nodes for bit in ("some", "all")]
    points += [(node, name.casefold()) for node in nodes for name in graph.column_names(node)]
    points += [(nodes[owner], f"+{path}") for owner, path in zip(extra.owners, extra.paths, strict=True)]

    def links(rows):
        each = zip(rows.sources, rows.targets, rows.kinds, strict=True) if rows else ()
        return {(points[source], points[target], kind) for source, target, kind in each}

    def pairs(names, packed):
        return {(names[one >> 32], names[one & 0xFFFFFFFF]) for one in packed.tolist()}

    deciding, live = extra.links.reshape(-1, 3).tolist(), set(range(index.size))
    while fresh := {target for source, target, _ in deciding if source in live} - live:
        live |= fresh
    is_field = [name.startswith("+") and "." in name for _, name in points]
    wanted = {point for point in live if not is_field[point]}
    while fresh := {source for source, target, _ in deciding if target in wanted and source in live} - wanted:
        wanted |= fresh
    return {
        "points": Counter(points[: index.size]),
        "flows": set(graph.catalog.edges()),
        "twins": graph.catalog.standing,
        "links": (links(index.across), links(index.within)),
        "hops": (pairs(nodes, index.opaque), pairs(nodes, index.commented_out)),
        "recorded": ({nodes[number] for number in index.recorded}, index.unreadable),
        "deciding": {
            (points[a], points[b], cause) for a, b, cause in deciding if a in wanted and b in wanted
        },
        "structs": ({points[point] for point in extra.replaced}, pairs(points, extra.implied)),
    }


@pytest.mark.parametrize("seed", [*range(int(os.environ.get("REVISING_SEEDS", "5"))), 245])
def test_a_revised_graph_is_the_graph_that_would_be_built_anew(seed, monkeypatch):
    dice, spliced, splice = random.Random(seed), [], revising.splice
    monkeypatch.setattr(revising, "splice", lambda *given: spliced.append(1) or splice(*given))
    feature = Asset("urn:li:mlFeature:(f,s.x)", edges=(Edge(t("t5"), "urn:li:mlFeature:(f,s.x)"),))
    graph = Graph(Catalog([feature, *(made_up(dice) for _ in range(25))], sql_readings=READINGS))
    for step in range(40):
        changed, gone = edit(dice, graph.catalog.assets)
        graph = revising.revise(graph, catalogs.revise(graph.catalog, changed, gone, READINGS))
        anew = meaning(Graph(Catalog(graph.catalog.assets.values(), sql_readings=READINGS)))
        for part, found in meaning(graph).items():
            assert found == anew[part], (step, part, changed, gone)
    assert len(spliced) >= 10


def test_a_new_threshold_or_type_shares_the_index():
    def orders(least, kind):
        sql = f"select id from db.main.raw where id > {least}"
        return Asset(
            t("orders"),
            columns=(Column("id", "id", kind),),
            edges=(Edge(t("raw"), t("orders")),),
            sql=(Sql(sql, sql),),
        )

    graph = Graph(Catalog([Asset(t("raw"), columns=(Column("id", "id"),)), orders(1, "int")]))
    revised = revising.revise(
        graph, catalogs.revise(graph.catalog, {t("orders"): orders(50, "bigint")}, [], {})
    )
    assert revised.index is graph.index and "50" in revised.catalog.sql(t("orders"))[0].text


def test_a_graph_that_is_built_whole_from_a_revised_catalog_trusts_no_earlier_key():
    def dim(sql):
        return table("dim", "id x", ["raw"], sql=sql)

    joined = "select r.id, d.x from raw r left join dim d on r.id = d.id"
    assets = [table("raw", "id x"), dim("select id, max(x) as x from raw group by id")]
    graph = Graph(Catalog([*assets, table("fact", "id x", ["raw", "dim"], sql=joined)]))
    after = catalogs.revise(graph.catalog, {t("dim"): dim("select id, x from raw")}, [], {}).catalog
    assert Link.UNIQUE_JOIN in graph.link_kinds and Link.UNIQUE_JOIN not in Graph(after).link_kinds
