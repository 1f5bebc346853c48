"""A recall as a finding, with the plan that stops its units and the document that records it."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime

from analysis import markdown
from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.findings import Severity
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
from analysis.recall import (
    OUT_OF_SERVICE,
    RECALLED_TAG,
    Holds,
    RecallOptions,
    RecallScope,
    RecallStatus,
    Unit,
    Window,
)
from analysis.recall.facts import RecallFacts
from analysis.recall.kernel import find_recall_scope
from analysis.recall.periods import describe
from analysis.wording import count

_MOST_RELATED = 100
_MOST_LISTED = 500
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
    scope = find_recall_scope(catalog, source, window.period, options)
    dates = describe(window.period, options.timezone)
    key = f"recall:{now.isoformat()}:{source}:{dates}"
    affected, is_unsure = scope.with_fate(*_SURE), scope.with_fate(RecallStatus.UNKNOWN)
    doubtful = [model for model in scope.models_with_fate(RecallStatus.UNKNOWN) if catalog.members(model.urn)]
    # A model that nothing runs yet is recalled too, so that nothing comes to run it.
    tainted = [model for model in scope.models_with_fate(*_SURE) if catalog.members(model.urn)]
    facts = RecallFacts(
        reckoning=scope,
        window=window,
        dates=dates,
        proposer=user_id,
        wider_plan=_plan(key, scope, window, dates, _ALL, catalog) if is_unsure or doubtful else (),
        escalation=escalation(affected, catalog, holds.by_unit, options),
        wider_escalation=escalation(scope.with_fate(*_ALL), catalog, holds.by_unit, options),
        holds_mark=holds.mark,
    )
    title = f"Recall of {scope.source.name}: {scope.counts}"
    if tainted and not affected:
        title += f"; {count(len(tainted), 'affected model')} that nothing runs yet"
    least = Severity.MEDIUM if tainted or doubtful else Severity.LOW
    severity = Severity.CRITICAL if affected else Severity.HIGH if is_unsure else least
    plan = _plan(key, scope, window, dates, _SURE, catalog) if affected or tainted else ()
    return Finding(key, title, severity, now, facts, plan)


def _plan(
    key: str, scope: RecallScope, window: Window, dates: str, fates: Sequence[RecallStatus], catalog: Catalog
) -> tuple[Step, ...]:
    """Plans a recall's writes. The statuses go first, as a unit without the interlock sees only those."""
    mark = fingerprint(key)
    models = [each.asset for each in scope.models if each.fate in fates and catalog.members(each.asset.urn)]
    source = markdown.text(scope.source.name)
    banner = f"**Recalled** ({mark[:8]}): {source} was bad, {dates}. Do not deploy this model."
    related = [asset.urn for asset in catalog.members(scope.source.urn)[:1]]
    related += [model.urn for model in models[:_MOST_RELATED]]
    urn, title = f"urn:li:document:headwater-{mark[:32]}", f"Recall of {scope.source.name}"
    text = _document(scope, window, dates, fates)
    return (
        *(SetStatus(unit.asset, OUT_OF_SERVICE) for unit in scope.with_fate(*fates) if unit.has_status),
        *([DefineTag(RECALLED_TAG, "A person approved a recall of this model.")] if models else []),
        *(step for model in models for step in (AddTag(model, RECALLED_TAG, None), SetBanner(model, banner))),
        PublishDocument(urn, title[:250], text, tuple(related), "a recall document"),
    )


def escalation(
    stopping: Sequence[Unit], catalog: Catalog, held: Collection[str], options: RecallOptions
) -> tuple[str, ...]:
    """List the limits that a recall exceeds. Units already down count, so small recalls add up."""
    fleet = {
        urn: catalog.property(urn, options.site_property)
        for urn, asset in catalog.assets.items()
        if urns.entity_type(urn) == AssetType.DEPLOYMENT and not asset.removed
    }
    down = {*held, *(urn for urn in fleet if catalog.assets[urn].status == OUT_OF_SERVICE)}
    after = down | {unit.asset.urn for unit in stopping}
    reasons = []
    if stopping and len(after) > options.max_deployments:
        already = f" ({len(down):,} already)" if down else ""
        limit = f"the limit of {options.max_deployments:,}"
        reasons.append(f"{count(len(after), 'deployment')} would be down{already}, over {limit}")
    sizes, stopped = Counter(fleet.values()), Counter(fleet.get(urn, "") for urn in after)
    for site in sorted({unit.site for unit in stopping if unit.site}):
        if stopped[site] > options.max_site_share * sizes[site]:
            share = f"{stopped[site]:,} of {sizes[site]:,}"
            reasons.append(f"{share} at {site} would be down, over {options.max_site_share:.0%}")
    return tuple(reasons)


def _document(scope: RecallScope, window: Window, dates: str, stopped: Sequence[RecallStatus]) -> str:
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
