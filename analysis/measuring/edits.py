"""The SQL that each model had before a deploy, from which the deploy can be taken back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes import Change


@dataclass(frozen=True, slots=True)
class SqlEdit:
    urn: str
    deploy: str
    before: tuple[Sql, ...]  # Empty for a model that the deploy added.
    partners: tuple[str, ...] = ()  # The models to or from which logic moved, which go back with it.


def sql_edits(
    before: Catalog,
    after: Catalog,
    changes: Sequence[Change],
    deploy: str,
    touched: Iterable[str] | None = None,
) -> list[SqlEdit]:
    """Lists the tables whose SQL was edited, including those where that is no change.

    Half of a refactoring is no earlier state of the project, so the harmless half must be known too.
    """
    partners: dict[str, set[str]] = defaultdict(set)
    for change in changes:
        for other in map(after.node, (*change.through, *change.spared)):
            partners[after.node(change.urn)].add(other)
            partners[other].add(after.node(change.urn))
    reported = {after.node(change.urn) for change in changes if change.baseline} | partners.keys()
    edits = []
    for node in sorted({*map(after.node, after.assets if touched is None else touched), *reported}):
        if urns.entity_type(node) != AssetType.DATASET or not (new := after.sql(node)):
            continue
        earlier = next(filter(before.members, after.twins(node)), None)
        old = before.sql(earlier) if earlier else ()
        # Compiled SQL that differs under the same template, and is no change, only has a run's parameters.
        is_rewritten = [sql.written for sql in old] != [sql.written for sql in new]
        if old != new and (old or not earlier) and (is_rewritten or node in reported):
            edits.append(SqlEdit(node, deploy, old, tuple(sorted(partners[node] - {node}))))
    return edits if any(edit.before for edit in edits) else []
