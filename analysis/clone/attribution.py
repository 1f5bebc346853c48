"""Tells which edit to a macro, a var, a package or an ephemeral model made a change that the catalog shows.

Nothing says which commit was deployed, so an edit must show the change. If `amount / 100` became
`amount / 10`, that is an edit which took out `100` and put in `10`.
"""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple

from analysis.clone import Role, Source
from analysis.evidence.origins import FileEdit, NoCommitReason, SqlChange

# The longest that a commit is taken to need to reach the catalog: a nightly run, and a long weekend.
DEPLOY_LAG = timedelta(days=4)

_WORD = re.compile(r"\d{4}-\d\d-\d\d|\d+\.\d+|\w+|[<>!]=|<>|[-+*/%<>=]")
_LITERAL = re.compile(r"'[^']*'|\b\d[\d.]*")
_FILLER = frozenset({"as", "select", "from", "cast"})  # DataHub's formatter adds these, too.


class DefinitionEdit(NamedTuple):
    """What one commit did to one definition."""

    edit: FileEdit
    key: str
    before: Source | None
    after: Source | None


class _Shift(NamedTuple):
    gained: set[str]
    lost: set[str]

    @staticmethod
    @lru_cache(maxsize=1024)  # The many changes of one model share their texts.
    def between(before: str, after: str) -> "_Shift":
        old, new = (Counter(_WORD.findall(text.casefold().replace("!=", "<>"))) for text in (before, after))
        return _Shift(set(new - old) - _FILLER, set(old - new) - _FILLER)


def explaining_edit(
    edits: Sequence[DefinitionEdit], clue: SqlChange, is_volatile: bool
) -> DefinitionEdit | NoCommitReason:
    """Picks among the edits, newest first, to what the asset uses.

    `is_volatile` says that its SQL can change with no edit at all, so that nearness in time proves nothing.
    """
    edits = [one for one in edits if one.edit.landed_at <= clue.seen_at]
    change = _change_shift(clue)
    shifts = [_Shift.between(*(s.code if s else "" for s in (one.before, one.after))) for one in edits]
    is_recent = [clue.seen_at - one.edit.landed_at <= DEPLOY_LAG for one in edits]
    compiled = clue.node.compiled if clue.node else ("", "")
    deploy = _Shift.between(*compiled)
    fitting = [n for n, shift in enumerate(shifts) if _fits(change, shift, shifts[n:])]
    fitting = [n for n in fitting if _is_in_deploy(edits[n], deploy)]
    if recent := [n for n in fitting if is_recent[n]]:
        return _best([(edits[n], shifts[n]) for n in recent], change)
    opaque = [one for n, one in enumerate(edits) if is_recent[n] and _is_opaque(one, shifts[n], compiled[1])]
    # A change of nothing but values is what `--vars` makes, and an edit that made it would show them.
    if opaque and not (is_volatile or _differ_only_in_values(*compiled)):
        is_single = len({one.edit.commit.sha for one in opaque}) == 1
        return opaque[0] if is_single else NoCommitReason.SEVERAL
    old = []
    for n in fitting:
        later = [shifts[m] for m in range(n) if edits[m].key == edits[n].key and not is_recent[m]]
        is_both_ways = change.gained & shifts[n].gained and change.lost & shifts[n].lost
        is_whole = change.gained <= shifts[n].gained and change.lost <= shifts[n].lost and edits[n].before
        is_taken_back = any(s.lost & change.gained and s.gained & change.lost for s in later)
        if (is_both_ways and not is_taken_back) or (is_whole and not (later or is_volatile)):
            old.append((edits[n], shifts[n]))
    return _best(old, change) if old else NoCommitReason.ELSEWHERE


def _change_shift(clue: SqlChange) -> _Shift:
    """Returns the words that this change, of all those in its deploy, put in and took out."""
    shift = _Shift.between(" ".join(clue.lost), " ".join(clue.gained))
    return shift if any(shift) or not clue.node else _Shift.between(*clue.node.compiled)


def _fits(change: _Shift, edit: _Shift, up_to_it: Sequence[_Shift]) -> bool:
    """Whether the edit brings what came, and it or an earlier one removes what went."""
    if change.gained and edit.gained:
        removes = any(change.lost & earlier.lost for earlier in up_to_it)
        return bool(change.gained & edit.gained) and (removes or not (change.lost and edit.lost))
    return bool(change.lost & edit.lost)


def _best(edits: Sequence[tuple[DefinitionEdit, _Shift]], change: _Shift) -> DefinitionEdit | NoCommitReason:
    scores = [(len(change.gained & shift.gained), len(change.lost & shift.lost)) for _, shift in edits]
    (first, shift), *rivals = (
        pair for pair, score in zip(edits, scores, strict=True) if score == max(scores)
    )
    # An edit that was reverted and made again counts the last time.
    is_repeat = (
        other.edit.commit == first.edit.commit or (other.key, moved) == (first.key, shift)
        for other, moved in rivals
    )
    return first if all(is_repeat) else NoCommitReason.SEVERAL


@lru_cache(maxsize=16)
def _differ_only_in_values(before: str, after: str) -> bool:
    return _LITERAL.sub("", before) == _LITERAL.sub("", after) != ""


def _is_in_deploy(edit: DefinitionEdit, deploy: _Shift) -> bool:
    """Whether most of what the edit did to plain SQL shows in how the whole compiled SQL changed."""
    shift = _Shift.between(*(source.sql if source else "" for source in (edit.before, edit.after)))
    words, shown = (shift.gained, deploy.gained) if shift.gained else (shift.lost, deploy.lost)
    return not words or 2 * len(words & shown) > len(words)


def _is_opaque(edit: DefinitionEdit, shift: _Shift, compiled: str) -> bool:
    """Whether it can change compiled SQL without its words showing there, as a new version or a flag can."""
    before, after = (source.logic if source else "" for source in (edit.before, edit.after))
    is_var = bool(edit.after and edit.after.definition.role is Role.VAR)
    return before != after and not (is_var and shift.gained & _Shift.between("", compiled).gained)
