"""A recall by site, and as a document."""

from collections import Counter

from analysis import markdown
from analysis.recall import RecallScope, RecallStatus, Window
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
    fates = (RecallStatus.AFFECTED, RecallStatus.SPARED, RecallStatus.UNKNOWN)
    return [
        (site or "No site", ", ".join(f"{tally[fate]:,} {fate}" for fate in fates if tally[fate]))
        for site, tally in (ordered if any(tallies) else ())
    ]


def document(scope: RecallScope, window: Window, dates: str, stopped: tuple[RecallStatus, ...]) -> str:
    """Render the recall as a Markdown document."""
    choice = (
        f"Those that are unknown were {'stopped too' if RecallStatus.UNKNOWN in stopped else 'left running'}."
    )
    facts = [f"Window: {dates}", f"First: {window.start_evidence}", f"Last: {window.end_evidence}"]
    facts += [
        f"{scope.counts}.",
        *([choice] if scope.with_fate(RecallStatus.UNKNOWN) else []),
        *scope.blind_spots[:20],
    ]
    parts = [
        f"# Recall of {markdown.text(scope.source.name)}",
        "\n".join(f"- {markdown.text(fact)}" for fact in facts),
    ]
    for fate in RecallStatus:
        if units := scope.with_fate(fate):
            lines = [
                f"- {markdown.code(unit.asset.name)}: {markdown.text(unit.reason)}"
                for unit in units[:_MOST_LISTED]
            ]
            if left_out := len(units) - len(lines):
                lines.append(f"- {count(left_out, 'more unit')}, in the card’s download")
            parts += [f"## {fate.capitalize()}", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"
