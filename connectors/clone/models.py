"""Finds the commit that edited a SQL model's file, from the two texts that the catalog has held."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from analysis.errors import HeadwaterError
from analysis.evidence import origins
from analysis.evidence.origins import FileEdit, NoCommitReason, Origin, SqlChange
from connectors.git import MAX_EDITS, Repository

MAX_BRANCHES = 10


class ModelHistory:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._history = lru_cache(maxsize=64)(self._read_history)

    def origin(self, clue: SqlChange) -> Origin:
        """Finds the commit that made a change, or says why none is named. It never raises."""
        file = posixpath.normpath(clue.file.replace("\\", "/"))
        if file.startswith(("/", "../")) or file in (".", "..") or not file.isprintable() or len(file) > 1000:
            return Origin(clue.file, why="the catalog names no file inside the dbt project")
        if origins.normalised(clue.before_sql) == origins.normalised(clue.after_sql):
            reason = NoCommitReason.UNCHANGED if clue.after_sql.strip() else NoCommitReason.NO_SQL
            return Origin(file, why=reason.value)
        try:
            tip = self._repository.tip()
            answers = [self._trace(tip, path, clue) for path in self._candidates(tip, file)]
        except HeadwaterError:
            return Origin(file, why="the clone could not be read")
        found = [answer for answer in answers if answer.commit]
        if len({answer.commit for answer in found}) > 1:
            return Origin(file, why="several dbt projects hold this change; set project_dir")
        held = (answer for answer in found or answers if answer.why != NoCommitReason.NO_FILE)
        return next(held, Origin(file, why=NoCommitReason.NO_FILE.value))

    def _trace(self, tip: str, path: str, clue: SqlChange) -> Origin:
        history = self._history(tip, path)
        if not history:
            return Origin(path, why=NoCommitReason.NO_FILE.value)
        names = list(dict.fromkeys(edit.path for edit in history))
        edits = origins.deployed_edits(history, clue)
        # After a `git pull`, what was deployed lies behind a merge's second parent.
        for parent in [parent for edit in history for parent in edit.parents[1:]][:MAX_BRANCHES]:
            if edits is NoCommitReason.NOT_HELD:
                edits = origins.deployed_edits(self._branch(parent, names), clue)
        edit = edits if isinstance(edits, NoCommitReason) else origins.deciding_edit(edits, clue)
        merges: list[FileEdit] = []
        while isinstance(edit, FileEdit) and len(edit.parents) > 1:
            known = [merge.parents[0] for merge in (*merges, edit)]
            branch = [step for parent in edit.parents[1:] for step in self._branch(parent, names, *known)]
            inner = origins.deciding_edit(branch, clue)
            if inner is NoCommitReason.ELSEWHERE:
                break  # The merge made the change itself, as in settling a conflict.
            merges.append(edit)
            edit = inner
        if isinstance(edit, NoCommitReason):
            return Origin(path, why=edit.value)
        docs = [doc for step in (edit, *merges) for doc in self._repository.docs(step)]
        return Origin(path, edit.commit, *origins.documentation(edit, [m.commit for m in merges], docs))

    def _branch(self, tip: str, names: Sequence[str], *known: str) -> list[FileEdit]:
        """Returns a branch's edits of the file, which it may know by an earlier name."""
        return next(filter(None, (self._history(tip, name, *known) for name in names)), [])

    def _read_history(self, tip: str, path: str, *known: str) -> list[FileEdit]:
        """Reads the file's edits along first parents, newest first, short of the `known` commits."""
        steps: list[tuple[FileEdit, str, str]] = []
        while tip and len(steps) < MAX_EDITS:
            log, tip = self._repository.log(tip, known, [path], MAX_EDITS - len(steps)), ""
            for entry, changed in log:
                if not (blobs := [change[:2] for change in changed if change[2] == path]):
                    continue
                edit, (old, new) = replace(entry, path=path), blobs[0]
                if self._repository.is_cut_off(edit):
                    old = ""
                elif not old.strip("0") and (moved := self._moved_from(edit)):
                    tip, (old, path) = edit.parents[0], moved
                steps.append((edit, old, new))
                if tip:
                    break
        return self._repository.with_texts(steps)

    def _moved_from(self, edit: FileEdit) -> tuple[str, str] | None:
        """Finds an added file's former blob and path. A model keeps its file name through any rewrite."""
        changes, name = self._repository.changes(edit), posixpath.basename(edit.path)
        moved = [(old, source) for old, _, source, path in changes if source and path == edit.path]
        deleted = [(old, path) for old, new, _, path in changes if not new.strip("0")]
        return next(iter(moved or [pair for pair in deleted if posixpath.basename(pair[1]) == name]), None)

    def _candidates(self, tip: str, file: str) -> list[str]:
        """Lists where in the repository the project's file may be, or may have been."""
        project = self._repository.project_folder()
        if self._repository.options.project_dir:
            return [project + file]
        inside = [name for name in self._repository.blobs(tip) if name.startswith(project)]
        for mark in ("dbt_project.yml", file):
            if roots := [name.removesuffix(mark) for name in inside if f"/{name}".endswith(f"/{mark}")]:
                return [root + file for root in roots]
        return [project + file]
