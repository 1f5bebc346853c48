"""A project's models, which of them reads which, and the names by which they read a post-outcome table."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from analysis.leakage import Definition, PostOutcome, ProofQuestion, TableFacts
from analysis.leakage.proof.writes import written_facts
from analysis.sql.dialects import MAIN_DIALECTS
from analysis.sql.names import bare_name, same_table
from analysis.sql.parsing import tables_in, tables_read
from analysis.sql.results import UnreadableSqlError

REF = "dbt_ref"  # The schema in which a project's SQL finds its models.

_SPLIT_DIFFERENTLY = re.compile(r'["#\\]|//')


@dataclass(frozen=True, eq=False)
class ProjectModel:
    """One file's model, with every SQL text that it can run as."""

    name: str
    path: str
    aliases: tuple[str, ...] = ()
    # Each text that it can run as, with the file's line for each of its lines. None are given if they agree.
    variants: Mapping[str, Sequence[int]] = field(default_factory=dict)
    problem: str = ""  # Why some variant is missing. It completes "its SQL ...".
    dialect: str | None = None
    shown: bool = True
    facts: tuple[TableFacts, ...] = ()  # What its tests and its materialisation say.

    @property
    def table(self) -> str:
        return f"{REF}.{self.name}".lower()

    @property
    def names(self) -> set[str]:
        return {bare_name(name) for name in (self.name, *self.aliases)}


@dataclass(frozen=True)
class ScannedProject:
    """The models of a dbt project or of a plain folder."""

    models: tuple[ProjectModel, ...]
    sources: Mapping[str, str] = field(default_factory=dict)  # Each one's name in the warehouse.
    remarks: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()  # Why a scan that finds no leak is no all-clear.
    facts: tuple[TableFacts, ...] = ()  # What tests say of its sources and seeds.


class ModelGraph:
    """Knows which models read which, and by what names they read the post-outcome tables."""

    def __init__(self, project: ScannedProject, question: ProofQuestion) -> None:
        self._project = project
        self.dialects = {model: _dialects(model) for model in project.models}
        self._tables = {model: _tables(model, self.dialects[model][0]) for model in project.models}
        self._read = {table for tables in self._tables.values() for table in tables}
        self._models: dict[str, list[ProjectModel]] = defaultdict(list)
        for model in project.models:
            self._models[model.table].append(model)
        self._inputs = {
            model: {table: self._models[table] for table in tables if table in self._models}
            for model, tables in self._tables.items()
        }
        self._writes = {m: tuple(written_facts(m.variants, self.dialects[m][0])) for m in project.models}
        facts = tuple(dict.fromkeys(self._facts(question.facts)))
        declared = (each for wanted in question.post_outcome for each in self._spellings(wanted))
        self._question = replace(question, post_outcome=tuple(dict.fromkeys(declared)), facts=facts)
        self._declared = {wanted.table for wanted in self._question.post_outcome}
        self._link_named_tables()
        self._definitions = {table: self._definition(built) for table, built in self._models.items()}

    def question(self, model: ProjectModel) -> ProofQuestion:
        """Returns what to ask of a model. Models get equal questions where they can, to share work."""
        named = {t: self._definition(ms) for t, ms in self.inputs(model).items() if t not in self._models}
        return replace(self._question, definitions=self._definitions | named)

    def inputs(self, model: ProjectModel) -> dict[str, list[ProjectModel]]:
        """Returns the models that a model reads at any depth, by the name that is read."""
        return {table: built for m in self.upstream(model) for table, built in self._inputs[m].items()}

    def upstream(self, model: ProjectModel) -> list[ProjectModel]:
        """Returns the model and every model that it reads, at any depth."""
        found, seen = [model], {model}
        for reached in found:
            fresh = dict.fromkeys(m for ms in self._inputs[reached].values() for m in ms if m not in seen)
            found += fresh
            seen.update(fresh)
        return found

    def readers(self, model: ProjectModel) -> list[ProjectModel]:
        reading = (m for m, inputs in self._inputs.items() if any(model in ms for ms in inputs.values()))
        return [reader for reader in reading if reader is not model]

    def is_post_outcome(self, model: ProjectModel) -> bool:
        return model.table in self._declared and bool(self.readers(model))

    def names(self) -> set[str]:
        """Returns every name of every table that is read."""
        sources = {name for source, name in self._project.sources.items() if source.lower() in self._read}
        built = {m for inputs in self._inputs.values() for ms in inputs.values() for m in ms}
        return set(map(bare_name, self._read | sources)).union(*(model.names for model in built))

    def _facts(self, declared: Sequence[TableFacts]) -> Iterator[TableFacts]:
        """Yields what is known of each table, under every name by which SQL can read it."""
        yield from (*declared, *self._project.facts)
        for model in self._project.models:
            yield from (*self._writes[model], *model.facts)
            names = model.names
            named = (table for table in self._read if model.facts and bare_name(table) in names)
            for table in sorted(set(named) - {*map(str.lower, self._project.sources), *self._models}):
                yield from (replace(each, table=table) for each in model.facts)
        for source, name in self._project.sources.items():
            alike = (
                each for each in declared if bare_name(each.table) == bare_name(name) != bare_name(source)
            )
            yield from (replace(each, table=source) for each in alike)

    def _spellings(self, wanted: PostOutcome) -> Iterator[PostOutcome]:
        name = bare_name(wanted.table)
        groups = [set(map(bare_name, source)) for source in self._project.sources.items()]
        groups += [model.names for model in self._project.models]
        names = {name}.union(*(group for group in groups if name in group))
        tables = {table for table in self._read if bare_name(table) in names}
        followed = {table for table in tables if self._restages(table, tables, wanted.available_column)}
        if not followed:
            yield wanted
        yield from (replace(wanted, table=table) for table in sorted(tables - followed))

    def _restages(self, table: str, alike: set[str], column: str) -> bool:
        """Says whether a table is a model over a namesake source that already has the availability column."""
        if table not in self._models:
            return False
        upstream = self.upstream(self._models[table][0])
        text = "\n".join(sql for model in upstream for sql in model.variants)
        mentions = re.findall(rf"(?i)(\bas\s+[\"`]?)?\b{re.escape(column)}\b", text)
        sources = alike - self._models.keys()
        only_defines_it = mentions and all(mentions)
        return not only_defines_it and any(sources.intersection(self._tables[m]) for m in upstream)

    def _link_named_tables(self) -> None:
        """Links a table that is named outright to the models of its name, but for those built from it."""
        by_name = defaultdict(list)
        for model in self._project.models:
            for name in model.names | {bare_name(each.table) for each in self._writes[model]}:
                by_name[name].append(model)
        settled = {*map(str.lower, self._project.sources), *self._models, *self._declared}
        for model, tables in self._tables.items():
            for table in (table for table in tables if table not in settled):
                if built := [m for m in by_name[bare_name(table)] if self._feeds(m, table, model)]:
                    self._inputs[model][table] = built

    def _feeds(self, writer: ProjectModel, table: str, reader: ProjectModel) -> bool:
        """Says whether a reader gets a table from a file. One that names it as a target always fills it."""
        is_target = any(same_table(each.table, table) for each in self._writes[writer])
        return writer is not reader and (is_target or reader not in self.upstream(writer))

    def _definition(self, built: list[ProjectModel]) -> Definition:
        variants = () if any(m.problem for m in built) else tuple(sql for m in built for sql in m.variants)
        return Definition(variants, self.dialects[built[0]][0])


def _dialects(model: ProjectModel) -> list[str | None]:
    """Returns the model's dialect, or else those of the main ones that can read it."""
    tables: dict[str | None, int] = {}
    for dialect in () if model.dialect else MAIN_DIALECTS:
        with suppress(UnreadableSqlError):
            tables[dialect] = sum(len(tables_read(sql, dialect)) for sql in model.variants)
    # A dialect that takes a name for a CTE must not clear what another reads from the table of that name.
    able = [dialect for dialect, read in tables.items() if read == max(tables.values())]
    # Where dialects split a text differently, the wrong one can take a column for a string or a comment.
    differs = any(_SPLIT_DIFFERENTLY.search(re.sub(r"(?m)^\s*--.*", "", sql)) for sql in model.variants)
    return able[: 1 if differs else None] or [model.dialect]


def _tables(model: ProjectModel, dialect: str | None) -> list[str]:
    return sorted({table.lower() for table in tables_in(model.variants, dialect)})
