"""Files the findings of a sweep, and keeps each open one about what is still live and unaccepted."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from sqlalchemy import Connection

from analysis.changes import Change
from analysis.changes.acceptance import Remainder, known_through, merge_reopened, replay
from analysis.changes.assess import NO_LONGER_IN_CATALOG, reassess_changes, why_unposted, with_evidence_now
from analysis.changes.facts import ChangeFacts
from analysis.changes.fit import is_mended
from analysis.changes.flaps import is_flapping
from analysis.changes.pair import Pair
from analysis.changes.parameters import proved_parameters
from analysis.evidence.precedent import PastChange
from analysis.findings import State
from analysis.findings.assessment import AssessmentContext
from analysis.findings.bundles import must_share_card
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Case, Finding
from blocks.cards.changes import undone
from jobs.watch import Batches, Note, Raise, Revise, Round, StoreRows, Update, Watch, Withdraw, revised
from jobs.watches import reviewing
from jobs.watches.flapping import has_settled, review_flapping
from ledger import findings, history
from ledger.features import changes as stored
from ledger.features.changes import Unfiled
from ledger.job_outages import JobPurpose
from ledger.reviews import Owed

_AT_ONCE = 20
_MOST_ASSETS = 5000  # More may not fit in one query.


class ChangeWatch(Watch):
    name = "changes"
    duty = JobPurpose("Filing changes", "they get no card yet")

    def observe(self, current: Round) -> Batches:
        while True:
            with current.database.read() as connection:
                waiting = stored.oldest_unfiled(connection, _AT_ONCE)
                updates = [update for item in waiting.values() for update in _filed(connection, item)]
            if not waiting:
                return
            yield [StoreRows(partial(stored.take_unfiled, ids=waiting.keys())), *updates]

    def review(self, current: Round) -> Batches:
        current, owed = reviewing.begin(current, self.name)
        assets, again, timed = _assets_to_review(current, owed), set[str](), set[str]()
        if assets is None or assets:
            flapping = list(filter(is_flapping, current.database.query(stored.ever_flapping, assets)))
            timed = {case.finding.subject for case in flapping}
            for asset, updates in _Review(current).of_assets(assets, flapping):
                again.update([asset] if updates else [])
                yield updates
        yield reviewing.finish(
            owed, again, timed | (set() if assets is None else {*owed.last.timed} - assets)
        )


def _assets_to_review(current: Round, owed: Owed) -> set[str] | None:
    """Adds those whose flapping or waiting period may have ended, and every twin. None stands for all."""
    if owed.assets is None:
        return None
    waiting, twins = (
        timedelta(days=current.context_loader.evidence.waiting_days),
        current.snapshot.catalog.twins,
    )
    with current.database.read() as connection:
        due = stored.quiet_before(connection, current.now - waiting)
        due.update(urn for urn in owed.last.timed if has_settled(connection, twins(urn), current.now))
    assets = {twin for urn in (*owed.assets, *due) for twin in twins(urn)}
    return assets if len(assets) <= _MOST_ASSETS else None


def _filed(connection: Connection, item: Unfiled) -> Iterator[Update]:
    state = {"": State.OPEN, Unsent.RATED_LOW: State.QUIET}.get(item.unposted, State.UNPOSTED)

    def remember(connection: Connection, finding_id: int) -> None:
        could_harm, repairs = state is not State.UNPOSTED, dict(item.repairs)
        samples = {past.change for past in item.seen if past.is_sample} - repairs.keys()
        rows = (
            replace(past, finding_id=finding_id, is_sample=could_harm and past.change in samples)
            for past in item.seen
        )
        history.add_changes(connection, rows)
        if item.old_sql:
            stored.keep_baseline(connection, item.old_sql)

    yield Raise(item.finding, state, item.unposted, remember)
    # A mass return is told once, and not in the thread for each asset.
    for step, number in () if must_share_card(item.finding) else item.repairs:
        if number and (case := findings.by_id(connection, number)) and case.standing:
            yield Note(case, undone(step))


class _Review:
    def __init__(self, current: Round) -> None:
        self._current, self._catalog = current, current.snapshot.catalog
        self._history: dict[str, list[PastChange]] = {}

    @property
    def _context(self) -> AssessmentContext:
        return self._current.context

    def of_assets(
        self, assets: Collection[str] | None, flapping: Sequence[Case[ChangeFacts]]
    ) -> Iterator[tuple[str, list[Update]]]:
        """Yields each batch with its asset. The history is loaded only if some finding needs it."""
        by_asset = defaultdict(list)
        with self._current.database.read() as connection:
            undecided, blamed = stored.unaccepted(connection, assets), stored.ever_blamed(connection, assets)
        for case in (case for case in undecided if not is_flapping(case)):
            by_asset[case.finding.subject].append(case)
        for asset, cases in by_asset.items():
            yield asset, self.of_asset(asset, cases)
        for case in flapping:
            asset = case.finding.subject
            yield asset, review_flapping(case, flapping, self.rows_on(asset), self._context)
        for case in (case for case in blamed if case.standing):
            finding = with_evidence_now(case.finding, self.rows(case), self._context.precedent)
            yield finding.subject, revised(case, finding)

    def rows(self, case: Case[ChangeFacts]) -> list[PastChange]:
        return [past for past in self.rows_on(case.finding.subject) if past.finding_id == case.id]

    def of_asset(self, urn: str, undecided: Sequence[Case[ChangeFacts]]) -> list[Update]:
        """Takes from each finding what later deploys have replaced or reverted, and weighs the rest again."""
        cases, latest = undecided, max((past.finding_id or 0 for past in self.rows_on(urn)), default=0)
        if latest > undecided[0].id:
            cases = self._current.database.query(stored.on_asset, [urn, *self._catalog.twins(urn)])
        left = {case.id: Remainder.of(case, cases) for case in undecided}
        reopened = [case for case in undecided if case.decisions and latest > known_through(case)]
        for case in reopened:
            left = merge_reopened(left, case.id, *self._replay(case, left[case.id].changes))
        updates = []
        for case in undecided:
            facts = replace(case.facts, replayed_through=latest) if case in reopened else case.facts
            updates += self._updates(case, facts, left[case.id])
        return updates

    def _replay(self, case: Case[ChangeFacts], changes: list[Change]) -> tuple[list[Change], list[Change]]:
        """Loads the deploys that a reopened finding has missed, and replays its changes through them."""
        node = self._catalog.node(case.finding.subject)
        swept = (past for past in self.rows_on(node) if past.deploy.startswith("sweep"))
        later = [past for past in swept if (past.finding_id or 0) > known_through(case)]
        with self._current.database.read() as connection:
            baselines = stored.baselines(connection, [*changes, *(past.change for past in later)])
        return replay(Pair(self._catalog, self._catalog, node, node), changes, later, baselines)

    def rows_on(self, urn: str) -> list[PastChange]:
        if urn not in self._history:
            self._history[urn] = self._context.precedent.changes.on(self._catalog.twins(urn))
        return self._history[urn]

    def _updates(self, case: Case[ChangeFacts], facts: ChangeFacts, left: Remainder) -> list[Update]:
        if not (rows := self.rows(case)):
            return []  # It was filed after this round read the history.
        by_run = list(proved_parameters(left.changes, self._catalog.sql(case.finding.subject)))
        changes = [
            change for change in left.changes if change not in by_run and not is_mended(change, self._catalog)
        ]
        if any(change.kind.moves_data for change in changes):
            finding = reassess_changes(replace(case.finding, facts=facts), changes, rows, self._context)
            why = f"{facts.asset.name} {NO_LONGER_IN_CATALOG}"
        elif by_run:
            finding, why = None, "that value changes with every run, so it was no edit"
        else:
            finding = None
            why = "a later change has replaced it" if left.is_replaced else "the change was undone"
        if case.state is State.QUIET:
            return self._of_quiet(case, finding)
        if finding is None:
            return [Withdraw(case, why)]
        return revised(case, finding, _why_revised(case.finding, finding))

    def _of_quiet(self, case: Case[ChangeFacts], finding: Finding[ChangeFacts] | None) -> list[Update]:
        """Posts one that precedent kept quiet, if its risk rises within its waiting period."""
        precedent = self._context.precedent
        unposted = why_unposted(finding, precedent.catalog) if finding else "it no longer holds"
        if finding and not unposted:
            return [Revise(case, finding, "it was kept quiet when it was seen, and its risk has risen since")]
        is_waiting = precedent.now - case.finding.found_at <= timedelta(days=precedent.options.waiting_days)
        if unposted == Unsent.RATED_LOW and is_waiting:
            return []
        return [StoreRows(partial(findings.compare_and_set, case=case, state=State.UNPOSTED))]


def _why_revised(was: Finding[ChangeFacts], now: Finding[ChangeFacts]) -> str:
    kept = set(now.facts.changes)
    if gone := [change for change in was.facts.changes if change not in kept]:
        return f"this no longer holds: {gone[0].summary}"
    if now.severity is not was.severity:
        return f"its severity went from {was.severity} to {now.severity}"
    if now.facts.impact == was.facts.impact:
        return "its evidence has changed"
    return "what it reaches or would write has changed"
