"""What follows an approved recall: writing again what was erased, and releasing its units."""

from collections.abc import Collection, Sequence
from datetime import datetime

from analysis.catalog.assets import Ref
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import has_lineage
from analysis.catalog.serving import deployments_of
from analysis.findings import Severity
from analysis.findings.finding import Case, Finding
from analysis.findings.plans import AddTag, RemoveBanner, RemoveTag, RestoreStatus, SetBanner, SetStatus, Step
from analysis.recall import Holds, RecallOptions, RecallStatus, Recovery
from analysis.recall.dates import trained
from analysis.recall.facts import RecallFacts, ReleaseFacts, RewriteFacts
from analysis.recall.kernel import find_recall_scope
from analysis.recall.redeployment import running
from analysis.wording import count, listed


def expected_writes(recall: Case, holds: Holds) -> list[SetStatus | AddTag | SetBanner]:
    """Lists the writes of a recall that should stand now."""
    stops = (holds.stops[unit] for unit in sorted(holds.of_recall(recall.id)) if unit in holds.stops)
    marks = (step for step in recall.standing_steps if isinstance(step, AddTag | SetBanner))
    models = holds.models_of(recall.id)
    return [*stops, *(step for step in marks if step.asset.urn in models)]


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
    """Proposes to release the units that run a clean model or, if a person asked, all that are held.

    The models stay recalled, unless the person asks while a held unit still runs one, or none is held.
    """
    facts, held, models = recall.finding.facts, holds.of_recall(recall.id), holds.models_of(recall.id)
    known = {unit.asset.urn: unit.asset for unit in facts.reckoning.units}
    units = [
        known.get(urn) or catalog.ref(urn) for urn in (*known, *sorted(held - known.keys())) if urn in held
    ]
    clean, retrained = _clean(units, recall, models, health, catalog, options) if health else ({}, set())
    lifted = [unit for unit in units if asked_by or unit.urn in clean]
    runs = [each for each in running(catalog, models) if each.unit in held]
    is_mistake = asked_by and (not held or any(each.is_certain for each in runs))
    unmarked = models if is_mistake else retrained
    if not (lifted or unmarked):
        return None
    free = [unit for unit in lifted if holds.by_unit[unit.urn] == {recall.id}]
    steps: list[Step] = [
        RestoreStatus(ref, holds.statuses[ref.urn]) for ref in free if ref.urn in holds.statuses
    ]
    steps += _unmarking(recall, unmarked, holds)
    unclean = len(lifted) > len(clean) or is_mistake
    release = ReleaseFacts(
        recall_id=recall.id,
        holds_mark=holds.sequel_mark,
        escalation=("the recall needed two approvers, and not every unit is known to run a clean model",)
        if unclean and len(recall.decisions) > 1
        else (),
        source=facts.reckoning.source,
        units=tuple((unit, clean.get(unit.urn, "")) for unit in lifted),
        still_held=len(units) - len(lifted),
        held_elsewhere=len(lifted) - len(free),
        health=health,
        asked_by=asked_by,
        recall_url=recall.url,
        cleared=tuple(map(catalog.ref, sorted(unmarked))),
        kept=tuple(map(catalog.ref, sorted(models - unmarked))),
        recalled_elsewhere=tuple(
            catalog.ref(urn) for urn in sorted(unmarked) if len(holds.by_model[urn]) > 1
        ),
        in_doubt=tuple((each.unit, each.model) for each in runs if asked_by and not is_mistake),
    )
    action = (
        f"Release {count(len(lifted), 'unit')} from"
        if lifted
        else f"Clear {count(len(unmarked), 'model')} from"
    )
    title = f"{'Take back' if is_mistake and not lifted else action} the recall of {release.source.name}"
    key = f"release:{now.isoformat()}:{recall.id}:{asked_by}"
    return Finding(key, title, Severity.HIGH if unclean else Severity.MEDIUM, now, release, tuple(steps))


def _clean(
    units: Sequence[Ref],
    recall: Case[RecallFacts],
    models: Collection[str],
    health: Recovery,
    catalog: Catalog,
    options: RecallOptions,
) -> tuple[dict[str, str], set[str]]:
    """Maps each clean unit to the models that it runs, and picks the recalled models that are clean now.

    Those have been trained again since the recall. A table's dates or lineage can move with no such thing.
    """
    recalled = recall.facts.reckoning

    def is_retrained(model: str) -> bool:
        time = trained(catalog, model, options.timezone)
        return bool(time and time.latest and time.latest > recall.finding.found_at)

    def fates_below(source: str) -> dict[str, RecallStatus]:
        scope = find_recall_scope(catalog, source, health.period, options)
        return {verdict.asset.urn: verdict.fate for verdict in scope.models}

    fates = fates_below(recalled.source.urn)
    # A recalled model that has since lost its lineage is not thereby clean, and nor is what was built on it.
    unspared = {verdict.asset.urn for verdict in recalled.models if verdict.fate is not RecallStatus.SPARED}
    doubtful = {model for lost in unspared - fates.keys() for model in fates_below(lost)}
    doubtful |= {model for model, fate in fates.items() if fate is not RecallStatus.SPARED}
    retrained = {m for m in models if m not in doubtful and has_lineage(catalog, m) and is_retrained(m)}
    still_run = {each.unit for each in running(catalog, {*models} - retrained)}
    deployed, clean = deployments_of(catalog), {}
    for unit in (unit for unit in units if unit.urn not in still_run):
        runs = deployed.get(unit.urn) or [unit.urn] * (unit.urn in retrained)
        if runs and all(model not in doubtful and has_lineage(catalog, model) for model in runs):
            clean[unit.urn] = listed(list(map(catalog.name, runs)))
    return clean, retrained


def _unmarking(recall: Case, models: Collection[str], holds: Holds) -> list[Step]:
    """Plans to remove the models' banners and tags. A tag stays if it was there before, or is shared."""
    steps: list[Step] = []
    ours_alone = {urn for urn in models if urn in holds.tagged and holds.by_model[urn] == {recall.id}}
    for step in recall.standing_steps:
        if isinstance(step, SetBanner) and step.asset.urn in models:
            steps.append(RemoveBanner(step.asset, step.text))
        elif isinstance(step, AddTag) and step.asset.urn in ours_alone:
            steps.append(RemoveTag(step.asset, step.tag))
    return steps
