"""`headwater risk`, `history` and `import`."""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from analysis.backlog import Backlog
from analysis.evidence import Evidence
from analysis.evidence_words import counts, percent
from analysis.findings import Finding
from analysis.ranking import DAYS, UNDISMISSED, Ranked, rank_models
from analysis.timeline import timeline
from connectors.backlog_file import read_backlog
from headwater.commands import catalogs
from headwater.commands.output import emit, say
from headwater.configuration import Configuration, load
from headwater.engines import own_database
from ledger import backlogs, findings, history


def risk(config: Path | None, as_json: bool) -> None:
    configuration = load(config)
    names, swept_at = catalogs.mirrored(configuration)
    with own_database(configuration) as database, database.read() as connection:
        around = configuration.weighing.load(connection, names, datetime.now(UTC))
        cases = findings.in_state(connection, *UNDISMISSED)
    ranked = rank_models(names.graph, around.precedent, cases)
    if as_json:
        emit({"days": DAYS, "models": [_as_json(item) for item in ranked], "swept_at": swept_at})
        return
    say(
        f"Chance of an incident in the next {DAYS} days, from the changes seen:"
        if ranked
        else "No model is serving."
    )
    for item in ranked:
        figure = "unknown, with no table upstream" if item.chance is None else percent(item.chance)
        say(
            f"\n{item.model.name}: {figure}",
            *(f"  Open incident: {case.finding.title}" for case in item.incidents),
        )
        for part in item.behind:
            say(
                f"  {percent(part.chance)}  {part.past.change.summary}",
                f"      {part.evidence.tier}: {counts(part.evidence)}",
            )


def show_history(asset: str, config: Path | None, as_json: bool) -> None:
    configuration = load(config)
    names, _ = catalogs.mirrored(configuration)
    catalog, urn = names.graph.catalog, names.one(asset).urn
    with own_database(configuration) as database, database.read() as connection:
        cases = findings.of_asset(connection, catalog.twins(urn))
        moments = timeline(
            catalog, urn, history.past_changes(connection), cases, history.confirmed(connection)
        )
    if as_json:
        emit({"urn": urn, "events": [asdict(moment) for moment in moments]})
    else:
        say(*[f"{m.at:%Y-%m-%d %H:%M}  {m.kind:8}  {m.summary}" for m in moments] or ["Nothing on record."])


def propose_file(
    configuration: Configuration, path: Path, date_order: Literal["dmy", "mdy"] | None, now: datetime
) -> tuple[Finding | None, Backlog]:
    names, _ = catalogs.mirrored(configuration)
    settings = configuration.settings
    backlog = read_backlog(path, names, now, settings.timezone, date_order, settings.authors)
    with own_database(configuration) as database, database.write() as connection:
        return backlogs.propose(connection, backlog, now), backlog


def import_file(
    path: Path, date_order: Literal["dmy", "mdy"] | None, config: Path | None, as_json: bool
) -> None:
    finding, backlog = propose_file(load(config), path, date_order, datetime.now(UTC))
    if as_json:
        emit({"proposed": finding and finding.title, "remarks": backlog.remarks})
    elif finding:
        say(
            f"Proposed {finding.title}.",
            *backlog.remarks,
            "The bot posts it as one card. It counts once that is approved.",
        )
    else:
        say("All of it is on record already, or waiting for approval.")


def _as_json(item: Ranked) -> dict[str, object]:
    changes = [
        {
            **{name: getattr(part.past.change, name) for name in ("urn", "kind", "summary")},
            "seen_at": part.past.seen_at,
            "chance": part.chance,
            "evidence": _evidence(part.evidence),
        }
        for part in item.behind
    ]
    return {
        "urn": item.model.urn,
        "name": item.model.name,
        "chance": item.chance,
        "changes": changes,
        "open_incidents": [case.finding.title for case in item.incidents],
    }


def _evidence(evidence: Evidence) -> dict[str, object]:
    names = ("tier", "pattern", "harmful", "samples", "rate", "low", "high", "assumed_rate")
    lag = None if evidence.lag is None else evidence.lag / timedelta(days=1)
    return {
        **{name: getattr(evidence, name) for name in names},
        "lag_days": lag,
        "working": [asdict(c) for c in evidence.working],
    }
