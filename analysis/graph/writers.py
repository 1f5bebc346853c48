"""The statements that write each table. Those above the part being built are read when asked for."""

from collections import defaultdict
from collections.abc import Container, Iterator

from analysis.catalog.assets import AssetType, Edge
from analysis.catalog.catalog import Catalog
from analysis.graph.derived import Derivation, Statement, derive
from analysis.sql.results import Dependence, Effect

Place = tuple[str, str]  # A node, and the path of a column in lower case.
AS_VALUES = (Effect.COPY, Effect.VALUE)


class Writer:
    """One statement, with its dependences by output."""

    def __init__(self, statement: Statement) -> None:
        self.tables = {**statement.tables, "": statement.target}
        self.reading = statement.reading.dependences
        self.names_target = bool(statement.reading.target)
        self.formulas, self.opened = dict(self.reading.formulas), set(self.reading.opened)
        self.ranked, self.altered = set(self.reading.ranked), set(self.reading.altered)
        self.found: dict[str, list[Dependence]] = defaultdict(list)
        for each in self.reading.found:
            self.found[each.output].append(each)

    def output_for(self, path: str) -> str | None:
        """Returns the output or field that is the path, or else the nearest around it."""
        return next((each for each in (path, *structs_around(path)) if each in self.formulas), None)

    def copied(self, output: str, exactly: bool = True) -> Place | None:
        """Returns the column that an output copies. Unless `exactly`, it may pass a call such as COALESCE."""
        if exactly and output in self.altered:
            return None
        values = [each for each in self.found.get(output, ()) if each.effect in AS_VALUES]
        is_copy = len(values) == 1 and values[0].effect is Effect.COPY
        return (self.tables[values[0].table], values[0].column) if is_copy else None


class Writers:
    def __init__(self, catalog: Catalog, derivation: Derivation, derived: Container[str]) -> None:
        """`derivation` holds all that writes the `derived` nodes."""
        self._catalog, self._derived, self._complete = catalog, derived, set(derivation.complete)
        self._of: dict[str, list[Writer]] = {}
        for statement in derivation.statements:
            if statement.target in derived:
                self._of.setdefault(statement.target, []).append(Writer(statement))
        self.written = list(self._of)
        self._paired: dict[str, bool] = {}
        self._explained: dict[str, bool] = {}

    def __getitem__(self, node: str) -> list[Writer]:
        if node and node not in self._of and node not in self._derived:
            found = derive(self._catalog, sorted([node, *self._catalog.upstreams(node, AssetType.JOB)]))
            self._of[node] = [Writer(statement) for statement in found.statements if statement.target == node]
            self._complete |= found.complete
        return self._of.get(node, [])

    def is_explained(self, node: str) -> bool:
        """Says whether SQL that was read accounts for everything that enters the table."""
        if node not in self._explained:
            upstreams = self._catalog.upstreams
            hops = [Edge(each, node) for each in upstreams(node)]
            jobs = upstreams(node, AssetType.JOB)
            hops += [Edge(table, job) for job in jobs for table in upstreams(job, AssetType.DATASET)]
            self._explained[node] = bool(self[node]) and self._complete.issuperset(hops)
        return self._explained[node]

    def is_paired(self, node: str) -> bool:
        """Says whether a join or a union, in the table or upstream, may repeat an entity."""
        readers, waiting = {node: ""}, [node]
        while waiting:
            table = waiting.pop()
            if self._paired.get(table) or (
                table not in self._paired and any(each.reading.pairs_rows for each in self[table])
            ):
                while table:
                    self._paired[table], table = True, readers[table]
                return True
            inputs = (
                ()
                if table in self._paired
                else (read for each in self[table] for read in each.tables.values())
            )
            fresh = [read for read in dict.fromkeys(inputs) if read not in readers]
            readers.update(dict.fromkeys(fresh, table))
            waiting += fresh
        self._paired.update(dict.fromkeys(readers, False))
        return False


def structs_around(path: str) -> Iterator[str]:
    """Yields the structs around a field, nearest first."""
    while path := path.rpartition(".")[0]:
        yield path
