"""An audit in plain words, in technical ones, and as a document."""

from analysis import markdown
from analysis.gate import GateVerdict
from analysis.leakage import Rebuilt
from analysis.leakage.verdicts import Audit, CheckMethod, LeakageCheck, LeakageVerdict, Place
from analysis.wording import count, listed

_MOST_CHECKS = 50
_HEADLINES = {
    LeakageVerdict.CONFIRMED: "learns from the future",
    LeakageVerdict.HIGH_CONFIDENCE: "very likely learns from the future",
    LeakageVerdict.NEEDS_REVIEW: "may learn from the future",
    LeakageVerdict.INSUFFICIENT_METADATA: "could not be checked for leakage",
    LeakageVerdict.CLEAR_FOR_RELEASE: "is clear of target leakage",
}
ROUTES = {
    CheckMethod.SQL_PROOF: "the SQL proof",
    CheckMethod.REBUILD: "rebuilding the feature",
    CheckMethod.LINEAGE: "lineage alone",
    CheckMethod.EARLIER_AUDIT: "an earlier audit",
    CheckMethod.CATALOG_UNREACHABLE: "a catalog that could not be reached",
    CheckMethod.METADATA: "missing metadata",
    CheckMethod.NO_PATH: "finding no path",
}


def headline(audit: Audit) -> str:
    first = audit.checks[0]
    through = f", through {_names(first)}" if first.features and audit.standing.is_suspect else ""
    return f"{audit.model.name} {_HEADLINES[audit.standing]}{through}"


def plain(check: LeakageCheck) -> str:
    table = check.table.name if check.table else "its table"
    subject = f"{_names(check)} in {table}" if check.features else table
    if check.route is CheckMethod.SQL_PROOF and check.standing.gate is GateVerdict.BLOCKED:
        unsure = " The model may not read that column." * (check.standing is LeakageVerdict.HIGH_CONFIDENCE)
        return (
            f"{subject} can use rows of {check.source} that arrive after the decision. "
            f"So the model will score better in tests than in use.{unsure}"
        )
    if check.route is CheckMethod.SQL_PROOF and check.standing is LeakageVerdict.NEEDS_REVIEW:
        return (
            f"{subject} reads {check.source}, and whether its SQL keeps later rows out could not be decided."
        )
    if check.route is CheckMethod.REBUILD and check.standing is LeakageVerdict.CONFIRMED:
        return (
            f"With only what was known at each decision, {_names(check)} loses most of its power to predict."
        )
    return f"{_names(check)}: {check.reason}" if check.route is CheckMethod.REBUILD else check.reason


def technical(check: LeakageCheck) -> list[str]:
    lines = [f"`{check.standing}` by `{check.route}`: {check.reason}"]
    lines += [f"Features: {_names(check, 20)}"] if check.features else []
    lines += [f"Path: {' → '.join(check.path)}"] if len(check.path) > 1 else []
    if place := check.place:
        code = f": `{place.excerpt.replace('`', '')}`" if place.excerpt else ""
        lines.append(f"Where: {_where(place)}{code}")
        lines += [f"Guard: {place.guard}"] if place.guard else []
    return [*lines, *map(figures, check.rebuilt)]


def fix(check: LeakageCheck) -> str:
    """Words what would mend a leak or settle a doubt, and where."""
    if check.place is None:
        return ""
    guard = f"Add {check.place.guard}. " if check.place.guard else ""
    return f"{check.reason} " * is_doubt(check) + f"{guard}See {_where(check.place)}."


def is_doubt(check: LeakageCheck) -> bool:
    """Says whether the proof could not decide. Its reason then holds what would settle that."""
    return check.route is CheckMethod.SQL_PROOF and check.standing is LeakageVerdict.NEEDS_REVIEW


def _where(place: Place) -> str:
    return (place.file or place.table) + (f", line {place.line} of its compiled SQL" if place.line else "")


def figures(rebuilt: Rebuilt) -> str:
    changed = f"{rebuilt.changed_values:,} of {count(rebuilt.decisions, 'value')} changed"
    if rebuilt.lost is None:
        return f"`{rebuilt.name}`: {changed}"
    lost, low, high = rebuilt.lost
    return (
        f"`{rebuilt.name}`: AUC {rebuilt.observed_auc:.3f} as observed, {rebuilt.rebuilt_auc:.3f} rebuilt, "
        f"{rebuilt.baseline_auc:.3f} without it. It loses {lost:.3f} ({low:.3f} to {high:.3f}); {changed}"
    )


def document(audit: Audit) -> str:
    """Render the audit as a Markdown document."""
    checks = audit.checks[:_MOST_CHECKS]
    parts = [
        f"# {markdown.text(headline(audit))}",
        f"Verdict: `{audit.standing}`, settled by {ROUTES[audit.route]}.",
    ]
    parts += [f"Model: {markdown.code(audit.model.urn, 600)}", "## In plain words"]
    parts.append("\n".join(f"- {markdown.text(words)}" for words in dict.fromkeys(map(plain, checks))))
    parts.append("## In technical words")
    for first, *rest in map(technical, checks):
        details = [f"  - {markdown.text(line)}" for line in rest]
        parts.append("\n".join([f"- {markdown.text(first)}", *details]))
    notes = list(audit.remarks)
    notes += [f"`{name}`: {size:,} bytes, SHA-256 `{digest}`" for name, size, digest in audit.files]
    if left_out := len(audit.checks) - len(checks):
        notes.append(f"{count(left_out, 'more check')} left out")
    parts += ["## Notes", "\n".join(f"- {markdown.text(note)}" for note in notes)] if notes else []
    return "\n\n".join(parts) + "\n"


def _names(check: LeakageCheck, most: int = 3) -> str:
    return listed([f"`{name}`" for name in check.features], most)
