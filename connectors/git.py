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
from analysis.evidence.origins import Commit, FileEdit
from connectors.files.text import decode_text

READ_SECONDS = 20
FETCH_SECONDS = 120
MAX_EDITS = 300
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
        self.blobs = lru_cache(maxsize=4)(self._read_blobs)
        self.docs = lru_cache(maxsize=64)(self._read_docs)

    def check(self) -> None:
        """Raises unless git runs, the folder is a repository, and the ref and the project are in it."""
        tip = self.tip()
        if self.options.project_dir and not any(n.startswith(self.project_folder()) for n in self.blobs(tip)):
            raise HeadwaterError(
                f"{self.options.path} has no folder {self.options.project_dir!r} at {self.options.ref}. "
                "Set project_dir to the folder of dbt_project.yml, or leave it out."
            )

    def refresh(self) -> None:
        """Fetches, if the options ask for it. The working tree is left alone."""
        for cache in (self._read, self.docs):
            cache.cache_clear()
        if not self.options.fetch:
            return
        done = self._run("fetch", "--quiet", "--no-recurse-submodules", "--no-auto-gc", seconds=FETCH_SECONDS)
        if done.returncode:
            self.tip()
            # Git's own words may quote a URL with a token in it, so none of them are passed on.
            said = done.stderr.decode(errors="replace")
            cause = next((why for sign, why in _FETCH_FAILURES if re.search(sign, said)), "git gave an error")
            raise HeadwaterError(
                f"Could not fetch into {self.options.path}: {cause}. "
                "Make `git fetch` work there without a prompt, or turn fetch off."
            )

    def log(
        self, tip: str, known: Sequence[str], paths: Sequence[str], most: int
    ) -> list[tuple[FileEdit, list[tuple[str, str, str]]]]:
        """Lists the paths' commits along first parents, with each file's old blob, new blob and path."""
        top = self._read("rev-parse", "--show-cdup").strip()
        command = ("-C", top, "-c", f"mailmap.blob={self.tip()}:.mailmap", "log", *_LOG)
        log = self._output(*command, f"--max-count={most}", tip, *(f"^{sha}" for sha in known), "--", *paths)
        entries = []
        for sha, written, landed, parents, author, email, subject, body, raw in _ENTRY.findall(log):
            commit = Commit(sha, author, email, _time(written), subject, body.strip())
            edit = FileEdit(commit, _time(landed), tuple(parents.split()), "", None, None)
            entries.append((edit, [(old, new, path) for old, new, _, path in _CHANGE.findall(raw)]))
        return entries

    def has(self, commit: str) -> bool:
        return not self._run("cat-file", "-e", f"{commit}^{{commit}}").returncode

    def is_cut_off(self, edit: FileEdit) -> bool:
        """Whether it is the oldest commit of a shallow clone, which shows as adding every file."""
        header = "" if edit.parents else self._read("cat-file", "commit", edit.commit.sha).split("\n\n")[0]
        return "\nparent " in header

    def is_ancestor(self, earlier: str, later: str) -> bool:
        return not self._run("merge-base", "--is-ancestor", earlier, later).returncode

    def renames(self, earlier: str, later: str) -> dict[str, str]:
        """Maps the former path of each file that was moved between two commits to its new one."""
        changes = _CHANGE.findall(self._read("diff-tree", "-r", "-M", *_RAW, earlier, later, "--"))
        return {source: path for _, _, source, path in changes if source}

    def changes(self, edit: FileEdit) -> list[tuple[str, str, str, str]]:
        """Returns the old blob, new blob, former path (if moved) and path of each file in the commit."""
        if not edit.parents:
            return []
        diff = self._read("diff-tree", "-r", "-M", *_RAW, edit.parents[0], edit.commit.sha, "--")
        return _CHANGE.findall(diff)

    def _read_docs(self, edit: FileEdit) -> list[FileEdit]:
        docs = [change for change in self.changes(edit) if change[3].endswith((".yml", ".yaml", ".md"))]
        steps = [(replace(edit, path=path), old, new) for old, new, _, path in docs[:MAX_EDITS]]
        return self.with_texts(steps)

    def with_texts(self, steps: Sequence[tuple[FileEdit, str, str]]) -> list[FileEdit]:
        """Gives each edit the texts of its old and new blob."""
        texts = self.texts({blob for _, *blobs in steps for blob in blobs})
        return [replace(edit, before=texts.get(old), after=texts.get(new)) for edit, old, new in steps]

    def texts(self, blobs: set[str], max_bytes: int = MAX_BYTES) -> dict[str, str]:
        """Reads the blobs that exist and are text within the limit. An id of all zeros is an empty file."""
        texts = {blob: "" for blob in blobs if blob and not blob.strip("0")}
        if wanted := "".join(f"{blob}\n" for blob in sorted(blobs) if blob.strip("0")):
            listed = re.findall(r"(\w+) blob (\d+)", self._read("cat-file", "--batch-check", feed=wanted))
            sizes = {blob: int(size) for blob, size in listed if int(size) <= max_bytes}
            data, end = self._bytes("cat-file", "--batch", feed="\n".join([*sizes, ""])), 0
            for blob, size in sizes.items():
                start = end + len(f"{blob} blob {size}\n")
                if (text := decode_text(data[start : start + size])) is not None:
                    texts[blob] = origins.normalised(text)
                end = start + size + 1
        return texts

    def project_folder(self) -> str:
        """Returns the configured folder, from the top of the repository, ready to put before a path."""
        prefix = self._read("rev-parse", "--show-prefix").removesuffix("\n")
        folder = posixpath.normpath(prefix + self.options.project_dir.replace("\\", "/").strip("/"))
        return "" if folder == "." else f"{folder}/"

    def _read_blobs(self, commit: str) -> dict[str, str]:
        """Maps the path of each regular file in the commit to its blob."""
        listing = self._output("ls-tree", "-r", "-z", "--full-tree", commit)
        return {path: blob for blob, path in re.findall(r"(?:^|\0)100\d+ blob (\w+)\t([^\0]+)", listing)}

    def branch(self) -> str:
        """Names what is watched, which for `HEAD` is the branch that is checked out."""
        done = self._run("symbolic-ref", "--quiet", "--short", "HEAD") if self.options.ref == "HEAD" else None
        return (done.stdout.decode(errors="replace").strip() if done else "") or self.options.ref

    def tip(self) -> str:
        """Returns the commit that the watched branch is at."""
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
        return self._bytes(*arguments, feed=feed).decode(errors="replace")

    def _bytes(self, *arguments: str, feed: str = "") -> bytes:
        done = self._run(*arguments, feed=feed)
        if done.returncode:
            raise HeadwaterError(
                f"git could not read {self.options.path}. Run `git fsck` there, or clone it again."
            )
        return done.stdout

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
