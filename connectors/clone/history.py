"""Finds the commit that edited a Python model, a seed, a macro, a var, a package or an ephemeral model."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial

from analysis.clone import Project, Role, Source
from analysis.clone.attribution import DefinitionEdit, explaining_edit
from analysis.clone.templates import read_template
from analysis.evidence import origins
from analysis.evidence.origins import FileEdit, NoCommitReason, NodeClue, Origin, SqlChange
from connectors.clone.projects import ProjectReader, project_files

MAX_COMMITS = 100
MAX_SEED_COMMITS = 10
_EPHEMERAL = re.compile(r"dbt__cte__(\w+)", re.IGNORECASE)
_SHARED = (Role.MACRO, Role.VAR, Role.PACKAGE, Role.SQL)

_Choose = Callable[[list[DefinitionEdit]], DefinitionEdit | NoCommitReason]


class ProjectHistory:
    """Its methods raise HeadwaterError if git fails."""

    def __init__(self, reader: ProjectReader) -> None:
        self._reader, self._repository = reader, reader.repository
        self._tip = cache(self._repository.tip)
        self._project = lru_cache(maxsize=2)(partial(reader.read, roles=_SHARED))
        self._edits = lru_cache(maxsize=64)(self._read_edits)

    def of_edit(self, before: Project, after: Project, keys: Collection[str]) -> Origin:
        """Names the last commit between two versions that changed the meaning of one of the definitions."""
        found = [one for project in (after, before) for key in keys if (one := project.definitions.get(key))]
        edited = [one for one in found if found.count(one) == 1] or found
        # The catalog may still hold a model or seed by the name that it had before a rename.
        keys = {
            *keys,
            *(
                f"{key.rpartition(' ')[0]} {one.name}"
                for key in keys
                if key.startswith("node ")
                for one in found
            ),
        }
        paths = sorted({one.file for one in found})
        if self._repository.is_ancestor(before.commit, after.commit):
            return self._origin(edited[0].file, after.commit, (before.commit,), paths, keys, _latest)

        def spanning(edits: list[DefinitionEdit]) -> DefinitionEdit | NoCommitReason:
            """In a history that is rewritten or cut off, only a commit that made the whole edit will do."""
            last = _latest(edits)
            if isinstance(last, DefinitionEdit):
                known = (project.definitions.get(last.key) for project in (before, after))
                if _digests(last.before, last.after) == [one and one.digest for one in known]:
                    return last
            return NoCommitReason.REWRITTEN

        return self._origin(edited[0].file, after.commit, (), paths, keys, spanning)

    def of_change(self, clue: SqlChange, node: NodeClue) -> Origin:
        """Names the commit behind a change that the asset's SQL in the catalog does not explain."""
        tip = self._tip()
        project, layouts = self._project(tip), self._reader.layouts(tip)
        if not clue.after_sql.strip():
            files = project_files(layouts, self._repository.blobs(tip).items())
            package, name = project.package(node.package), f"/{node.name}."
            paths = [file.path for file in files if file.project == package and name in f"/{file.path}"]
            # A Python model's columns also follow those of its inputs.
            choose = partial(explaining_edit, clue=clue, is_volatile=not clue.file.endswith(".csv"))
            keys = {project.node_key(node.package, node.name)}
            return self._origin(clue.file, tip, (), paths, keys, choose)
        named = {name.casefold().strip("_") for sql in node.compiled for name in _EPHEMERAL.findall(sql)}
        parents = {
            key: one
            for key, one in project.definitions.items()
            if one.role is Role.SQL and one.name.casefold().strip("_") in named
        }
        templates = [clue.after_sql, *(self._reader.source(one).text or "" for one in parents.values())]
        used = [
            d for text in templates for d in project.dependencies(text, node.package, node.adapter).values()
        ]
        uses = [*(read_template(text).uses for text in templates), *(d.uses for _, d in used if d)]
        keys = {*parents, *(key for dependency in used for key in dependency.keys)}
        paths = [*(path for one in layouts for path in one.shared_paths), *(p.file for p in parents.values())]
        is_edited = origins.normalised(clue.before_sql) != origins.normalised(clue.after_sql)
        is_volatile = is_edited or node.has_changed_inputs or any(one.is_volatile for one in uses)
        # A var that the project does not declare can only come from `--vars`.
        is_volatile |= any(found is None and sought[0].startswith("var ") for sought, found in used)
        choose = partial(explaining_edit, clue=clue, is_volatile=is_volatile)
        return self._origin(clue.file, tip, (), paths if keys else [], keys, choose)

    def _origin(
        self,
        file: str,
        tip: str,
        known: tuple[str, ...],
        paths: Sequence[str],
        keys: Collection[str],
        choose: _Choose,
    ) -> Origin:
        """Chooses along first parents, and then within the branch of a merge that was chosen."""

        def edits(start: str, *short_of: str) -> list[DefinitionEdit]:
            return [one for one in self._edits(tip, start, short_of, tuple(paths)) if one.key in keys]

        chosen = choose(edits(tip, *known) if paths else [])
        if isinstance(chosen, NoCommitReason):
            return Origin(file, why=chosen.value)
        merges: list[FileEdit] = []
        while len((merge := chosen.edit).parents) > 1:
            known = (*known, merge.parents[0])
            branch = [one for parent in merge.parents[1:] for one in edits(parent, *known)]
            # What is on a branch lands with its merge, however long ago it was written.
            inner = choose(
                [one._replace(edit=replace(one.edit, landed_at=merge.landed_at)) for one in branch]
            )
            if isinstance(inner, NoCommitReason):
                break
            merges.append(merge)
            chosen = inner
        docs = [doc for step in (chosen.edit, *merges) for doc in self._repository.docs(step)]
        commits = [merge.commit for merge in merges]
        return Origin(
            chosen.edit.path, chosen.edit.commit, *origins.documentation(chosen.edit, commits, docs)
        )

    def _read_edits(
        self, tip: str, start: str, known: tuple[str, ...], paths: tuple[str, ...]
    ) -> list[DefinitionEdit]:
        """Lists, newest first, how the commits to these paths changed the meaning of each definition."""
        most = MAX_SEED_COMMITS if paths[0].endswith(".csv") else MAX_COMMITS
        layouts, commits = self._reader.layouts(tip), []
        for edit, changed in self._repository.log(start, known, paths, most):
            was = [(path, blob) for blob, _, path in changed if blob.strip("0")]
            now = [(path, blob) for _, blob, path in changed if blob.strip("0")]
            # A first commit adds every file, and so does the oldest of a shallow clone.
            if edit.parents:
                commits.append((edit, [list(project_files(layouts, side)) for side in (was, now)]))
        files = dict.fromkeys(file for _, sides in commits for side in sides for file in side)
        parsed = dict(self._reader.parsed(list(files)))
        edits: list[DefinitionEdit] = []
        for edit, sides in commits:
            old, new = ({key: one for file in side for key, one in parsed[file].items()} for side in sides)
            edits += _differences(edit, old, new)
        return edits


def _differences(edit: FileEdit, old: dict[str, Source], new: dict[str, Source]) -> Iterator[DefinitionEdit]:
    gone = {_meaning(old[key]) for key in old.keys() - new.keys()}
    renamed = gone & {_meaning(new[key]) for key in new.keys() - old.keys()}
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        is_renamed = (
            key.startswith("node ") and not (before and after) and _meaning(before or after) in renamed
        )
        if _meaning(before) != _meaning(after) and not is_renamed:
            yield DefinitionEdit(_file_edit(edit, before, after), key, before, after)


def _file_edit(edit: FileEdit, before: Source | None, after: Source | None) -> FileEdit:
    """Gives the commit the definition's file and texts, but never a seed's, whose cells are no comments."""
    sources = [source for source in (before, after) if source]
    texts = [
        source.text if source and source.definition.role is not Role.SEED else ""
        for source in (before, after)
    ]
    return replace(edit, path=sources[-1].definition.file, before=texts[0], after=texts[1])


def _meaning(source: Source | None) -> str | None:
    return source and (source.code if source.definition.role is Role.SQL else source.definition.digest)


def _digests(*sources: Source | None) -> list[str | None]:
    return [source and source.definition.digest for source in sources]


def _latest(edits: list[DefinitionEdit]) -> DefinitionEdit | NoCommitReason:
    return edits[0] if edits else NoCommitReason.ELSEWHERE
