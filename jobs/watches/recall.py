"""Follows each recall: keeps its cards true, notices erasures and redeployments, and proposes releases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from analysis.errors import HeadwaterError
from analysis.findings import UNDECIDED, State
from analysis.findings.finding import Case, Finding
from analysis.findings.plans import SetStatus
from analysis.recall import Holds, RecallOptions, RecallStatus, Recovery, signals
from analysis.recall.assess import assess_recall
from analysis.recall.facts import RecallFacts, RedeploymentFacts, ReleaseFacts, RewriteFacts, SequelFacts
from analysis.recall.redeployment import assess_redeployment, unheld
from analysis.recall.release import assess_release, assess_rewrite, expected_writes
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
        found, redeployments = (
            unheld(catalog, held),
            current.cases(RedeploymentFacts, *UNDECIDED, State.DISMISSED),
        )
        for case in recalls.values():
            facts, at = case.facts, case.finding.found_at
            if case.state is State.APPROVED:
                yield revised(case, replace(case.finding, facts=_as_it_stands(case, held)))
                again = assess_redeployment(case, found, catalog, held, self.options, current.now)
                yield _offer([each for each in redeployments if each.facts.recall_id == case.id], again)
                continue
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
        health = self._health(current, recall) if held.of_recall(recall.id) else None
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


def _as_it_stands(recall: Case[RecallFacts], held: Holds) -> RecallFacts:
    facts, models = recall.facts, held.models_of(recall.id)
    still_recalled = tuple(each.asset for each in facts.reckoning.models if each.asset.urn in models)
    stopped_some = (
        any(unit.fate is RecallStatus.AFFECTED for unit in facts.reckoning.units)
        or recall.decisions[-1].with_unknown
    )
    is_released = not held.of_recall(recall.id) and (stopped_some or not models)
    return replace(facts, is_released=is_released, still_recalled=still_recalled)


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
        return set(now.units) <= set(was.units)
    if isinstance(was, RedeploymentFacts) and isinstance(fresh.facts, RedeploymentFacts):
        return set(fresh.facts.units) <= set(was.units)
    return set(fresh.plan) <= set(dismissed.plan)
