"""Which commit made a change that the catalog shows, and whether anyone explained it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from analysis.evidence.people import Match

EXPLANATION_WORDS = 6
COMMENT_WORDS = 3

_LEXEME = re.compile(
    r"(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z)|\{#.*?(?:#\}|\Z))|(?P<string>'[^'\n]*')|[^'/{-]+|.", re.DOTALL
)
_TOKEN = re.compile(r"\d+\.\d+|\w+|[<>!]=|<>|[^\s\w,;'\"`]")
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\d_]{2,}")  # Chinese and Japanese put no spaces.
_REFERENCE = re.compile(
    r"(?<![\w&])[#!]\d+\b|https?://\S+/(?:pull|pullrequest|issues?|merge_requests|browse)/[\w-]+"
    r"|\b(?!(?:UTF|ISO|SHA|RFC|COVID|FY|TOP|UTC|GMT|Q\d|H\d)-)[A-Z][A-Z0-9]{1,9}-\d+\b"
)
_BOILERPLATE = re.compile(
    r"[\w-]+-(?:by|id):|this reverts commit|\(cherry picked|#|conflicts:|squashed commit of"
    r"|commit [0-9a-f]{7}|author:|date:|merge (?:remote-tracking )?branch",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    author: str
    email: str
    at: datetime
    subject: str
    body: str


@dataclass(frozen=True, slots=True)
class Origin:
    file: str
    commit: Commit | None = None
    documented: bool | None = None
    why: str = ""  # Why it counts as documented or not, or why no commit was found.
    datahub_user: Match | None = None
    slack_member: Match | None = None


@dataclass(frozen=True, slots=True)
class NodeClue:
    """What helps to trace a change that a dbt node's SQL, as it was written, does not explain."""

    package: str
    name: str
    adapter: str
    compiled: tuple[str, str]  # Before and after.
    has_changed_inputs: bool


@dataclass(frozen=True, slots=True)
class SqlChange:
    """What the catalog knows of one change. The SQL is dbt's raw text; either side may be empty."""

    file: str
    before_sql: str
    after_sql: str
    gained: tuple[str, ...]
    lost: tuple[str, ...]
    seen_at: datetime
    node: NodeClue | None = None


@dataclass(frozen=True, slots=True)
class FileEdit:
    """What one commit did to one file. A text is empty where there was no file, None where unknown."""

    commit: Commit
    landed_at: datetime  # The committer's date: a rebase keeps the author's.
    parents: tuple[str, ...]
    path: str
    before: str | None
    after: str | None


class NoCommitReason(StrEnum):
    """Why no commit is named, in the words of a card."""

    NO_SQL = "the catalog holds no SQL to compare with the file"
    UNCHANGED = "the file did not change; a macro, a variable or an upstream did"
    NO_FILE = "the clone has no such file"
    NOT_HELD = "the clone does not hold this change"
    CUT_OFF = "the clone's history is too shallow to show this change"
    REWRITTEN = "the branch was rewritten, or the clone is too shallow"
    ELSEWHERE = "no edit to the file explains this change"
    SEVERAL = "several commits could have made this change"


class _TokenShift(NamedTuple):
    """A run of tokens that the change made more or less frequent than `floor`, its lower count."""

    tokens: str
    gained: bool
    floor: int

    def count(self, sql: str | None) -> int:
        return _tokenised(sql or "").count(self.tokens)


def normalised(sql: str) -> str:
    """Normalise line ends and outer whitespace, which a checkout or dbt may have changed."""
    return sql.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()


def deployed_edits(history: Sequence[FileEdit], clue: SqlChange) -> Sequence[FileEdit] | NoCommitReason:
    """Find the edits in a history, newest first, that lead from the SQL before to the SQL after."""
    before, after = normalised(clue.before_sql), normalised(clue.after_sql)
    if not before:
        history = _since_rename(history)
    ends = [n for n, edit in enumerate(history) if edit.after == after and edit.before != after]
    # The same text may have landed twice: the last time before the sweep counts, else the first after it.
    ends.sort(key=lambda n: (1, -n) if history[n].landed_at > clue.seen_at else (0, n))
    for end in ends:
        for start in range(end, len(history)):
            if history[start].before == before:
                return history[end : start + 1]
    # The text before may never have been on this line. One that agrees with it on the fragments will do,
    # unless the clone holds it only later: then the change is a revert that the clone has not seen.
    shifts = _token_shifts(clue)
    if ends and shifts and all(edit.after != before for edit in history[: ends[0]]):
        for start, edit in enumerate(history[ends[0] :], ends[0]):
            if edit.before and all(shift.count(edit.before) == shift.count(before) for shift in shifts):
                return history[ends[0] : start + 1]
    return NoCommitReason.CUT_OFF if ends and history[-1].before is None else NoCommitReason.NOT_HELD


def deciding_edit(edits: Sequence[FileEdit], clue: SqlChange) -> FileEdit | NoCommitReason:
    """Return the one among `edits`, newest first, that made the clue's change."""
    if any(edit.before is None or edit.after is None for edit in edits):
        return NoCommitReason.CUT_OFF
    if not clue.after_sql.strip():
        return next((edit for edit in edits if not edit.after), NoCommitReason.ELSEWHERE)
    if shifts := _token_shifts(clue):
        best = max(edits, key=lambda edit: _score(edit, shifts), default=None)
        return best if best and any(_score(best, shifts)) else NoCommitReason.ELSEWHERE
    if not clue.before_sql.strip():
        is_new = not clue.lost and set(clue.gained) <= {_model_name(clue.file)}
        return next((edit for edit in edits if is_new and not edit.before), NoCommitReason.ELSEWHERE)
    fragments = (*clue.gained, *clue.lost)
    both = _tokenised(clue.before_sql) + _tokenised(clue.after_sql)
    if fragments and not any(_tokenised(fragment) in both for fragment in fragments):
        return NoCommitReason.ELSEWHERE
    code_edits = [edit for edit in edits if _tokenised(edit.before or "") != _tokenised(edit.after or "")]
    # One edit may drop a column while another adds a use of it, which leaves its count as it was.
    mentions = [_TokenShift(code, text in clue.gained, 0) for text in fragments if (code := _tokenised(text))]
    code_edits = [edit for edit in code_edits if any(_score(edit, mentions))] or code_edits
    return NoCommitReason.SEVERAL if len(code_edits) > 1 else next(iter(code_edits), NoCommitReason.ELSEWHERE)


def documentation(edit: FileEdit, merges: Sequence[Commit], docs: Sequence[FileEdit]) -> tuple[bool, str]:
    """Tell whether and how the commit, its `merges` or the `docs` edited with it explain a change."""
    for commit in (edit.commit, *merges):
        which = "commit message" if commit is edit.commit else "merge"
        lines = {line.strip(" \t*-") for line in commit.body.splitlines()} - {commit.subject}
        prose = (line for line in lines if not _BOILERPLATE.match(line))
        # A squash lists its commits' subjects, and six times "wip" explains nothing.
        words = {word for line in prose if len(found := _WORD.findall(line)) > 2 for word in found}
        if len(words) >= EXPLANATION_WORDS:
            return True, f"the {which} explains it"
        if reference := _REFERENCE.search(f"{commit.subject}\n{commit.body}"):
            named = reference[0] if len(reference[0]) <= 20 else "a ticket or pull request"
            return True, f"the {which} refers to {named}"
    for doc in docs:
        if _describes(doc, _model_name(edit.path)):
            return True, f"{PurePosixPath(doc.path).name} was updated with it"
    old = edit.before or ""
    for comment in _comments(edit.after or "") - _comments(old):
        switched_off = _tokenised(comment) in _tokenised(old)
        if len(_WORD.findall(comment)) >= COMMENT_WORDS and not switched_off and "noqa" not in comment:
            return True, "a comment was added to the SQL"
    return False, "no explanation, ticket, docs or SQL comment came with it"


def _since_rename(history: Sequence[FileEdit]) -> Sequence[FileEdit]:
    """Cut the history at the last rename, since a renamed model is a new asset made by that commit."""
    for n, older in enumerate(history[1:]):
        if _model_name(older.path) != _model_name(history[n].path):
            return [*history[:n], replace(history[n], before="")]
    return history


def _token_shifts(clue: SqlChange) -> list[_TokenShift]:
    """Find the fragments whose count the change moved or, failing that, their single tokens."""
    before, after = _tokenised(clue.before_sql), _tokenised(clue.after_sql)
    whole: set[tuple[str, bool]] = set()
    parts: set[tuple[str, bool]] = set()
    for fragments, gained, holder in ((clue.gained, True, after), (clue.lost, False, before)):
        for fragment in fragments:
            code = _tokenised(fragment)
            whole.add((code if code in holder else _tokenised(f"'{fragment}'"), gained))
            # A number that the file does not hold comes from a variable or a macro.
            if all(f" {token} " in holder for token in code.split() if token[0].isdigit()):
                parts.update((f" {token} ", gained) for token in code.split() if token not in "().")
    for runs in (whole, parts):
        shifts = []
        for tokens, gained in sorted(runs):
            was, now = before.count(tokens), after.count(tokens)
            if tokens and (now > was if gained else now < was):
                shifts.append(_TokenShift(tokens, gained, min(was, now)))
        if shifts:
            return shifts
    return []


def _score(edit: FileEdit, shifts: Sequence[_TokenShift]) -> tuple[int, int, int]:
    """Count the shifts that the edit moves the right way, first introduces, and last removes."""
    moved = brought = removed = 0
    for shift in shifts:
        was, now = shift.count(edit.before), shift.count(edit.after)
        moved += now > was if shift.gained else now < was
        brought += shift.gained and was <= shift.floor < now
        removed += not shift.gained and now <= shift.floor < was
    return moved, brought, removed


@lru_cache(maxsize=256)
def _tokenised(sql: str) -> str:
    """Return the tokens, each between spaces of its own, without comments, quotes, layout or case.

    No parser is used because the text is a Jinja template, and a fragment is no statement.
    """
    pieces = (
        lexeme[0] if lexeme["string"] else " " if lexeme["comment"] else lexeme[0].casefold()
        for lexeme in _LEXEME.finditer(sql)
    )
    tokens = _TOKEN.findall("".join(pieces).replace("!=", "<>"))
    return "".join(f" {token} " for token in tokens if token != "as")


def _comments(sql: str) -> set[str]:
    found = (lexeme["comment"] for lexeme in _LEXEME.finditer(sql))
    return {" ".join(comment.strip("-/*{#}").split()) for comment in found if comment}


def _model_name(path: str) -> str:
    return PurePosixPath(path.replace("\\", "/")).stem


def _describes(doc: FileEdit, model: str) -> bool:
    """Tell whether the edit adds prose about the model: a new test or a neighbour's description is none."""
    old = set(_prose(doc.path, doc.before or "", model))
    return any(line not in old for line in _prose(doc.path, doc.after or "", model))


def _prose(path: str, text: str, model: str) -> Iterator[str]:
    lines = [line for line in text.splitlines() if line.strip()]
    name = re.escape(model)
    if path.endswith(".md"):
        inside = False
        for line in lines:
            named = bool(re.search(rf"(?<!\w){name}(?![^\W_])", line))
            if re.match(r"\s*(#|\{%-?\s*(end)?docs)", line):
                inside = named
            elif inside or named or _model_name(path) == model:
                yield line.strip()
        return
    entry = description = None  # The indentation of each, while inside it.
    for line in lines:
        depth, content = len(line) - len(line.lstrip()), line.strip()
        if description is not None and depth > description:
            yield content
            continue
        description = None
        if entry is None or (depth <= entry and not content.startswith("#")):
            entry = depth if re.match(rf"-\s+name:\s*['\"]?{name}['\"]?\s*(#|$)", content) else None
        elif content.startswith("description:"):
            description = depth
            if _WORD.search(said := content.removeprefix("description:")):
                yield said.strip()
