"""What follows an approved recall: writing again what was erased, and releasing its units."""

from collections.abc import Sequence
from datetime import datetime

from analysis.catalog.catalog import Catalog
from analysis.catalog.models import has_lineage
from analysis.catalog.serving import deployments_of
from analysis.findings import Severity
from analysis.findings.finding import Case, Finding
from analysis.findings.plans import AddTag, RemoveBanner, RemoveTag, RestoreStatus, SetBanner, SetStatus, Step
from analysis.recall import Holds, RecallOptions, RecallScope, RecallStatus, Recovery, Unit
from analysis.recall.facts import RecallFacts, ReleaseFacts, RewriteFacts
from analysis.recall.kernel import find_recall_scope
from analysis.wording import count, listed


def expected_writes(recall: Case, holds: Holds) -> list[SetStatus | AddTag | SetBanner]:
    """Lists the writes of a recall that should stand now."""
    held = holds.of_recall(recall.id)
    steps = (step for step in recall.standing_steps if isinstance(step, SetStatus | AddTag | SetBanner))
    return [step for step in steps if held and (not isinstance(step, SetStatus) or step.asset.urn in held)]


def assess_rewrite(
    recall: Case, erased: Sequence[Step], holds: Holds, now: datetime
) -> Finding[RewriteFacts] | None:
    if not (steps := tuple(step for step in expected_writes(recall, holds) if step in erased)):
        return None
    title = f"DataHub no longer shows {count(len(steps), 'write')} of this recall"
    facts = RewriteFacts(recall_id=recall.id, holds_mark=holds.sequel_mark)
    key = f"rewrite:{now.isoformat()}:{recall.id}"
    return Finding(key, title, Severity.HIGH, now, facts, steps, recall.id)


def assess_release(
    recall: Case[RecallFacts],
    health: Recovery | None,
    asked_by: str,
    catalog: Catalog,
    holds: Holds,
    options: RecallOptions,
    now: datetime,
) -> Finding[ReleaseFacts] | None:
    """Proposes to release the units that run a clean model or, if a person asked, all that are held."""
    facts, held = recall.finding.facts, holds.of_recall(recall.id)
    units = [unit for unit in facts.reckoning.units if unit.asset.urn in held]
    clean = _clean(units, facts.reckoning, health, catalog, options) if health else {}
    if not (lifted := [unit for unit in units if asked_by or unit.asset.urn in clean]):
        return None
    free = [unit.asset for unit in lifted if holds.by_unit[unit.asset.urn] == {recall.id}]
    steps: list[Step] = [
        RestoreStatus(ref, holds.statuses[ref.urn]) for ref in free if ref.urn in holds.statuses
    ]
    if len(lifted) == len(units):
        steps += _unmarking(recall, holds)
    unclean = len(lifted) - len(clean)
    release = ReleaseFacts(
        recall_id=recall.id,
        holds_mark=holds.sequel_mark,
        escalation=("the recall needed two approvers, and not every unit is known to run a clean model",)
        if unclean and len(recall.decisions) > 1
        else (),
        source=facts.reckoning.source,
        units=tuple((unit.asset, clean.get(unit.asset.urn, "")) for unit in lifted),
        still_held=len(units) - len(lifted),
        held_elsewhere=len(lifted) - len(free),
        health=health,
        asked_by=asked_by,
        recall_url=recall.url,
    )
    title = f"Release {count(len(lifted), 'unit')} from the recall of {release.source.name}"
    key = f"release:{now.isoformat()}:{recall.id}:{asked_by}"
    return Finding(key, title, Severity.HIGH if unclean else Severity.MEDIUM, now, release, tuple(steps))


def _clean(
    units: Sequence[Unit], recalled: RecallScope, health: Recovery, catalog: Catalog, options: RecallOptions
) -> dict[str, str]:
    """Maps each clean unit to the models it runs. A stand-in runs itself, so a rollback to it is refused."""

    def fates_below(source: str) -> dict[str, RecallStatus]:
        scope = find_recall_scope(catalog, source, health.period, options)
        return {verdict.asset.urn: verdict.fate for verdict in scope.models}

    fates = fates_below(recalled.source.urn)
    # A recalled model that has since lost its lineage is not thereby clean, and nor is what was built on it.
    unspared = {verdict.asset.urn for verdict in recalled.models if verdict.fate is not RecallStatus.SPARED}
    doubtful = {model for lost in unspared - fates.keys() for model in fates_below(lost)}
    doubtful |= {model for model, fate in fates.items() if fate is not RecallStatus.SPARED}
    running, clean = deployments_of(catalog), {}
    for unit in units:
        models = running.get(unit.asset.urn) or [model for model in unit.models if model == unit.asset.urn]
        if models and all(model not in doubtful and has_lineage(catalog, model) for model in models):
            clean[unit.asset.urn] = listed(list(map(catalog.name, models)))
    return clean


def _unmarking(recall: Case, holds: Holds) -> list[Step]:
    """Plans to remove the models' banners and tags. A tag stays if it was there before, or is shared."""
    steps: list[Step] = []
    ours_alone = {urn for urn in holds.tagged if holds.by_model.get(urn) == {recall.id}}
    for step in recall.standing_steps:
        if isinstance(step, SetBanner):
            steps.append(RemoveBanner(step.asset, step.text))
        elif isinstance(step, AddTag) and step.asset.urn in ours_alone:
            steps.append(RemoveTag(step.asset, step.tag))
    return steps
