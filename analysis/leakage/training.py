"""The checks on one table that models learn from: its lineage, and the proof on the catalog's SQL."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Sql
from analysis.catalog.catalog import Catalog
from analysis.catalog.twins import is_mlflow_input
from analysis.graph import VALUE, Graph
from analysis.graph.derived import sql_context
from analysis.leakage import Definition, Fault, PostOutcome, Proof, ProofQuestion, SqlVerdict, TableFacts
from analysis.leakage.declared import Declared, sql_name
from analysis.leakage.verdicts import CheckMethod, LeakageCheck, LeakageVerdict, Place, missing
from analysis.sql.algorithms import reachable
from analysis.sql.names import same_table
from analysis.sql.results import UnreadableSqlError
from analysis.wording import listed, shortened

# A dbt template, and its dialect, to every form that it can take. Raises UnreadableSqlError.
Render = Callable[[str, str | None], tuple[str, ...]]


@dataclass(frozen=True)
class Trace:
    tables: tuple[str, ...]  # The training table and all above it, nearest first.
    paths: dict[str, tuple[str, ...]]  # From each post-outcome table among them down to it.
    between: frozenset[str]  # The tables that post-outcome rows can flow into.


def trace(catalog: Catalog, table: str, sources: Collection[str]) -> Trace:
    """Follow a training table back to the post-outcome tables."""
    below, order = {table: ""}, [table]
    for node in order:
        fresh = [] if node in sources else [up for up in catalog.upstreams(node) if up not in below]
        below |= dict.fromkeys(fresh, node)
        order += fresh
    paths, fed = {}, [node for node in order if node in sources]
    for source in fed:
        path = [source]
        while below[path[-1]]:
            path.append(below[path[-1]])
        paths[source] = tuple(path)
    reached = frozenset(reachable(fed, lambda node: below.keys() & catalog.downstreams(node)))
    tables = tuple(node for node in order if urns.entity_type(node) == AssetType.DATASET)
    return Trace(tables, paths, reached.intersection(tables).difference(sources))


def definition(catalog: Catalog, table: str, render: Render) -> Definition:
    holder, statements = _statements(catalog, table)
    dialect = sql_context(catalog, holder).dialect if statements else None
    if any(sql.language != "sql" for sql in statements):
        return Definition((), dialect)
    template = catalog.property(table, "incremental_template")
    forms = (_variants(sql.text, template or sql.written, dialect, render) for sql in statements)
    return Definition(tuple(dict.fromkeys(text for texts in forms for text in texts)), dialect)


def _statements(catalog: Catalog, table: str) -> tuple[str, tuple[Sql, ...]]:
    """Return the table's SQL, or else that of the one job that writes only this table."""
    if statements := catalog.sql(table):
        return table, statements
    jobs = [node for node in catalog.upstreams(table) if urns.entity_type(node) == AssetType.JOB]
    if len(jobs) == 1:
        outputs = [urn for urn in catalog.downstreams(jobs[0]) if urns.entity_type(urn) == AssetType.DATASET]
        return jobs[0], catalog.sql(jobs[0]) if outputs == [table] else ()
    return table, ()


def _variants(compiled: str, template: str, dialect: str | None, render: Render) -> tuple[str, ...]:
    """Return each form of the SQL, such as both branches of an incremental model."""
    is_template = "{{" in compiled or "{%" in compiled
    if not is_template and "is_incremental" not in template:
        return (compiled,)
    try:
        rendered = render(template or compiled, dialect)
    except UnreadableSqlError:
        rendered = (template or compiled,)
    return rendered if is_template else (compiled, *rendered)


@dataclass(frozen=True, slots=True)
class ModelInputs:
    features: tuple[str, ...]  # The columns that a model is known to read, less its labels.
    is_complete: bool  # It reads no others.


class TrainingTable:
    def __init__(self, graph: Graph, declared: Declared, render: Render, urn: str) -> None:
        self._graph, self._catalog, self._declared, self._render = graph, graph.catalog, declared, render
        self._traced = trace(graph.catalog, urn, declared.sources)
        self._named = {sql_name(graph.catalog, table): table for table in reversed(self._traced.tables)}
        self.ref = graph.catalog.ref(urn)

    def checks(self, inputs: ModelInputs) -> list[LeakageCheck]:
        gaps = list(self._gaps())
        if not self._traced.paths:
            reason = f"No lineage leads from a post-outcome table to {self.ref.name}."
            clear = LeakageCheck(LeakageVerdict.CLEAR_FOR_RELEASE, CheckMethod.NO_PATH, reason, self.ref)
            return gaps or [clear]
        if inputs.is_complete and not inputs.features:
            reason = f"It takes only its label from {self.ref.name}."
            return [LeakageCheck(LeakageVerdict.CLEAR_FOR_RELEASE, CheckMethod.LINEAGE, reason, self.ref)]
        return [*gaps, *(self._without_proof(inputs) or self._by_proof(inputs))]

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        """Collect the SQL that the proof needs, including SQL off the path that may move the time."""
        traced, found = self._traced, {}
        for name, urn in self._named.items() if traced.paths else ():
            sql = definition(self._catalog, urn, self._render)
            is_plain = sql.variants and not any("{{" in text or "{%" in text for text in sql.variants)
            if urn in traced.between or (is_plain and urn not in traced.paths):
                found[name] = sql
        return found

    @cached_property
    def _question(self) -> ProofQuestion:
        catalog, declared = self._catalog, self._declared
        schemas = {name: [each.name for each in catalog.columns(urn)] for name, urn in self._named.items()}
        return ProofQuestion(
            tuple(PostOutcome(sql_name(catalog, urn), declared.sources[urn]) for urn in self._traced.paths),
            declared.decision_columns(self._traced.tables),
            self.definitions,
            {name: columns for name, columns in schemas.items() if columns},
            declared.labels(self.ref.urn),
            (*declared.facts.of(self._named), *self._merged_sources()),
        )

    def _merged_sources(self) -> Iterator[TableFacts]:
        """Say which post-outcome tables are themselves loaded by a statement that replaces rows."""
        from analysis.leakage.proof.writes import written_facts

        for urn in self._traced.paths:
            name, sql = sql_name(self._catalog, urn), definition(self._catalog, urn, self._render)
            for each in written_facts(sql.variants, sql.dialect):
                if each.replaced_by is not None and same_table(each.table, name):
                    yield TableFacts(name, replaced_by=each.replaced_by)

    @cached_property
    def _proofs(self) -> dict[str, Proof]:
        """Prove each variant of the table's SQL."""
        from analysis.leakage.proof import prove

        sql = self.definitions[sql_name(self._catalog, self.ref.urn)]
        return {text: prove(text, sql.dialect, self._question) for text in sql.variants}

    def _gaps(self) -> Iterator[LeakageCheck]:
        catalog, urn = self._catalog, self.ref.urn
        if urn not in self._declared.sources and (is_mlflow_input(urn) or not catalog.upstreams(urn)):
            yield missing(f"No lineage is recorded above {self.ref.name}.", self.ref)
        unseen = [catalog.name(table) for table in self._traced.tables if not catalog.members(table)]
        if unseen and not self._declared.is_in_settings:
            yield missing(f"Tags cannot be read on {listed(unseen)}: never ingested.", self.ref)
        yield from self._unrecorded

    @cached_property
    def naming_other_carriers(self) -> list[str]:
        """List the tables whose SQL has, as a word, the name of a carrier that is not upstream."""
        traced, named_by = set(self._traced.tables), self._declared.carriers_named_by
        made = (urn for urn in self._traced.tables if urn not in self._traced.paths)
        return [table for table in made if not traced.issuperset(named_by(table))]

    @cached_property
    def _unrecorded(self) -> list[LeakageCheck]:
        """Flag SQL that reads post-outcome rows by an edge that the lineage lacks."""
        from analysis.sql.parsing import tables_in

        catalog, found = self._catalog, []
        traced = set(self._traced.tables)
        for table in self.naming_other_carriers:
            others = {name for urn, name in self._declared.carrier_names.items() if urn not in traced}
            defined = definition(catalog, table, self._render)
            for name in sorted(set(tables_in(defined.variants, defined.dialect))):
                is_carrier = any(same_table(name, other) for other in others)
                if is_carrier and not any(same_table(name, known) for known in self._named):
                    reason = f"The SQL of {catalog.name(table)} reads `{name}`"
                    found.append(missing(f"{reason}, but its lineage does not say so.", self.ref))
        return found

    def _without_proof(self, inputs: ModelInputs) -> list[LeakageCheck]:
        """Return the checks that apply when the SQL proof cannot run, or none if it can."""
        name, sources = self.ref.name, self._traced.paths
        if self.ref.urn in sources:
            return [self._by_lineage(inputs, f"It learns from {name} itself, which is post-outcome.")]
        if untimed := [self._catalog.name(urn) for urn in sources if not self._declared.sources[urn]]:
            reason = f"The availability column of {listed(untimed)} is not known. Tag it `available_at`."
            return [missing(reason, self.ref)]
        if not self._has_decision_time():
            times = listed([f"`{column}`" for column in self._question.decision_columns])
            reason = f"No table on the way to {name} has {times}. Tag the decision's time `prediction_time`."
            return [missing(reason, self.ref)]
        if not (proofs := self._proofs.values()):
            return [self._by_lineage(inputs, f"The catalog holds no SQL for {name}.")]
        if any(proof.passes_on and not proof.faults for proof in proofs):
            return [self._by_lineage(inputs, f"{name} hands on post-outcome rows with no guard.")]
        if not any(proof.reads or proof.faults for proof in proofs):
            reason = f"Lineage leads from a post-outcome table to {name}, but the SQL does not show how."
            return [self._check(LeakageVerdict.NEEDS_REVIEW, CheckMethod.LINEAGE, reason)]
        return []

    def _has_decision_time(self) -> bool:
        texts = [text for sql in self.definitions.values() for text in sql.variants]
        texts += [name for urn in self._traced.tables for name in self._graph.column_names(urn)]
        return any(column in text.casefold() for text in texts for column in self._question.decision_columns)

    def _by_proof(self, inputs: ModelInputs) -> list[LeakageCheck]:
        found: dict[object, LeakageCheck] = {}
        faults = [(text, fault) for text, proof in self._proofs.items() for fault in proof.faults]
        for check in filter(None, (self._of_fault(inputs, *pair) for pair in faults)):
            found.setdefault(check.identity, check)
        sources = listed([self._catalog.name(source) for source in self._traced.paths])
        spared = "No feature that it reads" if faults else f"Nothing in {self.ref.name}"
        reason = f"{spared} depends on a row of {sources} from after the decision."
        clear = self._check(LeakageVerdict.CLEAR_FOR_RELEASE, CheckMethod.SQL_PROOF, reason)
        return list(found.values()) or [replace(clear, features=inputs.features if faults else ())]

    def _of_fault(self, inputs: ModelInputs, text: str, fault: Fault) -> LeakageCheck | None:
        source, within = self._named.get(fault.table), self._named.get(fault.within, self.ref.urn)
        moved = None if fault.columns is None else {name.casefold() for name in fault.columns}
        features = tuple(name for name in inputs.features if moved is None or name.casefold() in moved)
        if inputs.is_complete and not features:
            return None
        texts = self.definitions[fault.within].variants if fault.within in self.definitions else (text,)
        name = self._catalog.name(within)
        if not texts:
            why = f"The catalog holds no SQL for {name}."
            return self._by_lineage(replace(inputs, features=features), why, source)
        standing, reason = LeakageVerdict.CONFIRMED, fault.reason
        if fault.verdict is not SqlVerdict.LEAK:
            standing = LeakageVerdict.NEEDS_REVIEW
        elif moved is not None and not features:
            standing = LeakageVerdict.HIGH_CONFIDENCE
            reason += " The catalog does not say whether the model reads it."
        lines = texts[0].split("\n")[fault.line - 1 : fault.line] if len(texts) == 1 and fault.line else []
        file = self._catalog.property(within, "dbt_file_path")
        excerpt = shortened("".join(lines).strip(), 300)
        return replace(
            self._check(standing, CheckMethod.SQL_PROOF, reason, source),
            features=features or tuple(sorted(fault.columns or ())),
            place=Place(name, file, fault.line, excerpt, fault.guard),
        )

    def _by_lineage(self, inputs: ModelInputs, why: str, source: str | None = None) -> LeakageCheck:
        """Judge by column lineage into the known features, for when there is no SQL to prove."""
        graph, urn = self._graph, self.ref.urn
        for origin in [source] if source else self._traced.paths:
            hops = graph.walk([graph.all(origin)], VALUE).hops
            if made := tuple(name for name in inputs.features if (hops[graph.points(urn, name)] >= 0).any()):
                why += " Its values come from post-outcome rows, and nothing shows a guard."
                check = self._check(LeakageVerdict.HIGH_CONFIDENCE, CheckMethod.LINEAGE, why, origin)
                return replace(check, features=made)
        unsure = self._check(LeakageVerdict.NEEDS_REVIEW, CheckMethod.LINEAGE, why, source)
        return replace(unsure, features=inputs.features if inputs.is_complete else ())

    def _check(
        self, standing: LeakageVerdict, route: CheckMethod, reason: str, source: str | None = None
    ) -> LeakageCheck:
        paths = self._traced.paths
        path = tuple(map(self._catalog.name, paths[source or next(iter(paths))]))
        return LeakageCheck(standing, route, reason, self.ref, (), path[0], path)
