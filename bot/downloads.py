"""The files that a button asks for."""

import re
from base64 import b64encode

from analysis.findings.facts import LeakageFacts, RecallFacts
from analysis.findings.finding import Case
from analysis.graph import Graph
from analysis.graph.names import Target
from analysis.graph.reach import reach
from analysis.leakage.verdicts import Audit
from analysis.leakage.words import document
from blocks.exports import reach_csv, recall_csv
from blocks.path_picture import paths_png
from ledger.outbox import File


def of_reach(graph: Graph, target: Target, kind: str) -> File:
    draw = reach_csv if kind == "csv" else paths_png
    name = ".".join([graph.catalog.name(target.urn), *target.columns])
    content = draw(graph.catalog, reach(graph, target.urn, target.columns))
    return _file(f"reach-{name}", kind, f"What {name[:150]} reaches", content)


def of_audit(audit: Audit) -> File:
    name = audit.model.name
    return _file(
        f"audit-{name}", "md", f"Leakage audit of {name[:150]}", document(audit).encode(errors="replace")
    )


def of_case(case: Case) -> File | None:
    """From what the card was drawn from, whatever has changed since."""
    facts = case.finding.facts
    if isinstance(facts, RecallFacts):
        name = facts.reckoning.source.name
        return _file(f"recall-{name}", "csv", f"Recall of {name[:150]}", recall_csv(facts.reckoning))
    return of_audit(facts.audit) if isinstance(facts, LeakageFacts) else None


def _file(name: str, kind: str, title: str, content: bytes) -> File:
    return File(f"{re.sub(r'[^A-Za-z0-9_.]+', '-', name)[:86]}.{kind}", title, b64encode(content).decode())
