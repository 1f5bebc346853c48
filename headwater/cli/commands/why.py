"""`headwater why`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.evidence.origins import Origin
from analysis.graph.reach import Via
from analysis.health.suspects import FaultSuspect
from analysis.incidents.suspects import Suspect
from analysis.incidents.why import Why, describe, without_slice_values
from analysis.measuring import Standing
from analysis.measuring.words import revert_words, slice_lines
from analysis.wording import sentence
from headwater.cli.commands import why_from_files
from headwater.cli.commands.catalogs import CatalogSource
from headwater.cli.commands.output import emit, pick, say
from headwater.configuration import load
from queries.query import QueryContext

_SHOWN = 10


def run(
    subject: str, files: Sequence[Path], warehouse: str | None, config: Path | None, as_json: bool
) -> None:
    if warehouse and not files:
        raise HeadwaterError(
            "--warehouse goes with --catalog. Otherwise the answer has what the bot measured."
        )
    with CatalogSource(load(config), files) as source:
        why = inquire(source, source.view(), subject, warehouse=warehouse)
    if as_json:
        emit(to_json(why))
        return
    say(why.subject.name, *(f"  {text}" for text in why.moved))
    for concern in why.concerns:
        say(f"  In doubt now: {concern.summary}")
    for fault in why.faults:
        say(f"\nSuspect: {fault.summary}", f"  From {fault.began:%Y-%m-%d %H:%M} UTC, {fault.place}")
    for number, suspect in enumerate(why.suspects[:_SHOWN], 1):
        say(f"\nSuspect {number}: {suspect.change.summary}")
        tried = [f"  {sentence(revert_words(suspect.revert, why.move))}"] if suspect.revert else []
        say(*tried, f"  {describe(suspect)}", *_origin_lines(suspect.origin))
    more = f" --json lists all {len(why.suspects)}." if len(why.suspects) > _SHOWN else ""
    verdict = why.conclusion or "These are suspects; none is proven."
    say("", f"{verdict}{more}" if why.suspects or why.faults else f"{why.no_suspect.capitalize()}.")
    if why.proof and why.proof.slicing:
        say(*slice_lines(why.proof.slicing, why.move))
    for unknown in why.unknowns:
        say(f"Blind spot: {unknown}")


def inquire(
    source: CatalogSource,
    view: QueryContext,
    subject: str,
    names_segments: bool = True,
    warehouse: str | None = None,
) -> Why:
    if source.files:
        why = why_from_files.inquire(source, view.names, subject, view.now, warehouse, names_segments)
    else:
        from queries.restatements import why_of_metric
        from queries.why import WhyQuery

        query = why_of_metric(view, [subject], names_segments)
        why = (query or WhyQuery(view.names.one(subject), names_segments)).answer(view)
    return why if names_segments else without_slice_values(why)


def to_json(why: Why) -> dict[str, object]:
    slicing = why.proof.slicing if why.proof else None
    return {
        "subject": asdict(why.subject),
        "moved": why.moved,
        "concerns": [asdict(concern) for concern in why.concerns],
        "suspects": [
            *(_as_json(suspect, why.proof.reason if why.proof else "") for suspect in why.suspects),
            *map(_fault_as_json, why.faults),
        ],
        "conclusion": why.conclusion or None,
        "restores_jointly": why.proof.jointly if why.proof else None,
        "slices": [{"where": dict(each.where), "share": each.share} for each in slicing.slices]
        if slicing
        else [],
        "slicing": ". ".join(slice_lines(slicing, why.move)) if slicing else None,
        "blind_spots": why.unknowns,
    }


def _as_json(suspect: Suspect, unmeasured: str) -> dict[str, object]:
    change, origin, revert = suspect.change, suspect.origin, suspect.revert
    return {
        **pick(change, "urn", "kind", "column", "summary"),
        **pick(suspect, "enters", "arrives", "hops", "via", "seen_at", "score"),
        "origin": origin and asdict(origin),
        "restores": revert and revert.restores,
        "standing": revert.standing if revert else Standing.UNKNOWN,
        "reason": (revert.reason if revert else unmeasured) or None,
        "together": revert.together if revert else (),
    }


def _fault_as_json(fault: FaultSuspect) -> dict[str, object]:
    """Gives a table's fault the keys of a change, so that a script can read both alike."""
    name = fault.asset.name
    return {
        **{"urn": fault.asset.urn, "kind": fault.kind, "column": None, "summary": fault.summary},
        **{"enters": name, "arrives": name, "hops": fault.hops, "via": Via.TABLE, "seen_at": fault.began},
        **{"score": 0, "origin": None, "restores": None, "standing": Standing.UNKNOWN, "together": ()},
        "reason": "a load or a test cannot be reverted",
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
