"""Learns from a statement's runs which of its literals are parameters: values that each run fills in anew."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from zlib import crc32

from analysis.catalog.assets import Sql
from analysis.catalog.run_history import Motion, RunHistory
from analysis.changes import Change
from analysis.changes.literals import counterparts, split, tokens
from analysis.changes.moves import DAY, Move, moves

# A value has held if it stood for this many runs, or for this long where runs cannot be counted.
_HELD_RUNS, _HELD_RUNS_OF_PARAMETER, _HELD_TIME = 3, 5, 8 * DAY
_SLACK = 3  # How many times its longest earlier hold a parameter may stand.
_SURE_AFTER = 4  # Moves in a row.
_MILLISECOND = timedelta(milliseconds=1)


def parameters(old: Sql, new: Sql) -> list[Move]:
    """Lists the moves that nobody edited, by the new statement's history where it has one."""
    known = {motion.place: motion.is_parameter for motion in history_of(new).motions}
    return [
        move
        for move in moves(old, new)
        if known.get(move.new.place, move.looks_automatic) and (not move.is_edited or _is_typed(move))
    ]


def with_parameters_of(old: Sql, new: Sql) -> Sql:
    """Returns the new statement as it would have been with the old one's parameters."""
    parts, done = [], 0
    for move in sorted(parameters(old, new), key=lambda move: move.new.start):
        parts += [new.text[done : move.new.start], move.old.text]
        done = move.new.end
    return replace(new, text="".join(parts) + new.text[done:]) if parts else new


def history_of(sql: Sql) -> RunHistory:
    return sql.history or RunHistory(sql.ran_at)


def after_run(old: Sql, new: Sql) -> Sql:
    """Gives a statement the history of the one that ran before it, with this run added."""
    history = history_of(old)
    history = replace(history, since=history.since or new.ran_at)
    motions = history.motions
    if old.text != new.text:
        known = {motion.place: motion for motion in motions}
        kept = {
            now.place: replace(known[was.place], place=now.place)
            for was, now in counterparts(old.text, new.text)
            if was.place in known
        }
        since = {one.place: history_of(old).since for one in split(old.text).literals}
        for move in moves(old, new, since | {motion.place: motion.at for motion in motions}):
            earlier = kept.get(move.new.place, Motion(move.new.place))
            kept[move.new.place] = replace(_moved(move, earlier, history.runs), at=new.ran_at)
        motions = tuple(kept.values())
    gap = max(history.longest_gap, new.ran_at - old.ran_at if old.ran_at else 0)
    return replace(new, history=RunHistory(history.since, history.runs + 1, gap, motions))


def proved_parameters(changes: Iterable[Change], statements: Iterable[Sql]) -> Iterator[Change]:
    """Picks the changes that told of a literal which has moved at every run since it was first seen."""
    motions = (motion for sql in statements for motion in history_of(sql).motions)
    proved = (m for m in motions if m.is_parameter and m.moves >= _SURE_AFTER and not m.was_steady)
    reported = {value for motion in proved for value in motion.reported}
    for change in changes if reported else ():
        if change.before and change.after and split(change.before).shape == split(change.after).shape:
            pairs = counterparts(change.before, change.after)
            values = {_checksum(now.text) for was, now in pairs if was.text != now.text}
            if values and values <= reported:
                yield change


def _moved(move: Move, earlier: Motion, runs: int) -> Motion:
    """Judges a move by the earlier ones of its literal, and adds it to them."""
    held_runs, held_time = runs - earlier.run, (move.stood or timedelta()) // _MILLISECOND
    is_automatic, is_established = move.looks_automatic, _is_established(earlier)
    has_held = _has_held(move, earlier, held_runs, held_time)
    # A watermark that has always gone on in step has been reset, or its look-back has been edited.
    breaks_step = is_established and earlier.is_regular and not (is_automatic or move.is_passed_by_run)
    breaks_step |= is_established and move.is_leap
    was_steady = earlier.was_steady or has_held or breaks_step
    flips = not is_established and earlier.moves > 0 and earlier.previous == _checksum(move.new.text)
    streak = 1 if has_held or flips else earlier.moves + 1
    if move.is_edited:
        # A job may make a view anew each day, with the date written out.
        streak = streak if _is_typed(move) and move.keeps_pace else 0
        is_parameter = streak >= _SURE_AFTER - 1
    elif move.is_clock or (move.is_setting and move.source and move.source.reads_clock):
        is_parameter = is_automatic
    elif has_held or breaks_step:
        is_parameter = False
    else:
        needed = _SURE_AFTER if was_steady else 3 if move.is_setting else 2
        is_parameter = is_automatic or is_established or streak >= needed
    is_usual_hold = earlier.moves > 0 and (is_automatic or is_parameter)
    reported = earlier.reported if is_parameter else (*earlier.reported, _checksum(move.new.text))
    return replace(
        earlier,
        is_parameter=is_parameter,
        moves=streak,
        run=runs,
        previous=_checksum(move.old.text),
        longest_runs=max(earlier.longest_runs, held_runs if is_usual_hold else 0),
        longest_time=max(earlier.longest_time, held_time if is_usual_hold else 0),
        is_regular=earlier.is_regular and is_automatic,
        was_steady=was_steady,
        reported=reported[-_SURE_AFTER:],
    )


def _has_held(move: Move, earlier: Motion, runs: int, time: int) -> bool:
    """Whether the old value stood for much longer than this literal's values do."""
    if move.keeps_pace:
        return False
    least_runs = _HELD_RUNS_OF_PARAMETER if _is_established(earlier) else _HELD_RUNS
    # Time alone does not tell a watermark that held from one whose query did not run.
    counts_time = not move.looks_automatic or (move.is_date and move.source and not move.is_passed_by_run)
    is_long = time > max(_HELD_TIME // _MILLISECOND, _SLACK * earlier.longest_time)
    return runs >= max(least_runs, _SLACK * earlier.longest_runs) or bool(counts_time and is_long)


def _is_established(motion: Motion) -> bool:
    return motion.is_parameter and motion.moves > 1


def _is_typed(move: Move) -> bool:
    return bool(move.source and move.source.is_typed)


def _checksum(literal: str) -> int:
    return crc32(" ".join(tokens(literal)).encode(errors="replace"))
