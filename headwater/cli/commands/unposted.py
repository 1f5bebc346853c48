"""`headwater unposted`."""

import sys
from pathlib import Path

from analysis.findings.overview import why_unposted
from headwater.cli.commands.output import emit, say
from headwater.configuration import load
from headwater.engines import own_database
from ledger import routing
from ledger.mirror import Mirror


def run(name: str | None, config: Path | None, as_json: bool) -> None:
    configuration = load(config)
    metrics = (own.name for own in configuration.settings.metrics)
    metric = next((own for own in metrics if own.casefold() == (name or "").casefold()), "")
    with own_database(configuration) as database:
        twins: tuple[str, ...] = ()
        if name and not metric:
            snapshot = Mirror(database, configuration.serving).snapshot().whole()
            twins = snapshot.catalog.twins(snapshot.names.one(name).urn)
        with database.read() as connection:
            cases, _ = routing.unposted(connection, twins, metric, sys.maxsize)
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
    if as_json:
        emit({"unposted": rows})
    else:
        lines = ["{found_at:.16}  {reason}  {title}\n    {explanation}".format(**row) for row in rows]
        say(*lines or ["Every finding so far has a card."])
