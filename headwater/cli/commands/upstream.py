"""`headwater upstream`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from analysis.graph.computations import Computation
from analysis.graph.impact import path_names
from analysis.graph.sources import Sources
from analysis.graph.upstream import Source
from headwater.cli.commands.catalogs import CatalogSource, provenance
from headwater.cli.commands.output import emit, say
from headwater.cli.commands.subjects import (
    blind_lines,
    find_subject,
    path_json,
    section,
    subject_json,
    subject_name,
)
from headwater.configuration import Configuration, load
from queries.query import QueryContext
from queries.subjects import Subject
from queries.upstream import UpstreamQuery


def run(asset: str, column: str | None, files: Sequence[Path], config: Path | None, as_json: bool) -> None:
    with CatalogSource(load(config), files) as source:
        view = source.view()
    subject, found = trace(view, source.configuration, asset, column)
    if as_json:
        emit(to_json(view, subject, found))
    else:
        say(
            f"{subject_name(view, subject)} {found.verdict}", *_lines(view, found), *provenance(view.swept_at)
        )


def trace(
    view: QueryContext, configuration: Configuration, asset: str, column: str | None
) -> tuple[Subject, Sources]:
    subject = find_subject(view, configuration, asset, column)
    return subject, UpstreamQuery(subject).answer(view)


def to_json(view: QueryContext, subject: Subject, found: Sources) -> dict[str, object]:
    def described(source: Source) -> dict[str, object]:
        ref = view.catalog.ref(source.urn)
        route = {"via": source.route.via, "certain": not source.route.is_unsure}
        return {**asdict(ref), "columns": source.columns, **route, **path_json(found.ancestry.path(source))}

    return {
        "subject": subject_json(view, subject),
        "summary": f"{subject_name(view, subject)} {found.verdict}",
        "direct": [described(source) for source in found.direct],
        "roots": [described(source) for source in found.roots],
        "computations": [
            {
                "urn": step.urn,
                "name": view.catalog.name(step.urn),
                "column": step.column,
                "expressions": step.formula.expressions,
                "terms": [{"name": name, "expression": text} for name, text in step.formula.terms],
                "unknown": step.unknown or None,
            }
            for step in found.computations
        ],
        "computations_total": found.computations_total,
        "blind_spots": [asdict(spot) for spot in found.blind_spots],
        "swept_at": view.swept_at,
    }


def _lines(view: QueryContext, found: Sources) -> Iterator[str]:
    catalog = view.catalog

    def named(source: Source) -> str:
        ref, route = catalog.ref(source.urn), source.route
        facts = ", ".join(filter(None, [ref.platform, "possibly" * route.is_unsure]))
        return (
            ref.name + f" ({facts})" * bool(facts) + f": {', '.join(source.columns)}" * bool(source.columns)
        )

    def with_path(source: Source) -> list[str]:
        return [named(source), f"  {' -> '.join(path_names(catalog, found.ancestry.path(source)))}"]

    computed = [line for step in found.computations for line in _computation(found, step)]
    if left := found.computations_total - len(found.computations):
        computed.append(f"{left:,} more not shown")
    yield from section("How it is computed", computed)
    yield from section("Reads directly", [named(each) for each in found.direct if not each.route.is_indirect])
    for title, roots in found.root_groups:
        yield from section(title, [line for root in roots for line in with_path(root)])
    yield from blind_lines([spot.summary for spot in found.blind_spots])


def _computation(found: Sources, step: Computation) -> Iterator[str]:
    name, (expressions, terms, _) = f"{found.ancestry.ref(step.urn).name}.{step.column}", step.formula
    if not expressions:
        yield f"{name} is unknown: {step.unknown}"
        return
    yield f"{name} = {expressions[0]}"
    yield from (f"  or {text}" for text in expressions[1:])
    yield from (f"  where {term} = {text}" for term, text in terms)
    if step.unknown:
        yield f"  another statement may differ: {step.unknown}"
