"""Turns two manifests into the assets that an edit touches, as they were and as they will be."""

import json
from collections import defaultdict
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from analysis.catalog.assets import Asset, Column, Edge, Sql
from analysis.catalog.catalog import Catalog
from analysis.errors import HeadwaterError
from analysis.gate.overlay import Cause, Edit
from analysis.sql.algorithms import reachable
from analysis.sql.results import UnreadableSqlError
from analysis.sql.stars import lost_between
from analysis.surrogates import without_lone_surrogates
from connectors.dbt.branches import OtherBranches
from connectors.dbt.checkouts import Checkouts
from connectors.dbt.consumers import exposure_asset, metrics_by_model
from connectors.dbt.guarantees import tested_facts
from connectors.dbt.layout import tokens
from connectors.dbt.manifest import DbtManifest, DbtNode
from connectors.dbt.notes import EditNotes
from connectors.dbt.placement import place
from connectors.dbt.project import ProjectState, stars
from connectors.dbt.revisions import Revision, definition, run_of
from connectors.dbt.seeds import SeedFile


def edit_between(
    before: DbtManifest, after: DbtManifest, catalog: Catalog, checkouts: Checkouts = (None, None)
) -> Edit:
    old, new = (
        ProjectState(manifest, placed, catalog, checkout)
        for manifest, placed, checkout in zip(
            (before, after), place(before, after, catalog), checkouts, strict=True
        )
    )
    return _ProjectComparison(old, new, catalog).edit()


class _ProjectComparison:
    def __init__(self, before: ProjectState, after: ProjectState, catalog: Catalog) -> None:
        self._projects = before, after
        self._catalog = catalog
        self._columns = before.columns, after.columns
        self._metrics = metrics_by_model(before.manifest), metrics_by_model(after.manifest)
        self._assets: tuple[dict[str, Asset], dict[str, Asset]] = {}, {}
        self._causes: dict[str, Cause] = {}
        self._relisted: set[str] = set()
        self._notes = EditNotes(before, after)
        self._lone = before.nodes.keys() ^ after.nodes.keys()
        self._revisions: dict[str, Revision] = {}
        for urn in sorted(before.nodes.keys() & after.nodes.keys()):
            if before.nodes[urn].is_sql and after.nodes[urn].is_sql:
                self._revisions[urn] = Revision(before, after, urn)
            self._notes.compare(urn)
            if after.nodes[urn].unique_id in self._metrics[1]:
                self._notes.compare_metrics(urn)

    def edit(self) -> Edit:
        before, after = self._projects
        parents = {urn: before.parents(urn) | after.parents(urn) for urn in {**before.nodes, **after.nodes}}
        children: dict[str, set[str]] = defaultdict(set)
        for urn, tables in parents.items():
            for table in tables:
                children[table].add(urn)
        edited = {
            urn for urn, each in self._revisions.items() if each.is_edited or each.possibly_edited_variables
        }
        edited |= {urn for urn in parents if before.parents(urn) != after.parents(urn)}
        below = set(reachable(edited | self._lone | self._notes.edited, lambda urn: children[urn]))
        # Only a model's SQL shows that the catalog lists all its columns, and so what its readers can name.
        read = {table for urn in below for table in parents.get(urn, ()) if table in self._revisions}
        below |= {table for table in read if not self._catalog.sql(table)}
        # Above the edit, the catalog's schemas serve wherever it has them.
        unknown = {urn: tables for urn, tables in parents.items() if urn in below or not self._held(urn)}
        for urn in self._in_order(set(reachable(below, lambda urn: unknown.get(urn, ())))):
            if urn in below or not self._held(urn):
                self._describe(urn)
        self._notes.add_unseen_variables(
            {urn: each.unseen_variables for urn, each in self._revisions.items()}
        )
        self._notes.add_unseen_macros()
        self._notes.add_possible_readers()
        notes = self._notes
        return Edit(
            *self._assets,
            (*notes.changes,),
            (*notes.blind_spots,),
            self._causes,
            (*notes.losses,),
            frozenset(self._relisted),
        )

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
        if nodes[-1].resource_type == "exposure":
            self._describe_exposure(urn, nodes[-1])
            return
        texts = ("", "")
        if all(node.is_sql for node in nodes):
            texts = self._read_sql(urn, sides, nodes[-1])
        elif any(node.resource_type == "seed" for node in nodes):
            self._read_seeds(urn, sides)
        old, new = ({name.casefold() for name in columns.of(urn)} for columns in self._columns)
        self._columns[1].lost[urn] = old - new
        if len(sides) == 2:
            self._notes.add_required(urn, old - new)
        for side, node in zip(sides, nodes, strict=True):
            self._assets[side][urn] = self._asset(urn, side, node, texts[side])

    def _describe_exposure(self, urn: str, node: DbtNode) -> None:
        """Puts an exposure on both sides unless it was deleted, since to declare a reader changes nothing."""
        before, after = self._projects
        self._assets[0][urn] = exposure_asset(urn, node, before.parents(urn) | after.parents(urn))
        if urn in after.nodes:
            self._assets[1][urn] = exposure_asset(urn, node, after.parents(urn))

    def _read_seeds(self, urn: str, sides: list[int]) -> None:
        files = {side: SeedFile(self._projects[side], urn) for side in sides}
        headers = {side: list(file.columns) for side, file in files.items() if file.columns}
        # Without the old file, the catalog has the old columns.
        if headers and (sides[-1] in headers or not self._held(urn)):
            for side in sides:
                self._columns[side].assume(urn, headers.get(side) or self._held(urn) or headers[min(headers)])

    def _read_sql(self, urn: str, sides: list[int], node: DbtNode) -> tuple[str, str]:
        """Returns a model's SQL on each side, and works out its columns."""
        revision = self._revisions.get(urn)
        try:
            if revision:
                texts, elsewhere = revision.sql()
            else:
                project, other = self._projects[sides[0]], self._projects[1 - sides[0]]
                run = run_of(project, project.variables(urn) or {})
                texts, elsewhere = (
                    (definition(project, urn, project.compiled(urn, other), run),) * 2,
                    OtherBranches(),
                )
            for side in sides:
                self._columns[side].derive(urn, texts[side])
        except UnreadableSqlError as error:
            self._assume(urn)
            if sides == [1] or (revision and revision.is_edited):
                self._notes.add_unreadable(urn, str(error), revision.cause if revision else "")
                # In place of the catalog's SQL, which no longer says what the model reads.
                return node.raw_code, node.raw_code
            if revision:
                self._notes.add_unread(urn, str(error), revision.possibly_edited_variables)
            return "", ""
        is_revised = tokens(texts[0]) != tokens(texts[1])
        if revision and revision.cause and is_revised:
            self._causes[urn] = Cause(revision.cause, revision.has_same_template_and_inputs)
        elif revision and is_revised and not revision.is_edited:
            self._relisted.add(urn)
        self._notes.add_branch_edits(urn, texts, elsewhere, revision.cause if revision else "")
        self._settle_stars(urn, texts, node, is_revised)
        return texts

    def _settle_stars(self, urn: str, texts: tuple[str, str], node: DbtNode, is_revised: bool) -> None:
        """Takes a star over a table of unknown columns for the rest of what the catalog lists."""
        (before, after), (old, new), held = self._projects, self._columns, self._held(urn)
        if is_revised:
            if new.is_partial(urn):
                same_tables = old.is_partial(urn) and before.parents(urn) <= after.parents(urn)
                comparable = same_tables and self._follow_exceptions(urn, texts)
            else:
                comparable = bool(held) or not old.is_partial(urn)
            if not comparable:
                reason = "selects * from a table whose columns are not known"
                self._notes.add(urn, f"its SQL {reason}, so a column may be gone", unreadable=reason)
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

    def _follow_exceptions(self, urn: str, texts: tuple[str, str]) -> bool:
        """Says whether the stars differ at most in the columns that they leave out, and notes those lost."""
        was, now = map(stars, texts)
        if was == now:
            return True
        if any("rename" in star for star in was ^ now) or _starred(was) != _starred(now):
            return False
        try:
            lost = lost_between(*texts, self._projects[1].dialect)
        except UnreadableSqlError:
            return False
        self._columns[0].include(urn, lost or ())
        for name in lost or ():
            self._notes.add_left_out(urn, name)
        return lost is not None

    def _asset(self, urn: str, side: int, node: DbtNode, text: str) -> Asset:
        project, metrics = self._projects[side], self._metrics[side].get(node.unique_id)
        properties = {
            "dbt_file_path": node.original_file_path,
            "manifest_adapter": project.adapter,
            "materialization": str(node.config.get("materialized") or ""),
            "post_hook": str(node.config.get("post-hook") or ""),
            "unique_key": str(node.config.get("unique_key") or ""),
            "node_type": node.resource_type,
            "language": node.language if node.raw_code else "",
            "template": node.raw_code,
            "dbt_metrics": json.dumps(metrics) if metrics else "",
            # `text` is one of its two branches.
            "incremental_template": node.raw_code if "is_incremental" in node.raw_code else "",
        }
        # As DataHub's dbt connector names them by default.
        tags = {
            name.casefold(): tuple(sorted(f"urn:li:tag:dbt:{tag}" for tag in named))
            for name, named in without_lone_surrogates([(n, [*c.tags]) for n, c in node.columns.items()])
        }
        names = without_lone_surrogates([*self._columns[side].of(urn)])
        tested = tested_facts(urn, {"tests": project.manifest.tests.get(node.unique_id)})
        return Asset(
            urn,
            node.title,
            keys=tuple(sorted(tested.keys)),
            not_null=tuple(sorted(tested.not_null)),
            columns=tuple(Column(name, name, tags=tags.get(name.casefold(), ())) for name in names),
            edges=tuple(Edge(parent, urn) for parent in sorted(project.parents(urn))),
            sql=(Sql(text, text),) if text else (),
            properties=tuple(item for item in properties.items() if item[1]),
        )


def _starred(found: set[str]) -> set[str]:
    """Returns the qualifiers of the stars, such as `o.`."""
    return {star.partition("*")[0] for star in found}
