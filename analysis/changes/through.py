"""Compares a model's SQL through the models that changed with it, so that logic that only moved is no edit.

If `a` read `raw` with a filter, and now reads a new `b` that has the filter, then `b`'s query is put in the
place of its name. What still differs after that is the real edit.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.changes.pair import Pair
from analysis.changes.versions import ProjectVersion
from analysis.graph.derived import sql_context
from analysis.sql.algorithms import reachable
from analysis.sql.compare import compare_definitions
from analysis.sql.edits import code
from analysis.sql.results import Difference, UnreadableSqlError
from analysis.sql.rewrites import differ_only_in_tables, pasted_models
from analysis.sql.volatile import volatile_calls

_MOST_INLINED = 40
_MOST_EDITED = 8  # Of the models upstream that were there before, and may share logic with it.
_MOST_SEARCHED = 300  # Of the nearest tables upstream, for those that were edited too.
_WORD = re.compile(r"\w+")
_INCREMENTAL_BLOCK = re.compile(r"\{%[^%]*\bis_incremental\b.*?(?:\{%[-+]?\s*endif|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Comparison:
    differences: tuple[Difference, ...]
    through: frozenset[str] = frozenset()  # The models that were read as their SQL.
    doubt: str = ""  # Why the same SQL, spread over those, may not give the same result.

    @property
    def lines(self) -> int:
        return len(self.differences) + bool(self.doubt)


def compared(pair: Pair, old: str, new: str) -> Comparison:
    """Compares two texts of the pair's SQL in the way that says most. Raises UnreadableSqlError."""
    return _Search(pair, old, new).best()


class _Search:
    def __init__(self, pair: Pair, old: str, new: str) -> None:
        self.node, self.name = pair.node, pair.after.name
        self.dialect = sql_context(pair.after, pair.node).dialect
        self.was, self.now = (
            ProjectVersion(side, pair.after, self.dialect) for side in (pair.before, pair.after)
        )
        # An edit to an ephemeral model is told on that model, once the catalog has it as its reader does.
        ephemerals, still_pasted = self.now.pasted_in(self.node, new), pasted_models(new, self.dialect)
        ephemerals |= {k: v for k, v in self.was.pasted_in(self.node, old).items() if k not in still_pasted}
        self.old, self.new = (
            self.was.read(self.node, old, ephemerals),
            self.now.read(self.node, new, ephemerals),
        )

    def best(self) -> Comparison:
        best = direct = self._compared(frozenset())
        if not direct.differences or urns.entity_type(self.node) != AssetType.DATASET:
            return direct
        tried = {direct.through}
        for inlined, is_better in self._attempts():
            if inlined not in tried and len(inlined) <= _MOST_INLINED:
                tried.add(inlined)
                with suppress(UnreadableSqlError):
                    found = self._compared(inlined)
                    if not found.lines:
                        return found
                    if is_better(found, best):
                        best = found
        return best

    def _attempts(self) -> Iterator[tuple[frozenset[str], Callable[[Comparison, Comparison], bool]]]:
        """Yields sets of models to read through, each with a test of whether that tells the edit better."""

        def says_more(found: Comparison, best: Comparison) -> bool:
            """Whether it is shorter, or shows what is in a model that has come or gone in another's place."""
            before, after = (min(map(len, self._unshared(each.through))) for each in (best, found))
            return found.lines < best.lines or (after < before and any(map(self._is_lone, found.through)))

        changed = self._aligned(frozenset(), self._is_changed)
        yield changed, says_more
        # A ref that is only pointed at another table is that edit, whatever the other table holds.
        if any(self._unshared(changed)) and (changed or not self._is_repointed()):
            whole = self._aligned(changed, bool)
            if not any(self._unshared(whole)):
                yield whole, says_more
                changed = whole
        # SQL that a macro writes anew from an upstream's columns has neither taken logic nor given any.
        is_edited = self.was.template(self.node) != self.now.template(self.node)
        if not self.now.template(self.node).strip():
            is_edited = self._is_changed(self.node)
        edited = self._edited_with(changed) if is_edited else {}
        if not edited:
            return

        def absorbs_an_edit(found: Comparison, best: Comparison) -> bool:
            """Whether an edit here and one upstream have become a single one."""
            apart = best.lines + sum(map(len, edited.values()))
            is_absorbed = not _gists(best.differences) <= _gists(found.differences)
            return is_absorbed and found.lines < apart

        # One model alone may have taken the logic, while the others have edits of their own.
        for models in (*([model] for model in islice(edited, 3)), list(edited)):
            between = reachable(models, self._readers.__getitem__)
            yield self._aligned(changed.union(between), self._is_changed), absorbs_an_edit

    def _is_repointed(self) -> bool:
        return differ_only_in_tables(self.old.text, self.new.text, self.dialect)

    def _compared(self, inlined: frozenset[str]) -> Comparison:
        was, now = self.was.opened(self.old, inlined)[0], self.now.opened(self.new, inlined)[0]
        before, after = (
            self.was.definition(self.node, self.old, was),
            self.now.definition(self.node, self.new, now),
        )
        found = Comparison(compare_definitions(before, after, self.dialect), frozenset(was | now))
        if not found.through:
            return found
        # The filter by which an incremental model reads itself is part of its being incremental.
        sides = ((self.was, was), (self.now, now))
        growing = [
            self.name(node).lower() for side, nodes in sides for node in nodes if side.history_kept(node)
        ]
        kept = (each for each in found.differences if not _is_filter_on(each, growing))
        return replace(found, differences=tuple(kept), doubt=self._doubt(was, now))

    def _doubt(self, was: set[str], now: set[str]) -> str:
        sides = ((self.was, self.old, sorted(was)), (self.now, self.new, sorted(now)))
        for side, _, nodes in sides:
            for node in nodes:
                if reason := side.history_kept(node):
                    return f"{code(self.name(node))} {reason}"
        built = [
            (side.history_kept(self.node), _incremental_parts(side.template(self.node))) for side, *_ in sides
        ]
        if built[0] != built[1]:
            return "what it does on an incremental run has changed too"
        # A model's query is run once for all its readers, and at another time than theirs.
        runs_as_one = all(side.is_ephemeral(node) for side, _, nodes in sides for node in nodes)
        calls: list[Counter[tuple[str, str]]] = []
        for side, root, nodes in sides:
            calls.append(Counter())
            for node, model in ((self.node, root), *((node, side.model(node)) for node in nodes)):
                per_row, per_query = volatile_calls(model.text, self.dialect) if model else ([], [])
                if per_row and node != self.node:
                    return f"{code(self.name(node))} uses {code(per_row[0])}"
                calls[-1].update((node, call) for call in (*per_row, *(() if runs_as_one else per_query)))
        moved = (calls[0] - calls[1]) + (calls[1] - calls[0])
        return f"{code(min(moved)[1])} is no longer evaluated where it was" if moved else ""

    def _unshared(self, inlined: frozenset[str]) -> tuple[set[str], set[str]]:
        """Returns the tables at which only the old version ends, and those at which only the new one does."""
        was, now = self.was.opened(self.old, inlined)[1], self.now.opened(self.new, inlined)[1]
        return was - now, now - was

    def _aligned(self, inlined: frozenset[str], may_open: Callable[[str], bool]) -> frozenset[str]:
        """Reads through more models, the last built first, until both versions end at the same tables."""
        while len(inlined) <= _MOST_INLINED:
            sides = list(zip((self.was, self.now), self._unshared(inlined), strict=True))
            ends = [
                (side, node) for side, nodes in sides for node in nodes if node not in (*inlined, self.node)
            ]
            above = set().union(*(side.ancestors(node) for side, node in ends))
            closed = {node for side, node in ends if may_open(node) and side.model(node)}
            if not (opening := closed - above or {node for node in closed if self._is_lone(node)}):
                break
            inlined |= opening
        return inlined

    def _is_lone(self, node: str) -> bool:
        return bool(self.was.sql(node)) != bool(self.now.sql(node))

    def _is_changed(self, node: str) -> bool:
        was, now = ([sql.written or sql.text for sql in side.sql(node)] for side in (self.was, self.now))
        return was != now

    @cached_property
    def _readers(self) -> dict[str, list[str]]:
        """Maps the nearest tables upstream in either version, nearest first, to their readers among them."""
        readers: dict[str, list[str]] = {}
        waiting = [self.node]
        for node in islice(waiting, _MOST_SEARCHED):
            for up in dict.fromkeys([*self.was.upstreams(node), *self.now.upstreams(node)]):
                if up != self.node:
                    waiting += [] if up in readers else [up]
                    readers.setdefault(up, []).extend([] if node == self.node else [node])
        return readers

    def _edited_with(self, inlined: frozenset[str]) -> dict[str, tuple[Difference, ...]]:
        """Finds the edits of the models upstream that gained words which this one lost, or the reverse."""
        lost, gained = _words_moved(self.old.text, self.new.text)
        found: dict[str, tuple[Difference, ...]] = {}
        for node in islice(filter(self._is_changed, self._readers), _MOST_INLINED):
            texts = ["\n".join(sql.text for sql in side.sql(node)) for side in (self.was, self.now)]
            gone, come = _words_moved(*texts)
            # A column that is renamed there is named anew here.
            if not (node in inlined or gone & gained or come & lost or gained & _new_names(*texts)):
                continue
            lost, gained = lost | gone, gained | come
            if node not in inlined and (old := self.was.model(node)) and (new := self.now.model(node)):
                with suppress(UnreadableSqlError):
                    versions = self.was.definition(node, old), self.now.definition(node, new)
                    if differences := compare_definitions(*versions, self.dialect):
                        found[node] = differences
            if len(found) == _MOST_EDITED:
                break
        return found


def _words_moved(old: str, new: str) -> tuple[set[str], set[str]]:
    """Returns the words that a text has fewer of, and those that it has more of."""
    was, now = (Counter(_WORD.findall(text.lower())) for text in (old, new))
    return set(was - now), set(now - was)


def _new_names(old: str, new: str) -> set[str]:
    was, now = (set(re.findall(r"\bas\W+([a-z_]\w*)", text.lower())) for text in (old, new))
    return now - was if old else set()


def _gists(differences: tuple[Difference, ...]) -> set[tuple[object, ...]]:
    return {
        (each.kind, each.column, *(() if each.column else (each.before, each.after))) for each in differences
    }


def _is_filter_on(difference: Difference, tables: list[str]) -> bool:
    comes_or_goes = difference.kind == "filter_changed" and None in (difference.before, difference.after)
    return comes_or_goes and not set(tables).isdisjoint(
        _WORD.findall((difference.before or difference.after or "").lower())
    )


def _incremental_parts(template: str) -> list[list[str]]:
    return [block.lower().split() for block in _INCREMENTAL_BLOCK.findall(template)]
