"""Turns the difference between two versions of a dbt project into changes to the catalog's assets."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from analysis.catalog.assets import Sql
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.changes.clues import sql_diff
from analysis.changes.facts import ChangeFacts
from analysis.changes.pair import Pair
from analysis.clone import Definition, Dependency, Project, Role, Source
from analysis.clone.attribution import DEPLOY_LAG
from analysis.clone.nodes import CatalogNode
from analysis.clone.seeds import RowCounts, SeedDifference, compare_seeds, read_seed
from analysis.findings import State
from analysis.findings.finding import Case, Finding
from analysis.findings.plans import fingerprint
from analysis.wording import count, listed

# A commit is all that is known: nothing says that dbt has run it.
_MERGED = " (merged; may not have run yet)"
_EFFECTS_OF_A_FILE = (Kind.COLUMN_ADDED, Kind.COLUMN_RETYPED, Kind.UPSTREAM_ADDED, Kind.UPSTREAM_REMOVED)
_PYTHON_MODEL = re.compile(r"^def model\(", re.MULTILINE)
_SECRET_NAME = r"passw|pwd|secret|token|credential|authoriz|bearer|(?:api|access|private).?key"
_AFTER_SECRET_NAME = re.compile(rf"""((?:{_SECRET_NAME})\w*["'\]]*\s*[=:, ]).+""", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"(?<=://)[^/\s@]+(?=@)|(?<![\w/])(?=[\w+-]*\d)(?=[\w+-]*[A-Z])[\w+-]{20,}")


class AssetEdit(NamedTuple):
    changes: list[Change]
    keys: frozenset[str] = frozenset()  # The definitions that differ.
    diff: str = ""


@dataclass(frozen=True)
class ProjectComparison:
    catalog: Catalog
    before: Project
    after: Project
    source: Callable[[Definition], Source]  # It reads from the clone.

    def edit(self, node: CatalogNode) -> AssetEdit | None:
        """Returns what has changed for the asset that the catalog cannot show, if anything has."""
        key = self.after.node_key(node.package, node.name)
        old, new = self.before.definitions.get(key), self.after.definitions.get(key)
        if old and new and old.digest != new.digest and not self._holds_python(node):
            edit = self._of_file(node, self.source(old), self.source(new))._replace(keys=frozenset({key}))
        elif node.template and self._has_shared_edits and self._is_comparable(node.package):
            edit = self._of_dependencies(node, new)
        else:
            return None
        changes = [replace(c, summary=c.summary + _MERGED, since=self.before.commit) for c in edit.changes]
        return edit._replace(changes=changes) if changes else None

    @cached_property
    def _has_shared_edits(self) -> bool:
        """Whether any macro, var or package differs."""
        old, new = (
            {key: one.digest for key, one in project.definitions.items() if not key.startswith("node ")}
            for project in (self.before, self.after)
        )
        return old != new

    def _holds_python(self, node: CatalogNode) -> bool:
        """dbt Cloud's connector records a Python model's code as if it were SQL, and so shows its edits."""
        return any(_PYTHON_MODEL.search(sql.written) for sql in self.catalog.sql(node.urn))

    def _is_comparable(self, package: str) -> bool:
        """A project that has only just come into the clone, or left it, has had no macro edited by that."""
        return not package or (package in self.before.names) == (package in self.after.names)

    def _pair(self, node: CatalogNode) -> Pair:
        return Pair(self.catalog, self.catalog, node.urn, node.urn)

    def _of_file(self, node: CatalogNode, old: Source, new: Source) -> AssetEdit:
        was, now = old.definition, new.definition
        kind = Kind.SEED_CHANGED if Role.SEED in (was.role, now.role) else Kind.PYTHON_CHANGED

        def change(words: str, affected: tuple[str, ...] = ()) -> Change:
            return self._pair(node).change(kind, words, None, was.digest, now.digest, affected)

        if was.role is not now.role:
            return AssetEdit([change(f"it is now a {now.role}, not a {was.role}")])
        if kind is Kind.PYTHON_CHANGED:
            # A stored digest may be that of another version of Python, so the texts have the last word.
            is_same = old.text is not None and new.text is not None and old.code == new.code
            return AssetEdit([] if is_same else [change("its Python code changed")], diff=_diff([old], [new]))
        tables = read_seed(old.text), read_seed(new.text)
        if not (tables[0] and tables[1]):
            return AssetEdit([change("its seed file changed, and the two versions could not be compared")])
        if not (difference := compare_seeds(tables[0], tables[1])):
            return AssetEdit([change("its seed file has none of the columns that it had")])
        changes, rows = list(_column_changes(self._pair(node), difference)), difference.rows
        if changes and not self.catalog.columns(node.urn):
            # With no schema, nothing will show when the table follows, and so when a reader is left behind.
            told = [one.summary.partition(": ")[2] for one in changes]
            return AssetEdit([change(listed(told + [_row_words(rows)] * any(rows)))])
        if any(rows):
            is_known = all(self.catalog.locate(node.urn, column) for column in rows.columns)
            is_narrow = is_known and not (rows.added or rows.removed)
            changes.append(change(_row_words(rows), rows.columns if is_narrow else ()))
        return AssetEdit(changes)

    def _used(self, node: CatalogNode, new_template: str) -> list[tuple[Dependency, Dependency]]:
        was = self.before.dependencies(node.template, node.package, node.adapter)
        now = self.after.dependencies(new_template, node.package, node.adapter)
        return [(was[use], now[use]) for use in sorted(was.keys() & now.keys())]

    def _of_dependencies(self, node: CatalogNode, file: Definition | None) -> AssetEdit:
        """Compares what the catalog's template uses, as far as the model's file in git still uses it."""
        pairs = self._used(node, node.template)
        if file and not node.is_compiled and any(_digest(old) != _digest(new) for old, new in pairs):
            pairs = self._used(node, self.source(file).text or node.template)
        edited = [(old, new) for old, new in pairs if _digest(old) != _digest(new)]
        if not edited:
            return AssetEdit([])
        named = (new.definition or old.definition for old, new in edited)
        names = list(dict.fromkeys(f"the {one.role} `{one.name}`" for one in named if one))
        before, after = (fingerprint([_digest(pair[side]) for pair in pairs])[:16] for side in (0, 1))
        words = f"{listed(names)}, which it uses, changed"
        change = self._pair(node).change(Kind.MACRO_CHANGED, words, None, before, after)
        old_sources, new_sources = (
            [self.source(one) for pair in edited if (one := pair[side].definition)] for side in (0, 1)
        )
        keys = frozenset(key for old, new in edited for key in (*old.keys, *new.keys))
        return AssetEdit([change], keys, _diff(old_sources, new_sources))


def chained(
    steps: list[Change], unaccepted: Sequence[Change], edit_since: Callable[[str], AssetEdit | None]
) -> tuple[list[Change], AssetEdit | None]:
    """Makes an edit go on from the unaccepted one before it, or undo it, by what git says of the two.

    Digests alone cannot tell, since a seed's also moves with its columns, and a model's with its calls.
    `edit_since` compares with an earlier commit, if it can. The second result is what the two edits come to.
    """
    step = next((step for step in steps if step.kind.is_only_in_git), None)
    earlier = next((change for change in unaccepted if change.kind.is_only_in_git), None)
    if step is None and earlier is None:
        # A seed's column that comes back may hold other values than it left with.
        undone = (one for one in unaccepted if one.kind.breaks and any(step.undoes(one) for step in steps))
        net = next((edit_since(removal.since) for removal in undone), None)
        return [*steps, *(c for c in (net.changes if net else ()) if c.kind.is_only_in_git)], None
    if step is None or earlier is None or step.kind is not earlier.kind:
        return steps, None
    others, step = [other for other in steps if other is not step], replace(step, before=earlier.after)
    if (net := edit_since(earlier.since)) is None:
        return [*others, step], None
    if not any(change.kind is step.kind for change in net.changes):
        return [*others, replace(step, after=earlier.before)], None
    return [*others, replace(step, after=net.changes[-1].after, since=earlier.since)], net


def is_told_from_git(finding: Finding[ChangeFacts], earlier: Sequence[Case[ChangeFacts]]) -> bool:
    """Whether the catalog only shows the effect of a commit that has had a card, and nothing worse.

    A Python model's new column is such an effect. Its lost column is news, since a reader may name that.
    """
    if not all(c.kind in _EFFECTS_OF_A_FILE and not c.since for c in finding.facts.changes):
        return False
    return any(
        any(change.kind in (Kind.PYTHON_CHANGED, Kind.SEED_CHANGED) for change in case.facts.changes)
        and case.state in (State.OPEN, State.APPROVED, State.DISMISSED)
        and finding.found_at - case.finding.found_at <= DEPLOY_LAG
        and case.finding.severity.rank <= finding.severity.rank
        for case in earlier
    )


def _column_changes(pair: Pair, difference: SeedDifference) -> Iterator[Change]:
    for name in difference.removed:
        yield pair.change(Kind.COLUMN_REMOVED, f"column `{name}` was removed", name, affected=(name,))
    for old, new in difference.renamed.items():
        yield pair.change(
            Kind.COLUMN_RENAMED, f"column `{old}` was renamed to `{new}`", new, old, new, (old,)
        )
    for name in difference.added:
        yield pair.change(Kind.COLUMN_ADDED, f"column `{name}` was added", name, affected=(name,))


def _row_words(rows: RowCounts) -> str:
    columns = listed([f"`{name}`" for name in rows.columns])
    counts = {"added": rows.added, "removed": rows.removed, f"changed in {columns}": rows.changed}
    return "its seed has " + listed(
        [f"{count(number, 'row')} {verb}" for verb, number in counts.items() if number]
    )


def _digest(dependency: Dependency) -> str:
    return dependency.definition.digest if dependency.definition else ""


def _diff(old: Sequence[Source], new: Sequence[Source]) -> str:
    if any(source.text is None for source in (*old, *new)):
        return ""
    texts = ("\n".join(source.text or "" for source in side).splitlines() for side in (old, new))
    before, after = ("\n".join(map(_without_secrets, lines)) or " " for lines in texts)
    return sql_diff([Sql(before, before)], [Sql(after, after)])


def _without_secrets(line: str) -> str:
    """Blanks what looks like a credential, since the clone may be more private than the channel."""
    return _SECRET_VALUE.sub("…", _AFTER_SECRET_NAME.sub(r"\1 …", line))
