"""Opens a finding's modal within a click's three seconds, however long it takes to learn what it may show."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from slack_sdk import WebClient

from analysis.findings.finding import Case
from analysis.findings.redaction import quotes_others
from blocks import forms, kit
from blocks.kit import Json
from bot.intake import Intake, notice_of
from ledger import outbox
from ledger.outbox import Address, Reply
from ledger.privacy import Privacy

_PATIENCE_SECONDS = 1.0


@dataclass(frozen=True)
class Opener:
    intake: Intake
    privacy: Privacy
    _pool: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(8))

    def open(self, client: WebClient, body: Json, case: Case, draw: Callable[[Case], Json]) -> None:
        """Opens the modal. If Slack or the catalog is slow, it opens empty and is filled in afterwards."""
        if not quotes_others(case.finding.facts):
            client.views_open(trigger_id=body["trigger_id"], view=draw(case))
            return
        shown = self._pool.submit(self.privacy.for_reader_of(case, body["user"]["id"]).card, case)
        if wait([shown], _PATIENCE_SECONDS).done:
            client.views_open(trigger_id=body["trigger_id"], view=draw(shown.result()))
            return
        waiting = kit.modal("Headwater", lambda _: [kit.footnote("One moment…")])
        view_id = client.views_open(trigger_id=body["trigger_id"], view=waiting)["view"]["id"]
        shown.add_done_callback(lambda done: self._fill(view_id, done, draw))

    def _fill(self, view_id: str, shown: Future[Case], draw: Callable[[Case], Json]) -> None:
        try:
            view = draw(shown.result())
        except Exception as error:
            view = forms.refusal(notice_of(error))
        with self.intake.database.write() as connection:
            outbox.reply(connection, Reply(Address(view_id=view_id), view), self.intake.clock())
