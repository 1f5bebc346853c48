"""`headwater owners`."""

from collections.abc import Sequence
from pathlib import Path

from analysis.graph.names import Target
from analysis.graph.ownership import Affected, Owner, Ownership
from headwater.cli.commands.catalogs import CatalogSource, provenance
from headwater.cli.commands.output import emit, say
from headwater.cli.commands.subjects import blind_lines, find_subject, section, subject_json, subject_name
from headwater.configuration import Configuration, load
from queries.owners import OwnersQuery
from queries.query import QueryContext
from queries.subjects import Subject


def run(asset: str, column: str | None, files: Sequence[Path], config: Path | None, as_json: bool) -> None:
    with CatalogSource(load(config), files) as source:
        view = source.view()
    subject, found = find(view, source.configuration, asset, column)
    if as_json:
        emit(to_json(view, subject, found))
        return
    groups = [*((owner.label, items) for owner, items in found.by_owner.items()), ("No owner", found.unowned)]
    say(
        _summary(view, subject, found),
        *(line for title, items in groups for line in section(title, list(map(_line, items)))),
        *blind_lines(found.blind_spots),
        *provenance(view.swept_at),
    )


def find(
    view: QueryContext, configuration: Configuration, asset: str, column: str | None
) -> tuple[Subject, Ownership]:
    subject = find_subject(view, configuration, asset, column)
    return subject, OwnersQuery(subject, configuration.declared_metrics).answer(view)


def to_json(view: QueryContext, subject: Subject, found: Ownership) -> dict[str, object]:
    def person(owner: Owner) -> dict[str, object]:
        return {"urn": owner.urn, "name": owner.name, "deleted": owner.is_removed}

    def assets(items: Sequence[Affected]) -> list[dict[str, object]]:
        return [
            {
                "urn": item.asset.urn or None,
                "name": item.asset.name,
                "kind": item.kind,
                "certain": item.certain,
            }
            for item in items
        ]

    return {
        "subject": subject_json(view, subject),
        "summary": _summary(view, subject, found),
        "owners": [person(owner) for owner in found.owners],
        "downstream": [
            {**person(owner), "reached": assets(items)} for owner, items in found.by_owner.items()
        ],
        "unowned": assets(found.unowned),
        "blind_spots": found.blind_spots,
        "swept_at": view.swept_at,
    }


def _summary(view: QueryContext, subject: Subject, found: Ownership) -> str:
    advice = f" {found.advice}" if isinstance(subject, Target) else ""
    return f"{subject_name(view, subject)} {found.verdict}{advice}"


def _line(item: Affected) -> str:
    facts = [item.kind, item.asset.platform, "possibly" * (not item.certain)]
    return f"{item.asset.name} ({', '.join(filter(None, facts))})"
