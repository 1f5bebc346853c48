"""A recall as a finding, with the plan that stops its units."""

from dataclasses import replace
from datetime import datetime

from analysis import markdown
from analysis.catalog.catalog import Catalog
from analysis.findings.finding import Finding
from analysis.findings.plans import (
    AddTag,
    DefineTag,
    PublishDocument,
    SetBanner,
    SetStatus,
    Step,
    fingerprint,
)
from analysis.findings.severity import Severity
from analysis.recall import (
    OUT_OF_SERVICE,
    RECALLED_TAG,
    Holds,
    RecallOptions,
    RecallScope,
    RecallStatus,
    Window,
    words,
)
from analysis.recall.facts import RecallFacts
from analysis.recall.kernel import find_recall_scope
from analysis.recall.limits import escalation
from analysis.recall.periods import describe

_MOST_RELATED = 100
_SURE, _ALL = (RecallStatus.AFFECTED,), (RecallStatus.AFFECTED, RecallStatus.UNKNOWN)


def assess_recall(
    source: str,
    window: Window,
    user_id: str,
    catalog: Catalog,
    holds: Holds,
    options: RecallOptions,
    now: datetime,
) -> Finding[RecallFacts]:
    reckoning, dates = (
        find_recall_scope(catalog, source, window.period, options),
        describe(window.period, options.timezone),
    )
    key = f"recall:{now.isoformat()}:{source}:{dates}"
    is_unsure = reckoning.with_fate(RecallStatus.UNKNOWN)
    facts = RecallFacts(
        reckoning=reckoning,
        window=window,
        dates=dates,
        proposer=user_id,
        wider_plan=_plan(key, reckoning, window, dates, _ALL, catalog) if is_unsure else (),
        escalation=escalation(reckoning.with_fate(*_SURE), catalog, holds.by_unit, options),
        wider_escalation=escalation(reckoning.with_fate(*_ALL), catalog, holds.by_unit, options),
        holds_mark=holds.mark,
    )
    title = f"Recall of {reckoning.source.name}: {reckoning.counts}"
    severity = (
        Severity.CRITICAL if reckoning.with_fate(*_SURE) else Severity.HIGH if is_unsure else Severity.LOW
    )
    finding = Finding(key, title, severity, now, facts)
    return replace(
        finding,
        plan=_plan(key, reckoning, window, dates, _SURE, catalog) if reckoning.with_fate(*_SURE) else (),
    )


def _plan(
    key: str,
    reckoning: RecallScope,
    window: Window,
    dates: str,
    fates: tuple[RecallStatus, ...],
    catalog: Catalog,
) -> tuple[Step, ...]:
    """The statuses go first, since they are what a unit without the interlock can see."""
    mark = fingerprint(key)
    models = [own.asset for own in reckoning.models if own.fate in fates and catalog.members(own.asset.urn)]
    source = markdown.text(reckoning.source.name)
    banner = f"**Recalled** ({mark[:8]}): {source} was bad, {dates}. Do not deploy this model."
    related = [asset.urn for asset in catalog.members(reckoning.source.urn)[:1]] + [
        own.urn for own in models[:_MOST_RELATED]
    ]
    text = words.document(reckoning, window, dates, fates)
    return (
        *(SetStatus(unit.asset, OUT_OF_SERVICE) for unit in reckoning.with_fate(*fates) if unit.has_status),
        *([DefineTag(RECALLED_TAG, "A person approved a recall of this model.")] if models else []),
        *(step for model in models for step in (AddTag(model, RECALLED_TAG, None), SetBanner(model, banner))),
        PublishDocument(
            f"urn:li:document:headwater-{mark[:32]}",
            f"Recall of {reckoning.source.name}"[:250],
            text,
            tuple(related),
            "a recall document",
        ),
    )
