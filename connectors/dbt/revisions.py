"""A model's SQL before and after, in forms that differ only by what someone changed."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from functools import cached_property

from analysis.sql.results import UnreadableSqlError
from analysis.sql.unresolved import unresolved_names
from connectors.dbt.branches import BranchEdit, other_branches
from connectors.dbt.causes import cause, edited_macros, edited_settings
from connectors.dbt.compiled_runs import Aligned, CompiledRun, aligned, shows_every_block
from connectors.dbt.context import RunInputs
from connectors.dbt.layout import same_template, tokens
from connectors.dbt.project import ProjectState, stars
from connectors.dbt.variables import Variables, variables_of

_COMPILE = "Run `dbt compile` on both sides"


class Revision:
    """One SQL model that both sides have.

    What dbt compiled is used where only an edit can make it differ. Any other model is rendered here, on both
    sides for the same run, and the compiled SQL is the last resort.
    """

    def __init__(self, before: ProjectState, after: ProjectState, urn: str) -> None:
        self._sides, self._urn = (before, after), urn
        self._codes = before.code(urn), after.code(urn)
        self._compiled = before.compiled(urn, after), after.compiled(urn, before)
        self._varies = any(code.varies_by_run for code in self._codes)
        self._macros = edited_macros(before.manifest, after.manifest, self._codes)
        old, new = before.nodes[urn], after.nodes[urn]
        self._is_code_edited = bool(
            self._macros
            or before.parents(urn) != after.parents(urn)
            or not same_template(old.raw_code, new.raw_code)
            or edited_settings(old, new, self._codes)
        )

    @cached_property
    def is_edited(self) -> bool:
        """Whether its SQL may differ although its inputs have the same columns."""
        return self._is_code_edited or bool(self._variables.edited) or self._unexplained is not None

    @property
    def unseen_variables(self) -> list[str]:
        """Returns the vars whose edits would go unseen."""
        if self._variables.unseen and all(self._compiled):
            return [] if self._aligned.is_sure else self._variables.unseen
        return [] if self._unexplained else self._variables.unseen

    @property
    def cause(self) -> str:
        """Names the vars and macros that were edited, if any."""
        variables = self._variables.edited
        if self._unexplained and not variables:
            return cause([], self._variables.unseen, are_candidates=True)
        return cause(self._macros, variables)

    def sql(self) -> tuple[tuple[str, str], list[BranchEdit]]:
        """Returns the old and new SQL, and the edits in other branches. Raises UnreadableSqlError."""
        if not self.is_edited and not self._codes[1].lists_columns:
            return (self._unedited(),) * 2, []
        old, new = self._usual()
        may_branch = any(code.has_branches and (code.variables or code.reads_run) for code in self._codes)
        if not (may_branch and (self._is_code_edited or self._variables.edited)):
            return (old, new), []
        others = other_branches(self._sides, self._urn, self._runs, (old, new))
        if others.problem and not others.edits and tokens(old) == tokens(new):
            reason = "may be edited in a branch that only some targets or variables take"
            raise UnreadableSqlError(f"{reason}, and that {others.problem}")
        return (old, new), others.edits

    def _unedited(self) -> str:
        return definition(self._sides[1], self._urn, self._compiled[1] or self._compiled[0], self._runs[1])

    def _usual(self) -> tuple[str, str]:
        if all(self._compiled) and not self._varies:
            return self._compiled
        if self._unexplained:
            return self._unexplained
        try:
            old, new = self._rendered()
        except UnreadableSqlError as error:
            if all(self._compiled) or (any(self._compiled) and not self.is_edited):
                return self._as_compiled()
            raise _with_advice(error) from None
        # A star over unknown columns hides what the compiled SQL lists.
        is_listed = all(self._compiled) and not any(map(stars, self._compiled))
        if is_listed and stars(old) != stars(new) and not self._lost_columns():
            return self._as_compiled()
        return old, self._unrepaired(new)

    def _rendered(self) -> tuple[str, str]:
        """Renders an incremental model's later run, or its first if only that differs."""
        pairs = []
        for incremental in (True, False):
            old, new = (
                project.rendered(self._urn, replace(run, incremental=incremental))
                for project, run in zip(self._sides, self._runs, strict=True)
            )
            pairs.append((old, new))
            if tokens(old) != tokens(new) or not self._codes[1].reads_run:
                return old, new
        return pairs[0]

    def _unrepaired(self, sql: str) -> str:
        """Lists a lost column after all, if the query goes on to name what a macro no longer lists.

        The query then fails, and this way it does so on the table that lost the column.
        """
        before, after = self._sides
        if self._codes[1].lists_columns and self._lost_columns():
            with suppress(UnreadableSqlError):
                whole = after.rendered(self._urn, self._runs[1], columns=before.columns)
                then = unresolved_names(whole, after.dialect, before.columns.schemas(self._urn))
                if unresolved_names(sql, after.dialect, after.columns.schemas(self._urn)) - then:
                    return whole
        return sql

    def _as_compiled(self) -> tuple[str, str]:
        new = self._compiled[1] or self._compiled[0]
        if self._codes[1].lists_columns and (lost := self._lost_columns()):
            listed, written = (
                set(re.findall(r"\w+", text.casefold())) for text in (new, self._codes[1].sources[0])
            )
            if lost & listed - written:
                raise UnreadableSqlError(
                    "was compiled from the columns that the warehouse had before the edit"
                )
        if not self.is_edited:
            return new, new
        old = self._aligned.old
        if tokens(old) == tokens(new) and (self._codes[1].lists_columns or self._variables.edited):
            raise UnreadableSqlError("was edited in a way that its compiled form may not show")
        return old, new

    def _lost_columns(self) -> set[str]:
        after = self._sides[1]
        return {name for table in after.parents(self._urn) for name in after.columns.lost.get(table, ())}

    @cached_property
    def _variables(self) -> Variables:
        before, after = self._sides
        old, new = self._compiled
        is_same = bool(old) and tokens(old) == tokens(new) and shows_every_block(self._codes[1], new)
        if is_same and not self._is_code_edited and not self._codes[1].varies_by_run:
            values = after.variables(self._urn) or {}
            return Variables((values, values), [], [])
        return variables_of(before, after, self._urn, self._compiled)

    @cached_property
    def _runs(self) -> tuple[RunInputs, RunInputs]:
        old, new = (run_of(self._sides[1], values) for values in self._variables.values)
        return old, new

    @cached_property
    def _aligned(self) -> Aligned:
        old, new = (
            CompiledRun(
                sql, code, project.nodes[self._urn].parts[:-1], project.manifest.metadata.generated_at
            )
            for project, sql, code in zip(self._sides, self._compiled, self._codes, strict=True)
        )
        return aligned(old, new, self._is_code_edited)

    @cached_property
    def _unexplained(self) -> tuple[str, str] | None:
        """Returns the SQL of unedited code if it differs, through a var that could not be read or otherwise."""
        code, unseen = self._codes[1], self._variables.unseen
        if self._is_code_edited:
            return None
        old, new = self._compiled
        if old and new and self._varies:
            # What a macro lists depends on the tables that the run found.
            if not unseen or (code.lists_columns and not self._differs_in_values_only()):
                return None
            old = self._aligned.old
        elif unseen and (old or new) and not self._varies and not code.uses_built_in_macros:
            with suppress(UnreadableSqlError):
                old, new = (
                    sql or ("" if project.variables(self._urn) is None else project.rendered(self._urn, run))
                    for project, sql, run in zip(self._sides, self._compiled, self._runs, strict=True)
                )
        return (old, new) if old and new and tokens(old) != tokens(new) else None

    def _differs_in_values_only(self) -> bool:
        old, new = ({word for word in tokens(sql) if not re.match(r"['\d,]", word)} for sql in self._compiled)
        return old == new


def run_of(project: ProjectState, variables: dict[str, object]) -> RunInputs:
    """Returns a run at the time when the manifest was written."""
    run, written = RunInputs(variables), project.manifest.metadata.generated_at
    return replace(run, now=written.replace(tzinfo=UTC)) if written else run


def definition(project: ProjectState, urn: str, compiled: str, run: RunInputs) -> str:
    """Returns the SQL of a model that has one state only. Raises UnreadableSqlError."""
    # Compiled against an empty CI schema, it lacks the block that production runs, or a macro's columns.
    is_incremental = project.nodes[urn].config.get("materialized") == "incremental"
    if compiled and not (is_incremental or project.code(urn).lists_columns):
        return compiled
    try:
        return project.rendered(urn, run)
    except UnreadableSqlError as error:
        if compiled:
            return compiled
        raise _with_advice(error) from None


def _with_advice(error: UnreadableSqlError) -> UnreadableSqlError:
    """Says what to do, in place of Jinja's words for something that only dbt gives a template."""
    reason = str(error)
    if missing := re.search(
        r"'(\w+)' is undefined|has no attribute '(\w+)'|attribute '(\w+)'.* is unsafe", reason
    ):
        reason = f"uses `{missing[missing.lastindex or 1]}`, which only dbt can render"
    return UnreadableSqlError(f"{reason}. {_COMPILE}")
