"""Measures each new version of a watched model for proxies, and posts what has become easier to rebuild."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from analysis.catalog.models import known_inputs
from analysis.catalog.serving import serving
from analysis.errors import HeadwaterError
from analysis.findings import State
from analysis.incidents.why import Inquiry
from analysis.proxies import Recording, Study
from analysis.proxies.assess import assess_proxies, planned, unmeasured
from analysis.proxies.facts import ProxyFacts
from connectors.authorship import Authorship
from jobs.watch import Batches, Outages, Raise, Round, StoreRows, Update, Watch, revised
from ledger.features import proxies as recordings
from ledger.job_outages import JobPurpose
from ledger.outages import Outage, OutageKind


@dataclass(frozen=True)
class WatchedModel:
    name: str
    # Takes the version's name, its known inputs and the earlier recordings. None if the bot is stopping.
    measure: Callable[[str, Sequence[str], Sequence[Recording]], Study | None]


@dataclass
class ProxyWatch(Watch):
    models: Sequence[WatchedModel]
    authorship: Authorship

    name = "proxies"
    duty = JobPurpose("Watching models for proxies", "new model versions are not being measured")
    follows_sweep = False

    def observe(self, current: Round) -> Batches:
        for watched in self.models if current.snapshot.generation else ():
            cause = ""
            try:
                if not (yield from self._catch_up(watched, current)):
                    return
            except HeadwaterError as error:
                cause = str(error)
            yield [Outages({Outage(OutageKind.UNMEASURED, watched.name): cause})]

    def review(self, current: Round) -> Batches:
        """Keeps each card's word on serving true, and raises a resolved finding anew if its model serves."""
        catalog = current.snapshot.catalog
        for case in current.cases(ProxyFacts, *State):
            facts = replace(case.facts, serving=serving(catalog, case.finding.subject).serving)
            finding = replace(case.finding, facts=facts)
            updates = revised(case, finding)
            if case.is_resolved and facts.serving and case.facts.serving is False:
                again = replace(finding, key=f"proxy:after:{case.id}", found_at=current.now)
                updates.append(Raise(planned(again, catalog)))
            yield updates

    def _catch_up(self, watched: WatchedModel, current: Round) -> Generator[list[Update], None, bool]:
        """Measures the versions that are not on record. Returns False if the bot began to stop first."""
        snapshot, catalog = current.snapshot, current.snapshot.catalog
        earlier = current.database.query(recordings.of_watch, watched.name)
        for model, later in unmeasured(snapshot.names, watched.name, earlier).items():
            inputs = list(dict.fromkeys(stop.column for stop in known_inputs(catalog, model)))
            compared = [recording for urn, recording in earlier.items() if urn not in later]
            if (study := watched.measure(catalog.name(model), inputs, compared)) is None:
                return False
            keep = partial(
                recordings.add, watch=watched.name, model=model, recording=study.recording, now=current.now
            )
            updates: list[Update] = [StoreRows(keep)]
            if study.proxies:
                inquiry = Inquiry(snapshot.graph, current.context.precedent, self.authorship.finder(catalog))
                versions = {recording.version: urn for urn, recording in earlier.items()}
                updates.append(Raise(assess_proxies(model, versions, study, inquiry, current.now)))
            yield updates
            earlier[model] = study.recording
        return True
