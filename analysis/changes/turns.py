"""Takes out of a comparison the loaders that only take turns, and the shards that only follow the date."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType, Sql
from analysis.catalog.catalog import Catalog
from analysis.catalog.packed import PackedColumnEdges
from analysis.changes.literals import table_stem
from analysis.changes.loaders import with_edges_read_by, without_edges_read_by
from analysis.changes.memory import is_loaded_by_queries, table_loaders
from analysis.changes.parameters import parameters
from analysis.changes.runs import paired
from analysis.wording import listed, shortened

_LONGEST_VALUE, _MOST_NAMED = 200, 5


@dataclass(frozen=True)
class Parameter:
    """Something that differs between two catalogs, and was put down to the run."""

    urn: str
    name: str
    subject: str | None  # The column that a literal is compared with or written to. None for a whole query.
    before: str | None
    after: str | None

    @property
    def words(self) -> str:
        if self.subject is None:
            return f"which of its queries loaded {self.name}"
        sides = [" ".join(str(side).split()) for side in (self.before, self.after)]
        # A list may hold the rows of a table, which do not belong in a pull request's comment.
        values = "a list" if sides[0].startswith("(") else " to ".join(shortened(side, 40) for side in sides)
        return f"`{self.subject or 'a value'}` in {self.name} ({values})"


def without_turns(before: Catalog, after: Catalog, touched: Collection[str]) -> tuple[Catalog, Catalog]:
    """Returns the catalogs with each table's unedited loaders, and today's shards, on both sides."""
    earlier: dict[str, Asset] = {}
    later: dict[str, Asset] = {}
    for urn in touched:
        was, now = before.assets.get(urn), after.assets.get(urn)
        if not (was and now):
            continue
        if was.queries != now.queries and now.queries and is_loaded_by_queries(before, urn):
            if now.loaders == was.loaders:
                now = table_loaders(before, after.assets, urn).follow(now)  # No sweep has followed it.
            was = _with_expected_loaders(was, now, before, after)
            for query in {*was.queries, *now.queries}:
                for catalog, other, added in ((before, after, earlier), (after, before, later)):
                    if query not in catalog.assets and query in other.assets:
                        added[query] = other.assets[query]
            earlier |= {q: after.assets[q] for q in set(was.queries) - set(before.assets[urn].queries)}
        if was.edges != now.edges:
            was = _with_shards_of(was, now, before, after)
        earlier |= {urn: was} if was != before.assets[urn] else {}
        later |= {urn: now} if now != after.assets[urn] else {}
    return _with(before, earlier), _with(after, later)


def ignored(before: Catalog, after: Catalog) -> list[Parameter]:
    """Lists what a comparison of the two leaves out because no edit is needed to explain it."""
    touched = [urn for urn, asset in after.assets.items() if before.assets.get(urn) != asset]
    earlier, later = without_turns(before, after, touched)
    defined = (asset.urn for asset in after.live() if asset.sql or asset.queries)
    nodes = {after.node(urn) for urn in defined if urns.entity_type(urn) != AssetType.QUERY}
    found = []
    for node in sorted(nodes):
        name, old, new = after.name(node), earlier.sql(node), later.sql(node)
        for was, now in paired(old, new) if old != new else ():
            for move in parameters(was, now) if now.text != now.written and was.text != was.written else ():
                values = (shortened(literal.text, _LONGEST_VALUE) for literal in (move.old, move.new))
                found.append(Parameter(node, name, move.new.subject, *values))
        found += [Parameter(node, name, None, None, text) for text in _beyond(old, before.sql(node))]
        found += [Parameter(node, name, None, text, None) for text in _beyond(new, after.sql(node))]
    return list(dict.fromkeys(found))


def ignored_sentence(found: Sequence[Parameter]) -> str:
    """Names in one line what was left out, or returns nothing if nothing was."""
    names = list(dict.fromkeys(parameter.words for parameter in found))
    return f"Put down to the run, not to an edit: {listed(names, _MOST_NAMED)}." if names else ""


def _beyond(statements: Collection[Sql], others: Collection[Sql]) -> Iterator[str]:
    return (shortened(" ".join(sql.text.split()), _LONGEST_VALUE) for sql in statements if sql not in others)


def _with(catalog: Catalog, assets: dict[str, Asset]) -> Catalog:
    return catalog.with_assets((catalog.assets | assets).values()) if assets else catalog


def _with_expected_loaders(was: Asset, now: Asset, before: Catalog, after: Catalog) -> Asset:
    """Makes the table's earlier state agree with its later one on the loaders whose turn came or went."""

    def statements(catalog: Catalog, queries: Collection[str]) -> list[Sql]:
        return [sql for query in queries if query in catalog.assets for sql in catalog.assets[query].sql]

    expected = {loader.query for loader in now.loaders if loader.is_expected}
    come, gone = (expected & set(a.queries) - set(b.queries) for a, b in ((now, was), (was, now)))
    staying = set(was.queries) - gone
    table = without_edges_read_by(was, statements(before, gone), statements(before, staying))
    table = with_edges_read_by(table, now, statements(after, come))
    return replace(table, queries=tuple(sorted(staying | come)))


def _with_shards_of(was: Asset, now: Asset, before: Catalog, after: Catalog) -> Asset:
    """Gives the asset the edges that it has now in place of those that differ only as its parameters do."""
    renamed = {
        _last_part(move.old.text): _last_part(move.new.text)
        for old, new in paired(before.sql(was.urn), after.sql(now.urn))
        if old != new
        for move in parameters(old, new)
    }
    ends = {(table_stem(end), _table_name(end)): end for edge in now.edges for end in edge} if renamed else {}

    def today(urn: str) -> str:
        return ends.get((table_stem(urn), renamed.get(_table_name(urn), "")), urn)

    if not ends:
        return was
    edges = {edge._replace(source=today(edge.source), target=today(edge.target)) for edge in was.edges}
    columns = {edge._replace(source=today(edge.source)) for edge in was.column_edges}
    return replace(was, edges=tuple(sorted(edges)), column_edges=PackedColumnEdges.of(sorted(columns)))


def _table_name(urn: str) -> str:
    return _last_part(urns.qualified_name(urn))


def _last_part(name: str) -> str:
    return name.strip('"`').rpartition(".")[2].casefold()
