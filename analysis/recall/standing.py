"""How an approved recall stands now: what it still holds, and which models have come under it since."""

from collections.abc import Sequence
from dataclasses import replace

from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import serving
from analysis.findings.finding import Case
from analysis.recall import Holds, Period, RecallOptions, RecallStatus, stopped_fates
from analysis.recall.facts import RecallFacts, ReleaseFacts
from analysis.recall.kernel import find_recall_scope


def as_it_stands(
    recall: Case[RecallFacts],
    releases: Sequence[ReleaseFacts],
    catalog: Catalog,
    holds: Holds,
    options: RecallOptions,
) -> RecallFacts:
    """Brings an approved recall's facts up to date, given its approved releases."""
    facts, held, models = recall.facts, holds.of_recall(recall.id), holds.models_of(recall.id)
    fates = stopped_fates(recall.decisions[-1].with_unknown)
    approved = facts.reckoning.models_with_fate(*fates)
    since = {}
    if held or models:
        now = find_recall_scope(catalog, facts.subject.urn, _known_period(recall, releases), options)
        # One that has only lost its lineage is not thereby clean.
        since = {
            ref.urn: ref for ref in (*facts.affected_since, *now.models_with_fate(RecallStatus.AFFECTED))
        }
        cleared = (ref for release in releases for ref in release.cleared)
        for ref in (*approved, *cleared, *now.models_with_fate(RecallStatus.SPARED)):
            since.pop(ref.urn, None)
    stand_ins = held & models
    return replace(
        facts,
        is_released=not held and bool(facts.reckoning.with_fate(*fates) or not models),
        still_recalled=(*(ref for ref in approved if ref.urn in models), *since.values()),
        affected_since=tuple(since.values()),
        retired=tuple(sorted(m for m in stand_ins if m in facts.retired or not serving(catalog, m).serving)),
    )


def _known_period(recall: Case[RecallFacts], releases: Sequence[ReleaseFacts]) -> Period:
    """Ends an open window where a release found that it ended, or else when the recall was proposed."""
    period = recall.facts.window.period
    ends = (release.health.period.end for release in releases if release.health)
    return replace(period, end=period.end or next(filter(None, ends), recall.finding.found_at))
