"""Reads a local clone of the dbt repository with the git command (2.31 or later)."""

import os
import posixpath
import re
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.evidence import origins
from analysis.evidence.origins import Commit, FileEdit, NoCommitReason, Origin, SqlChange
from connectors.files.text import decode_text

READ_SECONDS = 20
FETCH_SECONDS = 120
MAX_EDITS = 300
MAX_BRANCHES = 10
MAX_BYTES = 1_000_000

_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
# A hook or a CI job sets these for its own repository.
_INHERITED = re.compile(r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|\w+_PATHSPECS)$")
_RAW = ("-z", "--raw", "--no-abbrev", "--no-color", "--no-ext-diff", "--no-textconv")
_LOG = (
    *("--first-parent", "--diff-merges=first-parent", "--root", "--no-renames", "--no-follow"),
    *("--no-show-signature", "--encoding=UTF-8", *_RAW),
    "--format=%x00%x00%H %at %ct %P%x00%aN%x00%aE%x00%s%x00%b",
)
_ENTRY = re.compile(
    r"\0\0(\w{40,}) (\d+) (\d+) ([\w ]*)" + r"\0([^\0]*)" * 4 + r"((?:\0\n?:[^\0]+\0[^\0]+)*)"
)
_CHANGE = re.compile(r":\d+ \d+ (\w+) (\w+) (?:R\d+\0([^\0]+)|[A-Z])\0([^\0]+)")
_FETCH_FAILURES = (
    (
        "Authentication failed|could not read (User|Pass)|Permission denied|error: 40[13]",
        "access was refused",
    ),
    ("Host key verification", "the remote's host key is not known"),
    ("not appear to be a git repo|not found|No remote", "the remote repository was not found"),
    ("resolve host|connect|timed out", "the remote could not be reached"),
)


@dataclass(frozen=True)
class GitOptions:
    path: Path
    ref: str = "HEAD"
    project_dir: str = ""  # Relative to `path`.
    fetch: bool = False


class Repository:
    def __init__(self, options: GitOptions) -> None:
        self.options = options
        # The changes of one sweep share files and commits. Keys hold commit ids, so a moved ref is seen.
        self._read = lru_cache(maxsize=512)(self._output)
        self._history = lru_cache(maxsize=64)(self._read_history)
        self._docs = lru_cache(maxsize=64)(self._read_docs)

    def check(self) -> None:
        """Raises unless git runs, the folder is a repository, and the ref and the project are in it."""
        tip = self._tip()
        if self.options.project_dir and not any(n.startswith(self._project()) for n in self._files(tip)):
            raise HeadwaterError(
                f"{self.options.path} has no folder {self.options.project_dir!r} at {self.options.ref}. "
                "Set project_dir to the folder of dbt_project.yml, or leave it out."
            )

    def refresh(self) -> None:
        """Fetches, if the options ask for it. The working tree is left alone."""
        for cache in (self._read, self._history, self._docs):
            cache.cache_clear()
        if not self.options.fetch:
            return
        done = self._run("fetch", "--quiet", "--no-recurse-submodules", "--no-auto-gc", seconds=FETCH_SECONDS)
        if done.returncode:
            self._tip()
            # Git's own words may quote a URL with a token in it, so none of them are passed on.
            said = done.stderr.decode(errors="replace")
            cause = next((why for sign, why in _FETCH_FAILURES if re.search(sign, said)), "git gave an error")
            raise HeadwaterError(
                f"Could not fetch into {self.options.path}: {cause}. "
                "Make `git fetch` work there without a prompt, or turn fetch off."
            )

    def origin(self, clue: SqlChange) -> Origin:
        """Finds the commit that made a change, or says why none is named. It never raises."""
        file = posixpath.normpath(clue.file.replace("\\", "/"))
        if file.startswith(("/", "../")) or file in (".", "..") or not file.isprintable() or len(file) > 1000:
            return Origin(clue.file, why="the catalog names no file inside the dbt project")
        if origins.normalised(clue.before_sql) == origins.normalised(clue.after_sql):
            reason = NoCommitReason.UNCHANGED if clue.after_sql.strip() else NoCommitReason.NO_SQL
            return Origin(file, why=reason.value)
        try:
            tip = self._tip()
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
        docs = [doc for step in (edit, *merges) for doc in self._docs(step)]
        return Origin(path, edit.commit, *origins.documentation(edit, [m.commit for m in merges], docs))

    def _branch(self, tip: str, names: Sequence[str], *known: str) -> list[FileEdit]:
        """Returns a branch's edits of the file, which it may know by an earlier name."""
        return next(filter(None, (self._history(tip, name, *known) for name in names)), [])

    def _read_history(self, tip: str, path: str, *known: str) -> list[FileEdit]:
        """Reads the file's edits along first parents, newest first, short of the `known` commits."""
        top = self._read("rev-parse", "--show-cdup").strip()
        command = ("-C", top, "-c", f"mailmap.blob={self._tip()}:.mailmap", "log", *_LOG)
        steps: list[tuple[FileEdit, str, str]] = []
        while tip and len(steps) < MAX_EDITS:
            revisions = (f"--max-count={MAX_EDITS - len(steps)}", tip, *(f"^{sha}" for sha in known))
            log, tip = self._output(*command, *revisions, "--", path), ""
            for sha, written, landed, parents, author, email, subject, body, raw in _ENTRY.findall(log):
                if not (blobs := [change[:2] for change in _CHANGE.findall(raw) if change[3] == path]):
                    continue
                commit = Commit(sha, author, email, _time(written), subject, body.strip())
                edit = FileEdit(commit, _time(landed), tuple(parents.split()), path, None, None)
                old, new = blobs[0]
                if not edit.parents and "\nparent " in self._read("cat-file", "commit", sha).split("\n\n")[0]:
                    old = ""  # A shallow clone shows its oldest commit as adding every file.
                elif not old.strip("0") and (moved := self._moved_from(edit)):
                    tip, (old, path) = edit.parents[0], moved
                steps.append((edit, old, new))
                if tip:
                    break
        return self._with_texts(steps)

    def _moved_from(self, edit: FileEdit) -> tuple[str, str] | None:
        """Finds an added file's former blob and path. A model keeps its file name through any rewrite."""
        changes, name = self._changes(edit), posixpath.basename(edit.path)
        moved = [(old, source) for old, _, source, path in changes if source and path == edit.path]
        deleted = [(old, path) for old, new, _, path in changes if not new.strip("0")]
        return next(iter(moved or [pair for pair in deleted if posixpath.basename(pair[1]) == name]), None)

    def _changes(self, edit: FileEdit) -> list[tuple[str, str, str, str]]:
        """Returns the old blob, new blob, former path (if moved) and path of each file in the commit."""
        if not edit.parents:
            return []
        diff = self._read("diff-tree", "-r", "-M", *_RAW, edit.parents[0], edit.commit.sha, "--")
        return _CHANGE.findall(diff)

    def _read_docs(self, edit: FileEdit) -> list[FileEdit]:
        docs = [change for change in self._changes(edit) if change[3].endswith((".yml", ".yaml", ".md"))]
        steps = [(replace(edit, path=path), old, new) for old, new, _, path in docs[:MAX_EDITS]]
        return self._with_texts(steps)

    def _with_texts(self, steps: Sequence[tuple[FileEdit, str, str]]) -> list[FileEdit]:
        texts = self._texts({blob for _, *blobs in steps for blob in blobs})
        return [replace(edit, before=texts.get(old), after=texts.get(new)) for edit, old, new in steps]

    def _texts(self, blobs: set[str]) -> dict[str, str]:
        """Reads the blobs that exist and are text within the limit. An id of all zeros is an empty file."""
        texts = {blob: "" for blob in blobs if blob and not blob.strip("0")}
        if wanted := "".join(f"{blob}\n" for blob in sorted(blobs) if blob.strip("0")):
            listed = re.findall(r"(\w+) blob (\d+)", self._read("cat-file", "--batch-check", feed=wanted))
            sizes = {blob: int(size) for blob, size in listed if int(size) <= MAX_BYTES}
            data, end = self._run("cat-file", "--batch", feed="\n".join([*sizes, ""])).stdout, 0
            for blob, size in sizes.items():
                start = end + len(f"{blob} blob {size}\n")
                if (text := decode_text(data[start : start + size])) is not None:
                    texts[blob] = origins.normalised(text)
                end = start + size + 1
        return texts

    def _candidates(self, tip: str, file: str) -> list[str]:
        """Lists where in the repository the project's file may be, or may have been."""
        project = self._project()
        if self.options.project_dir:
            return [project + file]
        inside = [name for name in self._files(tip) if name.startswith(project)]
        for mark in ("dbt_project.yml", file):
            if roots := [name.removesuffix(mark) for name in inside if f"/{name}".endswith(f"/{mark}")]:
                return [root + file for root in roots]
        return [project + file]

    def _project(self) -> str:
        """Returns the configured folder, from the top of the repository, ready to put before a path."""
        prefix = self._read("rev-parse", "--show-prefix").removesuffix("\n")
        folder = posixpath.normpath(prefix + self.options.project_dir.replace("\\", "/").strip("/"))
        return "" if folder == "." else f"{folder}/"

    def _files(self, tip: str) -> list[str]:
        return self._read("ls-tree", "-r", "-z", "--name-only", "--full-tree", tip).split("\0")

    def _tip(self) -> str:
        path, ref = self.options.path, self.options.ref
        # A fetch moves no local branch, so what it brings is on the branch's upstream.
        for name in [f"{ref}@{{upstream}}", ref] if self.options.fetch else [ref]:
            done = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
            if not done.returncode:
                return done.stdout.decode().strip()
        if b"dubious ownership" in done.stderr:
            raise HeadwaterError(
                f"{path} belongs to another user. Change its owner, or add it to safe.directory."
            )
        if b"not a git repository" in done.stderr or b"cannot change to" in done.stderr:
            raise HeadwaterError(
                f"{path} is not a git repository. Clone the dbt repository there, or fix the path."
            )
        raise HeadwaterError(f"{path} has no commit {ref!r}. Set ref to the branch that is deployed.")

    def _output(self, *arguments: str, feed: str = "") -> str:
        done = self._run(*arguments, feed=feed)
        if done.returncode:
            raise HeadwaterError(
                f"git could not read {self.options.path}. Run `git fsck` there, or clone it again."
            )
        return done.stdout.decode(errors="replace")

    def _run(
        self, *arguments: str, feed: str = "", seconds: float = READ_SECONDS
    ) -> subprocess.CompletedProcess[bytes]:
        command, pipe = ["git", "-C", str(self.options.path), *arguments], subprocess.PIPE
        env = {name: value for name, value in os.environ.items() if not _INHERITED.match(name)} | _ENVIRONMENT
        try:
            # In a session of its own, ssh finds no terminal to ask on, and ends together with git.
            git = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
            )
        except OSError as error:
            raise HeadwaterError(
                f"git could not be run ({error.strerror}). Install git 2.31 or later."
            ) from None
        with git:
            try:
                out, said = git.communicate(feed.encode(), seconds)
            except subprocess.TimeoutExpired:
                if hasattr(os, "killpg"):
                    os.killpg(git.pid, signal.SIGTERM)
                git.kill()
                raise HeadwaterError(
                    f"git took over {seconds:g} seconds in {self.options.path}. Check its disk and remote."
                ) from None
        return subprocess.CompletedProcess(command, git.returncode, out, said)


def _time(seconds: str) -> datetime:
    return datetime.fromtimestamp(min(int(seconds), 2**35), UTC)
