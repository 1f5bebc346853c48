"""Reach against a brute-force walk, on random catalogs with cycles and twins."""

from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.catalog.assets import Asset, Column, ColumnEdge, Edge, Sql
from analysis.graph.reach import Via, reach
from tests.catalogs import graph, t

TABLES, COLUMNS = range(6), "abc"
numbers, letters, sides = (
    st.sampled_from(TABLES),
    st.sampled_from(COLUMNS),
    st.sampled_from(["dbt", "snowflake"]),
)
# An edge is stored on either twin of its target and names either twin of its source.
blind_edges = st.lists(st.tuples(numbers, numbers, sides, sides), max_size=5)
column_edges = st.lists(st.tuples(numbers, letters, numbers, letters, sides, sides), max_size=14)
# The table is `select a, b, c from source where column > 0`.
filters = st.dictionaries(numbers, st.tuples(numbers, letters), max_size=2)


def build(twinned, blind, recorded, filtered):
    def urn(number, side):
        return t(f"t{number}", side if number in twinned else "snowflake")

    for number in TABLES:
        for own in {urn(number, "dbt"), urn(number, "snowflake")}:
            edges = [Edge(urn(a, side), own) for a, b, side, at in blind if urn(b, at) == own]
            edges += [Edge(urn(number, "dbt"), own)] * (own != urn(number, "dbt"))
            named = [
                ColumnEdge(urn(a, side), x.upper(), own, y)
                for a, x, b, y, side, at in recorded
                if urn(b, at) == own
            ]
            sql = ()
            if number in filtered and own == urn(number, "dbt"):
                source, column = filtered[number]
                sql = (Sql(f"select a, b, c from db.main.t{source} where {column} > 0"),)
                edges.append(Edge(urn(source, "snowflake"), own))
            yield Asset(
                own,
                f"t{number}",
                columns=tuple(Column(c, c) for c in COLUMNS),
                edges=tuple(edges),
                column_edges=tuple(named),
                sql=sql,
            )


def distances(start, steps):
    """Relax every step until nothing improves. Moving within a table is free."""
    best, improved = {start: 0}, True
    while improved:
        improved = False
        for source, target in steps:
            if source in best and (far := best[source] + (source[0] != target[0])) < best.get(target, 99):
                best[target], improved = far, True
    return {
        number: min(far for (n, _), far in best.items() if n == number)
        for number, _ in best
        if number != start[0]
    }


@settings(max_examples=300)
@given(st.sets(numbers), blind_edges, column_edges, filters, letters)
def test_reach_agrees_with_brute_force(twinned, blind, recorded, filtered, column):
    filtered = {number: read for number, read in filtered.items() if read[0] != number}
    direct = {((a, x), (b, y)) for a, x, b, y, _, _ in recorded}
    known = {(a, b) for (a, _), (b, _) in direct}
    indirect = set()
    for b, (a, x) in filtered.items():
        (indirect if (a, b) in known else direct).update(((a, c), (b, c)) for c in COLUMNS)
        indirect.update(((a, x), (b, y)) for y in COLUMNS)
    known |= {(a, b) for b, (a, _) in filtered.items()}
    unknown = {(a, b) for a, b, _, _ in blind if a != b != 0 and (a, b) not in known}
    possible = {((a, x), (b, y)) for a, b in unknown for x in COLUMNS for y in COLUMNS}
    expected = {}
    for via, steps in (
        (Via.INDIRECT, direct | possible | indirect),
        (Via.TABLE, direct | possible),
        (Via.COLUMN, direct),
    ):
        expected |= {f"t{number}": (via, hops) for number, hops in distances((0, column), steps).items()}

    walked = graph(*build(twinned, blind, recorded, filtered))
    reached = reach(walked, t("t0"), [column]).reached
    assert {walked.catalog.name(item.urn): (item.via, item.hops) for item in reached} == expected
    assert len(reached) == len(expected)
    assert all(len(item.path) == item.hops + 1 for item in reached)

    whole = {((a, ""), (b, "")) for a, b in known | {(a, b) for a, b, _, _ in blind}}
    everything = {walked.catalog.name(item.urn): item.hops for item in reach(walked, t("t0")).reached}
    assert everything == {f"t{number}": hops for number, hops in distances((0, ""), whole).items()}
