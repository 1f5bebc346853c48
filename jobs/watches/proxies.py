"""Measures each new version of a watched model for proxies, and posts what has become easier to rebuild."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from analysis.catalog.models import known_inputs
from analysis.errors import HeadwaterError
from analysis.findings.finding import State
from analysis.incidents.why import Inquiry
from analysis.proxies import Recording, Study
from analysis.proxies.assess import assess_proxies, unmeasured
from connectors.authorship import Authorship
from jobs.notices import tell_troubles
from ledger import findings
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.features import proxies as recordings
from ledger.mirror import Mirror, Snapshot
from ledger.outages import Kind, Trouble

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WatchedModel:
    name: str
    # Takes the version's name, its known inputs and the earlier recordings. None if the bot is stopping.
    measure: Callable[[str, Sequence[str], Sequence[Recording]], Study | None]


@dataclass(frozen=True)
class ProxyWatch:
    database: Database
    mirror: Mirror
    models: Sequence[WatchedModel]
    authorship: Authorship
    context_loader: ContextLoader
    channel: str
    clock: Callable[[], datetime]

    def run(self) -> None:
        snapshot = self.mirror.snapshot()
        for watched in self.models if snapshot.generation else ():
            try:
                if not self._catch_up(watched, snapshot):
                    return
            except HeadwaterError as error:
                log.warning("Could not measure %s for proxies. %s", watched.name, error)
                self._note(watched, str(error))
            else:
                self._note(watched, "")

    def _catch_up(self, watched: WatchedModel, snapshot: Snapshot) -> bool:
        """False if the bot began to stop first."""
        catalog = snapshot.catalog
        with self.database.read() as connection:
            earlier = recordings.of_watch(connection, watched.name)
        for model, later in unmeasured(snapshot.names, watched.name, earlier).items():
            inputs = list(dict.fromkeys(stop.column for stop in known_inputs(catalog, model)))
            study = watched.measure(
                catalog.name(model), inputs, [own for urn, own in earlier.items() if urn not in later]
            )
            if study is None:
                return False
            now, finding = self.clock(), None
            if study.proxies:
                with self.database.read() as connection:
                    precedent = self.context_loader.load(connection, snapshot.names, now).precedent
                inquiry = Inquiry(snapshot.graph, precedent, self.authorship.finder(catalog))
                finding = assess_proxies(
                    model, {own.version: urn for urn, own in earlier.items()}, study, inquiry, now
                )
            with self.database.write() as connection:
                if recordings.add(connection, watched.name, model, study.recording, now) and finding:
                    findings.add(connection, finding, State.OPEN)
            earlier[model] = study.recording
        return True

    def _note(self, watched: WatchedModel, cause: str) -> None:
        with self.database.write() as connection:
            tell_troubles(
                connection, {Trouble(Kind.UNMEASURED, watched.name): cause}, self.channel, self.clock()
            )
