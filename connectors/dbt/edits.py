"""Turns two manifests into the assets that an edit touches, as they were and as they will be."""

from collections import defaultdict
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from analysis.catalog.assets import Asset, Column, Edge, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.errors import HeadwaterError
from analysis.gate.overlay import Edit
from analysis.sql.algorithms import reachable
from analysis.sql.results import UnreadableSqlError
from analysis.surrogates import without_lone_surrogates
from connectors.dbt.manifest import DbtManifest, DbtNode
from connectors.dbt.placement import place
from connectors.dbt.project import ModelColumns, ProjectState, stars
from connectors.dbt.revisions import definition, is_revised, revision

# Settings that change which rows a table holds while its SQL stays the same.
_SETTINGS = (
    *("materialized", "unique_key", "incremental_strategy", "incremental_predicates", "merge_update_columns"),
    *("merge_exclude_columns", "strategy", "check_cols", "updated_at", "hard_deletes", "column_types"),
    *("pre_hook", "post_hook", "sql_header", "event_time", "lookback"),
)


def edit_between(before: DbtManifest, after: DbtManifest, catalog: Catalog) -> Edit:
    old, new = place(before, after, catalog)
    return _ProjectComparison(ProjectState(before, old), ProjectState(after, new), catalog).edit()


class _ProjectComparison:
    def __init__(self, before: ProjectState, after: ProjectState, catalog: Catalog) -> None:
        self._projects = before, after
        self._catalog = catalog
        self._columns = ModelColumns(before), ModelColumns(after)
        self._assets: tuple[dict[str, Asset], dict[str, Asset]] = {}, {}
        self._changes: list[Change] = []
        self._blind_spots: list[str] = []
        both = before.nodes.keys() & after.nodes.keys()
        self._revised = {urn for urn in both if is_revised(before, after, urn)}
        self._lone = before.nodes.keys() ^ after.nodes.keys()
        for urn in sorted(both):
            self._note_settings(urn, before.nodes[urn], after.nodes[urn])

    def edit(self) -> Edit:
        before, after = self._projects
        parents = {urn: before.parents(urn) | after.parents(urn) for urn in {**before.nodes, **after.nodes}}
        children: dict[str, set[str]] = defaultdict(set)
        for urn, tables in parents.items():
            for table in tables:
                children[table].add(urn)
        edited = {*self._revised, *self._lone, *(change.urn for change in self._changes)}
        below = set(reachable(edited, lambda urn: children[urn]))
        # Above the edit, the catalog's schemas serve wherever it has them.
        unknown = {urn: tables for urn, tables in parents.items() if urn in below or not self._held(urn)}
        for urn in self._in_order(set(reachable(below, lambda urn: unknown.get(urn, ())))):
            if urn in below or not self._held(urn):
                self._describe(urn)
            else:
                self._assume(urn)
        return Edit(*self._assets, tuple(self._changes), tuple(self._blind_spots))

    def _in_order(self, wanted: set[str]) -> list[str]:
        """Sorts tables after their inputs: in both projects if one order suits both, or else in the new."""
        before, after = self._projects
        graph = {
            urn: sorted((after if urn in after.nodes else before).parents(urn) & wanted)
            for urn in sorted(wanted)
        }
        both = {urn: sorted({*tables, *(before.parents(urn) & wanted)}) for urn, tables in graph.items()}
        for choice in (both, graph):
            with suppress(CycleError):
                return list(TopologicalSorter(choice).static_order())
        raise HeadwaterError(
            "The project's models depend on each other in a circle. Run `dbt compile` to see."
        )

    def _held(self, urn: str) -> list[str]:
        return [column.name for column in self._catalog.columns(urn)]

    def _assume(self, urn: str) -> None:
        for columns in self._columns:
            columns.assume(urn, self._held(urn))

    def _describe(self, urn: str) -> None:
        sides = [side for side, project in enumerate(self._projects) if urn in project.nodes]
        nodes = [self._projects[side].nodes[urn] for side in sides]
        texts = ("", "")
        self._assume(urn)
        if all(node.is_built_by_sql for node in nodes):
            try:
                texts = self._texts(urn, sides[-1])
                for side in sides:
                    self._columns[side].derive(urn, texts[side])
            except UnreadableSqlError as error:
                self._assume(urn)
                texts = ("", "")
                if urn in self._revised or sides == [1]:
                    self._note(urn, f"its SQL {error}", unreadable=str(error))
                    # In place of the catalog's SQL, which no longer says what the model reads.
                    texts = (nodes[-1].raw_code, nodes[-1].raw_code)
            else:
                self._settle_stars(urn, texts, nodes[-1])
        for side, node in zip(sides, nodes, strict=True):
            self._assets[side][urn] = self._asset(urn, side, node, texts[side])

    def _texts(self, urn: str, side: int) -> tuple[str, str]:
        if urn in self._revised:
            return revision(*self._projects, urn)
        text = definition(self._projects[side], self._projects[1 - side], urn)
        return text, text

    def _settle_stars(self, urn: str, texts: tuple[str, str], node: DbtNode) -> None:
        """Takes a star over a table of unknown columns for the rest of what the catalog lists."""
        (before, after), (old, new), held = self._projects, self._columns, self._held(urn)
        if urn in self._revised:
            same_stars = stars(texts[0]) == stars(texts[1]) and before.parents(urn) <= after.parents(urn)
            if new.is_partial(urn):
                comparable = old.is_partial(urn) and same_stars
            else:
                comparable = bool(held) or not old.is_partial(urn)
            if not comparable:
                reason = "selects * from a table whose columns are not known"
                self._note(urn, f"its SQL {reason}, so a column may be gone", unreadable=reason)
                self._assume(urn)
                return
        if not held or urn in self._lone:
            return
        named = {name.casefold() for name in (*old.of(urn), *new.of(urn))}
        rest = [name for name in held if name.casefold() not in named]
        if old.is_partial(urn) and not new.is_partial(urn):
            old.complete(urn, held)
            rest = [name for name in rest if name.casefold().startswith("dbt_")]
        for columns in self._columns:
            # dbt adds columns of its own to a snapshot.
            if columns.is_partial(urn) or node.resource_type == "snapshot":
                columns.complete(urn, rest)

    def _asset(self, urn: str, side: int, node: DbtNode, text: str) -> Asset:
        project = self._projects[side]
        properties = {
            "dbt_file_path": node.original_file_path,
            "manifest_adapter": project.adapter,
            "materialization": "ephemeral" if node.is_ephemeral else "",
            "node_type": node.resource_type,
            "exposure_type": node.exposure_type,
            "maturity": node.maturity,
            # `text` is one of its two branches.
            "incremental_template": node.raw_code if "is_incremental" in node.raw_code else "",
        }
        # As DataHub's dbt connector names them by default.
        tags = {
            name.casefold(): tuple(sorted(f"urn:li:tag:dbt:{tag}" for tag in named))
            for name, named in without_lone_surrogates([(n, [*c.tags]) for n, c in node.columns.items()])
        }
        names = without_lone_surrogates([*self._columns[side].of(urn)])
        return Asset(
            urn,
            node.title,
            columns=tuple(Column(name, name, tags=tags.get(name.casefold(), ())) for name in names),
            edges=tuple(Edge(parent, urn) for parent in sorted(project.parents(urn))),
            sql=(Sql(text, text),) if text else (),
            properties=tuple(item for item in properties.items() if item[1]),
        )

    def _note_settings(self, urn: str, old: DbtNode, new: DbtNode) -> None:
        if "seed" in (old.resource_type, new.resource_type) and old.checksum != new.checksum:
            self._note(urn, "the seed file changed")
            self._blind_spots.append(f"A manifest does not say which columns the seed {new.title} has")
        stated = [{k.replace("-", "_"): v for k, v in node.unrendered_config.items()} for node in (old, new)]
        for name in _SETTINGS:
            was, now = (str(settings.get(name) or "") for settings in stated)
            if was != now:
                words = [f"`{value}`" if value else "unset" for value in (was, now)]
                self._note(urn, f"the setting `{name}` went from {words[0]} to {words[1]}")

    def _note(self, urn: str, what: str, unreadable: str = "") -> None:
        summary = f"{self._projects[1].nodes[urn].title}: {what}"
        self._changes.append(Change(urn, Kind.SQL_CHANGED, None, None, None, summary, unreadable=unreadable))
