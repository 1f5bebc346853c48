"""What follows an approved recall: writing again what was erased, and releasing its units."""

from collections.abc import Sequence
from datetime import datetime

from analysis.catalog.catalog import Catalog
from analysis.catalog.models import has_lineage
from analysis.catalog.serving import deployments_of
from analysis.findings.finding import Case, Finding
from analysis.findings.plans import AddTag, RemoveBanner, RemoveTag, RestoreStatus, SetBanner, SetStatus, Step
from analysis.findings.severity import Severity
from analysis.recall import Holds, RecallOptions, RecallScope, RecallStatus, Recovery, Unit
from analysis.recall.facts import RecallFacts, ReleaseFacts, RewriteFacts
from analysis.recall.kernel import find_recall_scope
from analysis.wording import count, listed


def expected_writes(recall: Case, holds: Holds) -> list[SetStatus | AddTag | SetBanner]:
    """The writes of a recall that should stand now."""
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
    return Finding(
        f"rewrite:{now.isoformat()}:{recall.id}", title, Severity.HIGH, now, facts, steps, recall.id
    )


def assess_release(
    recall: Case[RecallFacts],
    health: Recovery | None,
    asked_by: str,
    catalog: Catalog,
    holds: Holds,
    options: RecallOptions,
    now: datetime,
) -> Finding[ReleaseFacts] | None:
    """Of the units that now run a clean model. If a person asked, of all that the recall holds."""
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
    """Each with the models that it runs now. A stand-in runs itself, so that a rollback to it is refused."""
    fates = {
        own.asset.urn: own.fate
        for own in find_recall_scope(catalog, recalled.source.urn, health.period, options).models
    }
    # A recalled model that has since lost its lineage is not thereby clean, and nor is what was built on it.
    lost = [
        own.asset.urn
        for own in recalled.models
        if own.fate is not RecallStatus.SPARED and own.asset.urn not in fates
    ]
    doubtful = {
        own.asset.urn
        for urn in lost
        for own in find_recall_scope(catalog, urn, health.period, options).models
    }

    def is_clean(model: str) -> bool:
        return (
            has_lineage(catalog, model)
            and model not in doubtful
            and fates.get(model, RecallStatus.SPARED) is RecallStatus.SPARED
        )

    running = deployments_of(catalog)
    models = {
        own.asset.urn: running.get(own.asset.urn) or [m for m in own.models if m == own.asset.urn]
        for own in units
    }
    return {
        urn: listed(list(map(catalog.name, own)))
        for urn, own in models.items()
        if own and all(map(is_clean, own))
    }


def _unmarking(recall: Case, holds: Holds) -> list[Step]:
    """A model's marks go with the last unit. Its tag stays if it was there before, or is another's too."""
    steps: list[Step] = []
    for step in recall.standing_steps:
        if isinstance(step, SetBanner):
            steps.append(RemoveBanner(step.asset, step.text))
        elif (
            isinstance(step, AddTag)
            and step.asset.urn in holds.tagged
            and holds.by_model.get(step.asset.urn) == {recall.id}
        ):
            steps.append(RemoveTag(step.asset, step.tag))
    return steps
