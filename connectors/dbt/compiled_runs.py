"""Tells what an edit did to a model's compiled SQL from what its two runs of dbt did."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from difflib import SequenceMatcher
from typing import NamedTuple

from jinja2 import nodes

from connectors.dbt.layout import template_tree, token_spans, tokens
from connectors.dbt.model_code import ModelCode

_DATE = re.compile(r"(?<!\d)([12]\d{3})-?([01]\d)-?([0-3]\d)(?:[T ]?\d[\d:.+Z]+)?")
_RUN_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RUN_NAMES = frozenset({"is_incremental", "should_full_refresh", "target", "env_var", "flags"})
_EXACT_UP_TO = 3000  # Tokens. Beyond that, the matcher skips the commonest ones to stay quick.


class CompiledRun(NamedTuple):
    sql: str
    code: ModelCode
    target: tuple[str, ...]  # The database and schema.
    time: datetime | None


class Aligned(NamedTuple):
    old: str  # The new SQL, with only those of the old one's differences that no run explains.
    new: str
    is_sure: bool  # Whether an edit to any var would show.


def aligned(old: CompiledRun, new: CompiledRun, is_code_edited: bool) -> Aligned:
    """Makes the old SQL agree with the new wherever the clock, the target or a run's branch differs."""
    was, now = token_spans(old.sql), token_spans(new.sql)
    # Where the runs took other branches, an edit shows only if it puts one value in place of another.
    by_branch = not is_code_edited and _blocks_shown(new.code, old.sql) != _blocks_shown(new.code, new.sql)
    is_sure = all(shows_every_block(run.code, run.sql) for run in (old, new))
    pieces, at = [], 0
    for start, end, first, last in _differences([t[0] for t in was], [t[0] for t in now]):
        gone, come = [token[0] for token in was[start:end]], [token[0] for token in now[first:last]]
        if by_branch and not len(gone) == len(come) == 1:
            continue
        by_run = _is_by_run(" ".join(gone), " ".join(come), old, new)
        is_sure &= by_run is not None
        if by_run is False:
            begins = now[first].start() if first < len(now) else len(new.sql)
            pieces += [new.sql[at:begins], "\n" * (first == len(now))]
            put_back = old.sql[was[start].start() : was[end - 1].end()] if gone else ""
            pieces.append(put_back if len(gone) == len(come) == 1 else f" {put_back} ")
            at = now[last - 1].end() if come else begins
    return Aligned("".join([*pieces, new.sql[at:]]), new.sql, is_sure)


def _differences(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """Yields the ranges of tokens that differ. A date or a run's id is a range of its own."""
    shapes = ([_DATE.sub("0", _RUN_ID.sub("0", word)) for word in side] for side in (old, new))
    matcher = SequenceMatcher(None, next(shapes), next(shapes), autojunk=len(new) > _EXACT_UP_TO)
    for kind, start, end, first, last in matcher.get_opcodes():
        if kind != "equal":
            yield start, end, first, last
        else:
            pairs = zip(range(start, end), range(first, last), strict=True)
            yield from ((a, a + 1, b, b + 1) for a, b in pairs if old[a] != new[b])


def shows_every_block(code: ModelCode, sql: str) -> bool:
    """Says whether compiled SQL has every block that only some runs take."""
    return all(_blocks_shown(code, sql))


def _blocks_shown(code: ModelCode, sql: str) -> list[int]:
    text = " ".join(tokens(sql))
    return [text.count(block) for source in code.sources for block in _run_blocks(source)]


def _run_blocks(template: str) -> Iterator[str]:
    """Yields the longest text of each branch that depends on the run."""
    tree = template_tree(template)
    for branch in tree.find_all(nodes.If) if tree else ():
        for body in (branch.body, branch.else_) if _tests_run(branch.test) else ():
            texts = (text.data for node in body for text in node.find_all(nodes.TemplateData))
            # Without a first or last quote, which a tag's value may share.
            blocks = (" ".join(tokens(part)) for text in texts for part in text.split("'"))
            if block := max(blocks, key=len, default=""):
                yield block


def _tests_run(test: nodes.Node) -> bool:
    if isinstance(test, nodes.Getattr) and test.attr in ("type", "WHICH"):
        return False  # The warehouse and the command are the same on both sides.
    if isinstance(test, nodes.Name):
        return test.name in _RUN_NAMES
    return any(map(_tests_run, test.iter_child_nodes()))


def _is_by_run(gone: str, come: str, old: CompiledRun, new: CompiledRun) -> bool | None:
    """Says whether the runs explain a difference. None means that they may, and so may a var."""
    if new.code.reads_run:
        names = "|".join(map(re.escape, sorted({*old.target, *new.target}, key=len, reverse=True)))
        gone, come = (re.sub(rf"\b(?:{names})\b", "_", text) if names else text for text in (gone, come))
    if new.code.reads_clock:
        gone, come = _RUN_ID.sub("_", gone), _RUN_ID.sub("_", come)
    if gone == come:
        return True
    if not new.code.reads_clock or _DATE.sub("_", gone) != _DATE.sub("_", come):
        return False
    moves = [
        _is_clock(*pair, old, new) for pair in zip(_DATE.finditer(gone), _DATE.finditer(come), strict=False)
    ]
    return False if False in moves else None if None in moves else True


def _is_clock(was: re.Match[str], now: re.Match[str], old: CompiledRun, new: CompiledRun) -> bool | None:
    """Says whether a date moved as far as the time between the runs."""
    if was[0] == now[0]:
        return True
    if any(found[0] in source for found, run in ((was, old), (now, new)) for source in run.code.sources):
        return False  # Somebody typed it.
    if not (old.time and new.time):
        return None
    with suppress(ValueError):
        first, second = (date(*map(int, found.groups())) for found in (was, now))
        passed = (new.time.date() - old.time.date()).days
        drift = abs((second - first).days - passed)
        # A time zone can add a day, and the start of a week or month moves in steps.
        step = 31 if first.day == second.day == 1 else 7 if first.weekday() == second.weekday() else 1
        return True if drift == 0 else None if passed and drift <= step else False
    return False
