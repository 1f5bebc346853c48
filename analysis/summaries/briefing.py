"""All that a language model is told about a finding.

`Facts.briefing` picks it field by field, so a fact that is added later does not leave unnoticed.
"""

import re
from collections.abc import Iterator, Sequence

from analysis.changes import Change, Kind
from analysis.evidence.money import AtRisk
from analysis.findings.finding import Finding
from analysis.graph.impact import Impact
from analysis.incidents.suspects import Suspect
from analysis.measuring import Standing
from analysis.wording import amount, count, listed, shortened

MOST_CHARACTERS = 2000
LISTED = 3
_LINE = 300
_ADDRESS = re.compile(r"[^\s@`]+@[^\s@`]+|\w+://[^\s`]+|\bwww\.[^\s`]+")
_CODE = re.compile(r"`([^`]*)(?:`|$)")
_STRING = re.compile(r"'(?:\\.|[^'\\])*(?:'|\\?$)")
SERVING = {True: "is serving", False: "is not serving", None: "may be serving"}


def evidence(finding: Finding) -> str:
    """Writes the briefing as plain text, one fact to a line. Empty for a finding that is no alarm."""
    if not finding.is_alarm:
        return ""
    text = f"Severity: {finding.severity}"
    for line in map(_cleaned, finding.facts.briefing(finding.title)):
        if len(text) + len(line) < MOST_CHARACTERS:
            text += f"\n{line}"
    return text


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("…", text)


def without_segments(text: str, metrics: Sequence[str]) -> str:
    """Shortens the name of a series of one of these metrics, such as "Revenue (EU)", to the metric's."""
    for metric in metrics:
        series = rf"({re.escape(metric)})(?::[^(]*|\s*)\((?:.*\)|.*)"
        text = re.sub(series, r"\1", text, flags=re.IGNORECASE | re.DOTALL)
    return text


def describe_change(change: Change) -> str:
    """Returns its summary, except that owners are people, and a parser's complaint can quote the SQL."""
    name = change.summary.partition(": ")[0]
    if change.kind is Kind.OWNER_CHANGED:
        return f"{name}: its owners changed"
    return f"{name}: its SQL changed, and could not be read" if change.unreadable else change.summary


def suspect_lines(suspects: Sequence[Suspect]) -> Iterator[str]:
    for suspect in suspects[:LISTED]:
        standing = suspect.revert.standing if suspect.revert else Standing.UNKNOWN
        if standing not in (Standing.RULED_OUT, Standing.SLIGHT):
            label = "Cause, shown by reverting it" if standing is Standing.CAUSE else "Suspected cause"
            yield f"{label}: {describe_change(suspect.change)}"


def impact_lines(impact: Impact, at_risk: AtRisk | None) -> Iterator[str]:
    for group in impact.groups[:4]:
        names = [hit.asset.name + ("" if hit.certain else " (possibly)") for hit in group.hits]
        yield f"Reaches {count(group.total, group.audience)}: {listed(names, LISTED, group.total)}"
    if at_risk and at_risk.amount:
        yield f"At risk: about {amount(at_risk.amount, at_risk.baseline.currency)} {at_risk.baseline.period}"


def _cleaned(line: str) -> str:
    printable = "".join(sign if sign.isprintable() else " " for sign in line[: 4 * _LINE])
    return shortened(" ".join(without_addresses(_CODE.sub(_without_strings, printable)).split()), _LINE)


def _without_strings(code: re.Match[str]) -> str:
    """Blanks the strings in SQL, which may be a customer's data. A cut snippet may begin inside one."""
    return "…" if code[1].startswith("…") else _STRING.sub("'…'", code[1])
