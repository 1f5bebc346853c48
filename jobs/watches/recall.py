"""Follows each recall: keeps its cards true, notices erasures and redeployments, and proposes releases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from analysis.errors import HeadwaterError
from analysis.findings import UNDECIDED, State
from analysis.findings.finding import Case, Finding
from analysis.findings.plans import SetStatus
from analysis.recall import Holds, RecallOptions, Recovery, signals
from analysis.recall.assess import assess_recall
from analysis.recall.facts import RecallFacts, RedeploymentFacts, ReleaseFacts, RewriteFacts, SequelFacts
from analysis.recall.redeployment import assess_redeployment, running, unheld
from analysis.recall.release import assess_release, assess_rewrite, expected_writes
from analysis.recall.standing import as_it_stands
from connectors.datahub.client import DataHub
from connectors.datahub.measures import assertion_runs
from connectors.datahub.writer import erased
from jobs.watch import Batches, Raise, Round, StoreRows, Update, Watch, Withdraw, revised
from ledger import findings
from ledger.features import recall as holds
from ledger.job_outages import JobPurpose


@dataclass
class RecallWatch(Watch):
    datahub: Callable[[], DataHub]
    options: RecallOptions

    name = "recalls"
    duty = JobPurpose(
        "Checking on recalls",
        "an erased hold would go unnoticed, and no release is proposed",
        reads_datahub=True,
    )

    def observe(self, current: Round) -> Batches:
        failure = None
        for recall in current.cases(RecallFacts, State.APPROVED):
            try:
                yield from self._follow(current, recall)
            except HeadwaterError as error:
                failure = error
        if failure:
            raise failure

    def review(self, current: Round) -> Batches:
        """Draws each card from the present holds, until which a click on it is refused."""
        recalls = {case.id: case for case in current.cases(RecallFacts, *UNDECIDED, State.APPROVED)}
        if not recalls:
            return
        catalog, held = current.snapshot.catalog, _holds(current)
        approved = [case for case in recalls.values() if case.state is State.APPROVED]
        released = [case.facts for case in current.cases(ReleaseFacts, State.APPROVED)]
        for case in approved:
            its_releases = [release for release in released if release.recall_id == case.id]
            facts = as_it_stands(case, its_releases, catalog, held, self.options)
            yield revised(case, replace(case.finding, facts=facts))
        held = _holds(current)
        yield from self._redeployments(current, approved, held)
        for case in (case for case in recalls.values() if case.state in UNDECIDED):
            facts, at = case.facts, case.finding.found_at
            finding = assess_recall(
                facts.subject.urn, facts.window, facts.proposer, catalog, held, self.options, at
            )
            yield _updated(case, finding if finding.plan or finding.facts.wider_plan else None)
        releases, rewrites = current.cases(ReleaseFacts, *UNDECIDED), current.cases(RewriteFacts, *UNDECIDED)
        for release in releases:
            asked, at = release.facts, release.finding.found_at
            recall = recalls[asked.recall_id]
            yield _replaced(release, releases) or _updated(
                release, assess_release(recall, asked.health, asked.asked_by, catalog, held, self.options, at)
            )
        for rewrite in rewrites:
            was = rewrite.finding
            yield _replaced(rewrite, rewrites) or _updated(
                rewrite, assess_rewrite(recalls[was.facts.recall_id], was.plan, held, was.found_at)
            )

    def _redeployments(self, current: Round, recalls: Sequence[Case[RecallFacts]], held: Holds) -> Batches:
        """Keeps a card for the units that have come to run a recalled model, until one is decided."""
        catalog = current.snapshot.catalog
        found, still_run = (
            unheld(catalog, held),
            {each.unit for each in running(catalog, held.by_model.keys())},
        )
        for case in current.cases(RedeploymentFacts, State.DISMISSED, State.APPROVED):
            gone = {unit.asset.urn for unit in case.facts.units} - still_run
            facts = replace(case.facts, moved_on=tuple(sorted(gone.union(case.facts.moved_on))))
            yield revised(case, replace(case.finding, facts=facts))
        waiting = current.cases(RedeploymentFacts, *UNDECIDED)
        yield [update for case in waiting for update in _replaced(case, waiting)]
        told = current.cases(RedeploymentFacts, *UNDECIDED, State.DISMISSED, State.APPROVED)
        for recall in recalls:
            finding = assess_redeployment(recall, found, catalog, held, self.options, current.now)
            yield _offer([case for case in told if case.facts.recall_id == recall.id], finding)

    def _follow(self, current: Round, recall: Case[RecallFacts]) -> Batches:
        """Reads DataHub, unless a recall's writes are on their way, so that it is not yet as it will be."""
        if current.database.query(holds.is_writing):
            return
        held = _holds(current)
        if not (held.of_recall(recall.id) or held.models_of(recall.id)):
            return
        lost = erased(self.datahub(), expected_writes(recall, held))
        units = [step.asset.urn for step in lost if isinstance(step, SetStatus)]
        yield [StoreRows(partial(holds.disown, units=units))]
        held, catalog, now = _holds(current), current.snapshot.catalog, current.now
        health = self._health(current, recall)
        release = assess_release(recall, health, "", catalog, held, self.options, now)
        is_settled = StoreRows(lambda connection: not holds.is_writing(connection))
        rewrite = assess_rewrite(recall, lost, held, now)
        for kind, finding in ((RewriteFacts, rewrite), (ReleaseFacts, release)):
            sequels: list[Case[SequelFacts]] = current.cases(kind, *UNDECIDED, State.DISMISSED)
            if offer := _offer([case for case in sequels if case.facts.recall_id == recall.id], finding):
                yield [is_settled, *offer]

    def _health(self, current: Round, recall: Case[RecallFacts]) -> Recovery | None:
        source, catalog = recall.finding.subject, current.snapshot.catalog
        with current.database.read() as connection:
            windows = signals.of_cases(findings.of_asset(connection, catalog.twins(source)))
        windows += signals.of_assertions(assertion_runs(self.datahub(), catalog.assertions(source)))
        return signals.health(recall.facts.window.period, windows, current.now)


def _holds(current: Round) -> Holds:
    return current.database.query(holds.load)


def _offer(earlier: Sequence[Case], finding: Finding | None) -> list[Update]:
    """Keeps one open card of a kind for a recall. What was dismissed waits until there is more."""
    if waiting := next((case for case in earlier if case.state in UNDECIDED), None):
        if isinstance(waiting.facts, ReleaseFacts) and waiting.facts.asked_by:
            return []
        was = waiting.finding
        return _updated(waiting, finding and replace(finding, key=was.key, found_at=was.found_at))
    return [Raise(finding)] if finding and not any(_covers(case.finding, finding) for case in earlier) else []


def _replaced(case: Case[SequelFacts], undecided: Sequence[Case[SequelFacts]]) -> list[Update]:
    """Withdraws a card that was reopened while a later one of its kind waits for the same recall."""
    later = (other for other in undecided if other.id > case.id)
    if case.decisions and any(other.facts.recall_id == case.facts.recall_id for other in later):
        return [Withdraw(case, "a later finding has replaced it")]
    return []


def _updated(case: Case, finding: Finding | None) -> list[Update]:
    if finding is None:
        return [Withdraw(case, "it no longer holds")]
    outdates = _terms(finding) != _terms(case.finding)
    return revised(case, finding, "the catalog or another recall has changed what it covers", outdates)


def _terms(finding: Finding) -> object:
    """Returns what an approval agrees to, besides the plan."""
    facts = finding.facts
    if isinstance(facts, RecallFacts):
        return facts.wider_plan, bool(facts.escalation), bool(facts.wider_escalation)
    if isinstance(facts, ReleaseFacts):
        return facts.units, facts.escalation, facts.takes_back
    return (facts.units, bool(facts.escalation)) if isinstance(facts, RedeploymentFacts) else ()


def _covers(dismissed: Finding, fresh: Finding) -> bool:
    if isinstance(was := dismissed.facts, ReleaseFacts) and isinstance(now := fresh.facts, ReleaseFacts):
        return set(now.units) <= set(was.units) and set(now.cleared) <= set(was.cleared)
    if isinstance(was, RedeploymentFacts) and isinstance(fresh.facts, RedeploymentFacts):
        return set(fresh.facts.units) <= {unit for unit in was.units if unit.asset.urn not in was.moved_on}
    return set(fresh.plan) <= set(dismissed.plan)
