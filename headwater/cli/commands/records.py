"""`headwater risk`, `history`, `unposted` and `import`."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from analysis.evidence import Evidence
from analysis.evidence.risk import DAYS, Ranked
from analysis.evidence.words import counts, percent
from analysis.findings.concerns import Concern
from analysis.findings.finding import Finding
from analysis.findings.overview import Moment, why_unposted
from analysis.incidents.facts import Backlog
from connectors.tables.backlog import read_backlog
from headwater.cli.commands.catalogs import CatalogSource
from headwater.cli.commands.output import emit, pick, say, show, working
from headwater.configuration import Configuration, load
from ledger.features import incidents
from queries.query import QueryContext
from queries.records import ConcernsQuery, HistoryQuery, RiskQuery, UnpostedQuery


def risk_json(view: QueryContext, ranked: Sequence[Ranked]) -> dict[str, object]:
    return {"days": DAYS, "models": [_as_json(item) for item in ranked], "swept_at": view.swept_at}


def risk(config: Path | None, as_json: bool) -> None:
    with working("Ranking the models"), CatalogSource(load(config)) as source:
        view = source.mirrored()
        ranked = RiskQuery().answer(view)
    if as_json:
        emit(risk_json(view, ranked))
        return
    heading = f"Chance of an incident in the next {DAYS} days, from the changes seen:"
    say(heading if ranked else "No model is serving.")
    for item in ranked:
        figure = "unknown, with no table upstream" if item.chance is None else percent(item.chance)
        reason = ", since no pending change reaches it" if item.chance == 0 and not item.behind else ""
        say(f"\n{item.model.name}: {figure}{reason}")
        for case in item.incidents:
            say(f"  Open incident: {case.finding.title}")
        for concern in item.concerns:
            say(f"  In doubt now: {concern.summary}")
        for part in item.behind:
            say(f"  {percent(part.chance)}  {part.past.change.summary}")
            say(f"      {part.evidence.tier}: {counts(part.evidence)}")


def history_json(urn: str, moments: Sequence[Moment], doubts: Sequence[Concern]) -> dict[str, object]:
    return {"urn": urn, "events": list(map(asdict, moments)), "concerns": list(map(asdict, doubts))}


def show_history(asset: str, config: Path | None, as_json: bool) -> None:
    with CatalogSource(load(config)) as source:
        view = source.mirrored()
        urn = view.names.one(asset).urn
        moments, doubts = HistoryQuery(urn).answer(view), ConcernsQuery(urn).answer(view)
    lines = [f"{m.at:%Y-%m-%d %H:%M}  {m.kind:8}  {m.summary}" for m in moments]
    lines += [f"In doubt now: {concern.summary}" for concern in doubts]
    show(as_json, history_json(urn, moments, doubts), *lines or ["Nothing on record."])


def unposted(name: str | None, config: Path | None, as_json: bool) -> None:
    with CatalogSource(load(config)) as source:
        view = source.mirrored(or_empty=True)
        metric = view.records().metric_among([name or ""])
        twins = view.catalog.twins(view.names.one(name).urn) if name and not metric else ()
        cases = UnpostedQuery(twins, metric, sys.maxsize).answer(view).cases
    rows = [
        {
            "found_at": case.finding.found_at.isoformat(),
            "severity": case.severity,
            "title": case.finding.title,
            "urn": case.finding.subject,
            "reason": why_unposted(case).name.lower(),
            "explanation": why_unposted(case),
        }
        for case in cases
    ]
    lines = ["{found_at:.16}  {reason}  {title}\n    {explanation}".format(**row) for row in rows]
    show(as_json, {"unposted": rows}, *lines or ["Every finding so far has a card."])


def propose_file(
    configuration: Configuration, path: Path, date_order: Literal["dmy", "mdy"] | None, now: datetime
) -> tuple[Finding | None, Backlog]:
    settings = configuration.settings
    with CatalogSource(configuration) as source:
        names = source.mirrored().names
        backlog = read_backlog(path, names, now, settings.timezone, date_order, settings.authors)
        with source.database.write() as connection:
            return incidents.propose_backlog(connection, backlog, now), backlog


def import_file(
    path: Path, date_order: Literal["dmy", "mdy"] | None, config: Path | None, as_json: bool
) -> None:
    with working(f"Importing {path.name}"):
        finding, backlog = propose_file(load(config), path, date_order, datetime.now(UTC))
    if finding:
        sequel = "The bot posts it as one card. It counts once that is approved."
        lines = [f"Proposed {finding.title}.", *backlog.remarks, sequel]
    else:
        lines = ["All of it is on record already, or waiting for approval."]
    show(as_json, {"proposed": finding and finding.title, "remarks": backlog.remarks}, *lines)


def _as_json(item: Ranked) -> dict[str, object]:
    changes = [
        {
            **pick(part.past.change, "urn", "kind", "summary"),
            "seen_at": part.past.seen_at,
            "chance": part.chance,
            "evidence": _evidence(part.evidence),
        }
        for part in item.behind
    ]
    return {
        **pick(item.model, "urn", "name"),
        "chance": item.chance,
        "changes": changes,
        "concerns": [asdict(concern) for concern in item.concerns],
        "open_incidents": [case.finding.title for case in item.incidents],
    }


def _evidence(evidence: Evidence) -> dict[str, object]:
    names = ("tier", "pattern", "harmful", "samples", "rate", "low", "high", "assumed_rate")
    lag = None if evidence.lag is None else evidence.lag / timedelta(days=1)
    return {**pick(evidence, *names), "lag_days": lag, "working": [asdict(c) for c in evidence.working]}
