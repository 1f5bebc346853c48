"""`headwater unposted`."""

import sys
from pathlib import Path

from analysis.findings.overview import why_unposted
from headwater.cli.commands.catalogs import CatalogSource
from headwater.cli.commands.output import emit, say
from headwater.configuration import load
from queries.records import UnpostedQuery


def run(name: str | None, config: Path | None, as_json: bool) -> None:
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
    if as_json:
        emit({"unposted": rows})
    else:
        lines = ["{found_at:.16}  {reason}  {title}\n    {explanation}".format(**row) for row in rows]
        say(*lines or ["Every finding so far has a card."])
