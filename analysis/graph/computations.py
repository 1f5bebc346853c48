"""How each column on a path is computed, by the SQL of its table or of the job that writes it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep
from analysis.catalog.catalog import Catalog
from analysis.graph.derived import sql_context, written_tables
from analysis.sql.credentials import without_credentials
from analysis.sql.formula import Formula
from analysis.sql.names import same_table
from analysis.sql.results import UnreadableSqlError

if TYPE_CHECKING:
    from analysis.sql.statements import SqlModel

# A statement with its dialect, or why it cannot be read.
_Reading = tuple["SqlModel", str | None] | str


@dataclass(frozen=True, slots=True)
class Computation:
    urn: str
    column: str
    formula: Formula
    unknown: str = ""  # Why there is no expression, or why there may be another.


def computations(catalog: Catalog, columns: Sequence[PathStep]) -> tuple[Computation, ...]:
    readings = {urn: list(_readings(catalog, urn)) for urn in dict.fromkeys(step.urn for step in columns)}
    return tuple(_computation(step, readings[step.urn]) for step in columns)


def _computation(step: PathStep, readings: Sequence[_Reading]) -> Computation:
    from analysis.sql.column_sql import formula

    found, reasons = [], []
    for reading in readings:
        if isinstance(reading, str):
            reasons.append(reading)
            continue
        try:
            found.append(formula(reading[0], step.column, reading[1]))
        except UnreadableSqlError as error:
            reasons.append(f"its SQL {error}")
    merged = Formula(
        tuple(dict.fromkeys(text for each in found for text in each.expressions)),
        tuple(dict.fromkeys(term for each in found for term in each.terms)),
        tuple(dict.fromkeys(table for each in found for table in each.unlinked)),
    )
    unknown = reasons[0] if reasons else "" if found else "the catalog has no SQL for it"
    return Computation(step.urn, step.column, _screened(step.column, merged), unknown)


def _screened(column: str, formula: Formula) -> Formula:
    names, definitions = [name for name, _ in formula.terms], [text for _, text in formula.terms]
    texts = iter(without_credentials([*formula.expressions, *definitions, *formula.unlinked, *names, column]))
    return Formula(
        tuple(next(texts) for _ in formula.expressions),
        tuple((name, next(texts)) for name in names),
        tuple(next(texts) for _ in formula.unlinked),
    )


def _readings(catalog: Catalog, table: str) -> Iterator[_Reading]:
    from analysis.sql.parsing import reading
    from analysis.sql.statements import model_of

    for holder in [table] if catalog.sql(table) else catalog.upstreams(table, AssetType.JOB):
        for sql in catalog.sql(holder):
            if sql.language != "sql":
                yield f"its definition is {sql.language}, not SQL that can be read"
                continue
            context, targets = sql_context(catalog, holder), written_tables(catalog, holder)
            try:
                with reading():
                    model = model_of(sql.text, context.dialect, context.schemas, targets=targets)
            except UnreadableSqlError as error:
                yield f"its SQL {error}"
                continue
            if holder == table or _writes(catalog, holder, model.target, table):
                yield model, context.dialect


def _writes(catalog: Catalog, job: str, target: str | None, table: str) -> bool:
    if target:
        return same_table(target, urns.qualified_name(table))
    return catalog.downstreams(job, AssetType.DATASET) == [table]
