"""`headwater why` and `changes`."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from analysis.changes import Change
from analysis.changes.clues import clue
from analysis.changes.diff import diff
from analysis.changes.turns import ignored, ignored_sentence
from analysis.evidence.origins import Origin
from analysis.evidence.precedent import PastChange, Precedent
from analysis.graph.names import Names
from analysis.incidents.suspects import Suspect
from analysis.incidents.why import Inquiry, Why, describe
from headwater.cli.commands.catalogs import CatalogSource, from_files
from headwater.cli.commands.output import emit, pick, say, show, working
from headwater.configuration import load
from queries.query import QueryContext

_SHOWN = 10


def run(subject: str, files: Sequence[Path], config: Path | None, as_json: bool) -> None:
    with CatalogSource(load(config), files) as source:
        why = inquire(source, source.view(), subject)
    if as_json:
        emit(to_json(why))
        return
    say(why.subject.name, *(f"  {text}" for text in why.moved))
    for number, suspect in enumerate(why.suspects[:_SHOWN], 1):
        say(f"\nSuspect {number}: {suspect.change.summary}")
        say(f"  {describe(suspect)}", *_origin_lines(suspect.origin))
    more = f" --json lists all {len(why.suspects)}." if len(why.suspects) > _SHOWN else ""
    say("", f"These are suspects; none is proven.{more}" if why.suspects else "No suspect upstream.")
    for unknown in why.unknowns:
        say(f"Blind spot: {unknown}")


def changes(before: Sequence[Path], after: Sequence[Path], config: Path | None, as_json: bool) -> None:
    configuration = load(config)
    with working("Comparing"):
        old, new = from_files(before, configuration), from_files([*before, *after], configuration)
        found, parameters = diff(old, new), ignored(old, new)
    shown = [field.name for field in fields(Change) if field.compare]
    lines = [change.summary for change in found] or ["No changes."]
    result = {
        "changes": [pick(change, *shown) for change in found],
        "parameters": list(map(asdict, parameters)),
    }
    show(as_json, result, *lines, *filter(None, [ignored_sentence(parameters)]))


def inquire(source: CatalogSource, view: QueryContext, subject: str, names_segments: bool = True) -> Why:
    if source.files:
        return _from_files(source, view.names, subject, view.now)
    from queries.restatements import why_of_metric
    from queries.why import WhyQuery

    query = why_of_metric(view, [subject], names_segments)
    return (query or WhyQuery(view.names.one(subject), names_segments)).answer(view)


def to_json(why: Why) -> dict[str, object]:
    return {
        "subject": asdict(why.subject),
        "moved": why.moved,
        "suspects": [_as_json(suspect) for suspect in why.suspects],
        "blind_spots": why.unknowns,
    }


def _from_files(source: CatalogSource, names: Names, subject: str, now: datetime) -> Why:
    """Answers from metadata files, taking each one's difference from those before it for a sweep."""
    configuration, states = source.configuration, source.states
    find_origin = configuration.authorship().finder(states[-1])
    history: list[PastChange] = []
    for sweep, (before, after) in enumerate(pairwise(states)):
        for change in diff(before, after):
            # The file that first brings an asset is its baseline.
            if before.members(change.urn):
                change_clue = clue(before, after, change, now)
                origin = find_origin(change_clue) if change_clue else None
                history.append(PastChange(len(history) + 1, str(sweep), now, change, origin))
    precedent = Precedent(states[-1], history, now, configuration.evidence)
    return Inquiry(names.graph, precedent, find_origin, timed=False).of_asset(names.one(subject))


def _as_json(suspect: Suspect) -> dict[str, object]:
    change, origin = suspect.change, suspect.origin
    return {
        **pick(change, "urn", "kind", "column", "summary"),
        **pick(suspect, "enters", "arrives", "hops", "via", "seen_at", "score"),
        "origin": origin and asdict(origin),
    }


def _origin_lines(origin: Origin | None) -> list[str]:
    if origin is None:
        return []
    if origin.commit is None:
        return [f"  {origin.file}" + (f" (no commit found: {origin.why})" if origin.why else "")]
    commit, user = origin.commit, origin.datahub_user
    matched = f" (DataHub user {user.name}, by {user.rule})" if user else ""
    state = "documented" if origin.documented else "undocumented"
    return [f"  {origin.file}", f'  {commit.sha[:7]} "{commit.subject}" by {commit.author}{matched}, {state}']
