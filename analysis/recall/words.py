"""A recall by site, and as a document."""

from collections import Counter
from collections.abc import Sequence

from analysis import markdown
from analysis.recall import COUNTING_ORDER, RecallScope, RecallStatus, Window
from analysis.wording import count

_MOST_LISTED = 500


def by_site(scope: RecallScope) -> list[tuple[str, str]]:
    """Return each site with its counts, the worst hit first. Empty if no unit has a site."""
    tallies: dict[str, Counter[RecallStatus]] = {}
    for unit in scope.units:
        tallies.setdefault(unit.site, Counter())[unit.fate] += 1
    ordered = sorted(
        tallies.items(),
        key=lambda item: (-item[1][RecallStatus.AFFECTED], -item[1][RecallStatus.UNKNOWN], item[0]),
    )
    return [
        (site or "No site", ", ".join(f"{tally[fate]:,} {fate}" for fate in COUNTING_ORDER if tally[fate]))
        for site, tally in (ordered if any(tallies) else ())
    ]


def document(scope: RecallScope, window: Window, dates: str, stopped: Sequence[RecallStatus]) -> str:
    """Render the recall as a Markdown document."""
    facts = [f"Window: {dates}", f"First: {window.start_evidence}", f"Last: {window.end_evidence}"]
    facts.append(f"{scope.counts}.")
    if scope.with_fate(RecallStatus.UNKNOWN):
        choice = "stopped too" if RecallStatus.UNKNOWN in stopped else "left running"
        facts.append(f"Those that are unknown were {choice}.")
    summary = "\n".join(f"- {markdown.text(fact)}" for fact in (*facts, *scope.blind_spots[:20]))
    parts = [f"# Recall of {markdown.text(scope.source.name)}", summary]
    for fate in RecallStatus:
        if units := scope.with_fate(fate):
            shown = units[:_MOST_LISTED]
            lines = [f"- {markdown.code(unit.asset.name)}: {markdown.text(unit.reason)}" for unit in shown]
            if left_out := len(units) - len(lines):
                lines.append(f"- {count(left_out, 'more unit')}, in the card’s download")
            parts += [f"## {fate.capitalize()}", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"
