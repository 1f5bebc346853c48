"""All that a language model is told about a finding.

It is picked field by field, so a fact that is added to a finding later does not leave unnoticed.
"""

import re
from collections.abc import Iterator, Sequence

from analysis.changes import Change, Kind
from analysis.evidence.money import AtRisk
from analysis.evidence.words import counts
from analysis.findings.facts import ChangeFacts, EpisodeFacts, ExposureFacts, LeakageFacts, ProxyFacts
from analysis.findings.finding import Finding
from analysis.graph.impact import Impact
from analysis.incidents.suspects import Suspect
from analysis.leakage.words import ROUTES
from analysis.proxies import words
from analysis.wording import amount, count, listed, shortened

MOST_CHARACTERS = 2000
_LINE, _LISTED = 300, 3
_ADDRESS = re.compile(r"[^\s@`]+@[^\s@`]+|\w+://[^\s`]+|\bwww\.[^\s`]+")
_CODE = re.compile(r"`([^`]*)(?:`|$)")
_STRING = re.compile(r"'(?:\\.|[^'\\])*(?:'|\\?$)")
# What follows a metric's name in the name of one of its series: "Revenue (EU)", "Sales: net (EU)".
_SEGMENT = re.compile(r" \(|: ")
_SERVING = {True: "is serving", False: "is not serving yet", None: "may be serving"}


def evidence(finding: Finding) -> str:
    """Plain text, one fact to a line. Empty for a finding that is no alarm."""
    if not finding.is_alarm:
        return ""
    text = f"Severity: {finding.severity}"
    for line in map(_cleaned, _lines(finding)):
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


def _lines(finding: Finding) -> Iterator[str]:
    match facts := finding.facts:
        case ChangeFacts():
            yield from (f"Change: {_told(change)}" for change in facts.changes[:_LISTED])
            if (rest := len(facts.changes) - _LISTED) > 0:
                yield f"Also: {count(rest, 'more change')}"
            yield f"Evidence: {facts.evidence.tier}. {counts(facts.evidence)}"
            yield from _consequences(facts.impact, facts.at_risk)
        case EpisodeFacts():
            episode, unit = facts.episode, facts.metric.unit
            yield f"Metric: {_movement(facts)}"
            yield f"Normal band: {amount(episode.low, unit)} to {amount(episode.high, unit)}"
            yield f"Measured on: {facts.asset.name}"
            if episode.ended_at:
                yield "It has moved again since." if episode.superseded else "It has recovered since."
            yield from _suspects(facts.suspects)
            yield from _consequences(facts.impact, facts.at_risk)
        case ExposureFacts():
            for exposure in facts.exposures[:_LISTED]:
                yield f"Restricted attribute: {exposure.summary}. It is {exposure.standing}."
                yield f"Evidence: {exposure.evidence}"
            if facts.gone:
                yield "The path is no longer there."
        case ProxyFacts():
            yield f"Proxy: {finding.title}"
            for proxy in facts.study.proxies[:_LISTED]:
                # A group's name is a cell of the protected column.
                measured, causes = words.measured(proxy), words.causes(proxy)
                yield f"A group of {proxy.group.attribute}: {measured} {causes}"
            yield f"The model {_SERVING[facts.serving]}."
            yield from _suspects(facts.suspects)
        case LeakageFacts():
            yield f"Target leakage: {finding.title}"
            yield f"Settled by {ROUTES[facts.audit.route]}."
            for check in facts.audit.checks[:_LISTED]:
                if check.standing.is_suspect and check.table and check.source:
                    yield f"{check.table.name} reads {check.source}, which is filled after the decision."
            yield f"The model {_SERVING[facts.audit.serving]}."


def _movement(facts: EpisodeFacts) -> str:
    """What the finding's title says, without the segment's name, which is a cell."""
    metric, episode = facts.metric, facts.episode
    name = metric.name if metric.is_whole else f"One segment of {_SEGMENT.split(metric.name)[0]}"
    moved = "fell" if episode.value < episode.expected else "rose"
    mean = f" on average over {episode.span} readings" if episode.span > 1 else ""
    value, expected = amount(episode.value, metric.unit), amount(episode.expected, metric.unit)
    return f"{name} {moved} to {value}{mean}, expected {expected}"


def _told(change: Change) -> str:
    """Owners are people, and a parser's complaint can quote the SQL."""
    name = change.summary.partition(": ")[0]
    if change.kind is Kind.OWNER_CHANGED:
        return f"{name}: its owners changed"
    return f"{name}: its SQL changed, and could not be read" if change.unreadable else change.summary


def _suspects(suspects: Sequence[Suspect]) -> Iterator[str]:
    return (f"Suspected cause: {_told(suspect.change)}" for suspect in suspects[:_LISTED])


def _consequences(impact: Impact, at_risk: AtRisk | None) -> Iterator[str]:
    for group in impact.groups[:4]:
        names = [hit.asset.name + ("" if hit.certain else " (possibly)") for hit in group.hits]
        yield f"Reaches {count(group.total, group.audience)}: {listed(names, _LISTED, group.total)}"
    if at_risk and at_risk.amount:
        yield f"At risk: about {amount(at_risk.amount, at_risk.baseline.currency)} {at_risk.baseline.period}"


def _cleaned(line: str) -> str:
    printable = "".join(sign if sign.isprintable() else " " for sign in line[: 4 * _LINE])
    return shortened(" ".join(without_addresses(_CODE.sub(_without_strings, printable)).split()), _LINE)


def _without_strings(code: re.Match[str]) -> str:
    """A string in SQL may be a customer's data. A snippet whose start was cut off may begin inside one."""
    return "…" if code[1].startswith("…") else _STRING.sub("'…'", code[1])
