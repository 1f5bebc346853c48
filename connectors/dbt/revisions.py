"""A model's SQL before and after, in forms that differ only by what someone changed."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from functools import cached_property

from analysis.sql.lineage import lineage
from analysis.sql.results import UnreadableSqlError
from analysis.sql.unresolved import unresolved_names
from connectors.dbt.branches import OtherBranches, other_branches
from connectors.dbt.causes import cause, edited_macros, edited_settings
from connectors.dbt.compiled_runs import Aligned, CompiledRun, aligned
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
    def possibly_edited_variables(self) -> list[str]:
        """Returns the edited vars that it may read by a computed name, which only a rendering can tell."""
        return self._variables.possibly_edited

    @property
    def unseen_variables(self) -> list[str]:
        """Returns the vars whose edits would go unseen."""
        unseen = self._variables.unseen
        if not unseen or (all(self._compiled) and not self._varies):
            return []
        return [] if self._evidence and self._evidence.is_sure else unseen

    @property
    def cause(self) -> str:
        """Names the vars and macros that were edited, if any."""
        variables = self._variables.edited or ([] if self._is_code_edited else self.possibly_edited_variables)
        if self._unexplained and not variables:
            return cause([], self._variables.unseen, are_candidates=True)
        return cause(self._macros, variables)

    @property
    def has_same_template_and_inputs(self) -> bool:
        before, after = self._sides
        inputs = before.columns.schemas(self._urn), after.columns.schemas(self._urn)
        return inputs[0] == inputs[1] and same_template(self._codes[0].sources[0], self._codes[1].sources[0])

    def sql(self) -> tuple[tuple[str, str], OtherBranches]:
        """Returns the old and new SQL, and the edits in other branches. Raises UnreadableSqlError."""
        if not (self.is_edited or self.possibly_edited_variables or self._codes[1].lists_columns):
            return (self._unedited(),) * 2, OtherBranches()
        old, new = self._usual()
        may_branch = any(code.has_branches and (code.variables or code.reads_run) for code in self._codes)
        if not (
            may_branch and (self._is_code_edited or (self._variables.edited and tokens(old) == tokens(new)))
        ):
            return (old, new), OtherBranches()
        return (old, new), other_branches(self._sides, self._urn, self._runs, (old, new))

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
        if self._codes[1].lists_columns and self._lost_columns():
            return self._with_stars(old, new) or (old, self._unrepaired(new))
        return old, new

    def _with_stars(self, old: str, new: str) -> tuple[str, str] | None:
        """Writes `*` for `dbt_utils.star` where that reads the same, to trace a loss to its start."""
        with suppress(UnreadableSqlError):
            starred = self._rendered(writes_stars=True)
            if starred != (old, new) and all(
                len({lineage(sql, side.dialect, side.columns.schemas(self._urn)) for sql in forms}) == 1
                for side, *forms in zip(self._sides, (old, new), starred, strict=True)
            ):
                return starred
        return None

    def _rendered(self, writes_stars: bool = False) -> tuple[str, str]:
        """Renders an incremental model's later run, or its first if only that differs."""
        pairs = []
        for incremental in (True, False):
            old, new = (
                project.rendered(self._urn, replace(run, incremental=incremental, writes_stars=writes_stars))
                for project, run in zip(self._sides, self._runs, strict=True)
            )
            pairs.append((old, new))
            if tokens(old) != tokens(new) or not any(
                _is_incremental(side, self._urn) for side in self._sides
            ):
                return old, new
        return pairs[0]

    def _unrepaired(self, sql: str) -> str:
        """Lists a lost column after all, if the query goes on to name what a macro no longer lists.

        The query then fails, and this way it does so on the table that lost the column.
        """
        before, after = self._sides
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
        if not (self.is_edited or (self.possibly_edited_variables and all(self._compiled))):
            return new, new
        old = self._aligned(self._compiled).old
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
        if old and old == new and not self._is_code_edited and not self._codes[1].varies_by_run:
            values = after.variables(self._urn) or {}
            return Variables((values, values), [], [])
        return variables_of(before, after, self._urn, self._compiled)

    @cached_property
    def _runs(self) -> tuple[RunInputs, RunInputs]:
        old, new = (run_of(self._sides[1], values) for values in self._variables.values)
        return old, new

    def _aligned(self, texts: tuple[str, str]) -> Aligned:
        old, new = (
            CompiledRun(sql, code, side.nodes[self._urn].parts[:-1], side.manifest.metadata.generated_at)
            for side, sql, code in zip(self._sides, texts, self._codes, strict=True)
        )
        return aligned(old, new, self._is_code_edited)

    @cached_property
    def _evidence(self) -> Aligned | None:
        """Compares the SQL of unedited code, for what it shows of the vars that could not be read.

        A side that was only parsed is rendered, if its own vars are known.
        """
        code, texts = self._codes[1], list(self._compiled)
        if self._is_code_edited or not (self._variables.unseen and any(texts)):
            return None
        if not all(texts):
            project = self._sides[side := texts.index("")]
            if code.is_reproducible and project.variables(self._urn) is not None:
                with suppress(UnreadableSqlError):
                    texts[side] = project.rendered(self._urn, run_of(project, self._variables.values[side]))
        # What a macro lists depends on the tables that each run found.
        was, now = ({word for word in tokens(sql) if not re.match(r"['\d,]", word)} for sql in texts)
        if not all(texts) or (code.lists_columns and was != now):
            return None
        return self._aligned((texts[0], texts[1]))

    @cached_property
    def _unexplained(self) -> tuple[str, str] | None:
        """Returns the SQL of unedited code if it differs in a way that no run explains."""
        old, new = self._compiled
        if self._is_code_edited or self._varies or not (old and new):
            old, new = (self._evidence.old, self._evidence.new) if self._evidence else ("", "")
        return (old, new) if old != new and tokens(old) != tokens(new) else None


def run_of(project: ProjectState, variables: dict[str, object]) -> RunInputs:
    """Returns a run at the time when the manifest was written."""
    run, written = RunInputs(variables), project.manifest.metadata.generated_at
    return replace(run, now=written.replace(tzinfo=UTC)) if written else run


def definition(project: ProjectState, urn: str, compiled: str, run: RunInputs) -> str:
    """Returns the SQL of a model that has one state only. Raises UnreadableSqlError."""
    # Compiled against an empty CI schema, it lacks the block that production runs, or a macro's columns.
    if compiled and not (_is_incremental(project, urn) or project.code(urn).lists_columns):
        return compiled
    try:
        return project.rendered(urn, run)
    except UnreadableSqlError as error:
        if compiled:
            return compiled
        raise _with_advice(error) from None


def _is_incremental(project: ProjectState, urn: str) -> bool:
    return project.nodes[urn].config.get("materialized") == "incremental"


def _with_advice(error: UnreadableSqlError) -> UnreadableSqlError:
    """Says what to do, in place of Jinja's words for something that only dbt gives a template."""
    reason = str(error)
    if missing := re.search(
        r"'(\w+)' is undefined|has no attribute '(\w+)'|attribute '(\w+)'.* is unsafe", reason
    ):
        reason = f"uses `{missing[missing.lastindex or 1]}`, which only dbt can render"
    return UnreadableSqlError(f"{reason}. {_COMPILE}")
