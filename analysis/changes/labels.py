"""Raises a change's severity for a tier, or a mark of personal data, on what it touches."""

import re
from collections.abc import Iterable, Sequence

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.findings import Severity
from analysis.graph.impact import Audience, Impact
from analysis.wording import plain_words

_CRITICAL = re.compile(r"\b(critical|tier ?(0|1|one))\b")
PERSONAL = re.compile(r"\b(pii|sensitive|personal data)\b")
_DENIED = re.compile(r"\b(no|non|not) (business |mission )?\w+|\w+ (free|false|no|none)$")
PERSONAL_NAME = re.compile(
    r"\b(e ?mail|phone|ssn|passport|iban|dob|birth ?date|date of birth|(first|last|full) ?name)\b"
)


def raise_for_labels(
    severity: Severity, changes: Sequence[Change], impact: Impact, catalog: Catalog
) -> tuple[Severity, str]:
    """Raises the severity by one level at most for tags and glossary terms, and returns the reason."""
    if severity is Severity.CRITICAL or not changes[0].kind.moves_data:
        return severity, ""
    urn, higher = changes[0].urn, list(Severity)[severity.rank - 1]
    watched = [hit.asset.urn for hit in impact.hits(Audience.SERVING, Audience.DASHBOARD)]
    tables = [hit.asset.urn for hit in impact.hits(Audience.TABLE) if hit.certain]
    only_adds = changes[0].kind in (Kind.COLUMN_ADDED, Kind.UPSTREAM_ADDED)
    for asset in () if only_adds else (urn, *watched, *tables):
        if label := _top_tier(catalog, asset):
            return higher, f"{catalog.name(asset)} is marked {label}"
    # Personal data makes a change worth a look. It does not make one that is high a proven outage.
    if not impact.groups or severity is Severity.HIGH:
        return severity, ""
    labels = catalog.labels(urn)
    # A filter or a join moves rows, not personal data, so only a column that is itself changed counts.
    columns = [change.column for change in changes if change.column and len(change.affected) == 1]
    for column in columns:
        if label := _matching(PERSONAL, labels.get(column.casefold(), ()), catalog):
            return higher, f"`{column}` is marked {label}"
    if label := _matching(PERSONAL, labels.get("", ()), catalog):
        return higher, f"{catalog.name(urn)} is marked {label}"
    guessed = [column for column in columns if PERSONAL_NAME.search(plain_words(column))]
    if guessed and severity is Severity.LOW:
        return higher, f"`{guessed[0]}` may hold personal data (a guess from its name)"
    return severity, ""


def undenied(label: str) -> str:
    """Drops the word that a label denies, as in "non pii". "PII, do not share" still marks its column."""
    return _DENIED.sub("", label)


def _top_tier(catalog: Catalog, urn: str) -> str:
    """Returns the tag, term or `tier` property that puts the asset in the top tier, if one does."""
    tier = catalog.property(urn, "tier") or catalog.property(urn, "Tier")
    stated = tier if "tier" in tier.casefold() else f"tier {tier}"
    if tier and _CRITICAL.search(undenied(plain_words(stated))):
        return stated
    return _matching(_CRITICAL, catalog.labels(urn).get("", ()), catalog)


def _matching(pattern: re.Pattern[str], labels: Iterable[str], catalog: Catalog) -> str:
    for label in sorted(labels):
        name = catalog.name(label)
        spellings = [plain_words(name), plain_words(urns.qualified_name(label))]
        if any(pattern.search(undenied(text)) for text in spellings):
            return name
    return ""
