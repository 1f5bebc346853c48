"""The picker's listeners: they open it, suggest names as a person types, and queue the question."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

from slack_bolt import Ack, App
from slack_sdk import WebClient

from analysis.graph.search import digest, matching, words_in
from analysis.questions import Ask, Intent
from blocks.actions import Action, FormField
from blocks.answers import picker
from blocks.kit import Json
from bot.catalog_search import CatalogSearch
from bot.intake import Click, Intake, submission
from bot.request import urn_of
from bot.submissions import FieldError, entered
from connectors.slack.client import SlackError
from ledger.inbox import Question
from ledger.outbox import Address
from ledger.privacy import Privacy

_PATIENCE_SECONDS = 1.0  # Of Slack's three, screening may take one.
_MOST_ASSETS, _MOST_METRICS = 40, 10


@dataclass(frozen=True)
class Picker:
    intake: Intake
    search: CatalogSearch
    privacy: Privacy
    _pool: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(4))

    def register(self, app: App) -> None:
        app.action(Action.PICK)(self.intake.listener(self.open_from_home))
        app.global_shortcut(picker.CALLBACK)(self.open_from_shortcut)
        app.block_suggestion(FormField.ASSET)(self.suggest)
        app.view(picker.CALLBACK)(self.submit)

    def open_from_home(self, click: Click) -> None:
        click.open(picker.form())
        self.search.refresh()

    def open_from_shortcut(self, ack: Ack, body: Json, client: WebClient) -> None:
        client.views_open(trigger_id=body["trigger_id"], view=picker.form())
        self.search.refresh()
        ack()

    def suggest(self, ack: Ack, body: Json) -> None:
        ack(options=self.options(body["user"]["id"], body.get("value") or ""))

    def options(self, user: str, typed: str) -> list[Json]:
        """Lists the best matches. A metric is left out unless Slack says in time that the user may see it."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        named = matching(list(self.privacy.metric_assets), typed)
        screening = self._pool.submit(self._visible, user, named) if named else None
        index = self.search.index(_PATIENCE_SECONDS)
        matches = index.search(typed, _MOST_ASSETS) if index is not None else []
        try:
            metrics = screening.result(max(deadline - time.monotonic(), 0)) if screening else []
        except (TimeoutError, SlackError):
            metrics = []
        finally:
            if screening:
                screening.cancel()
        options = list(map(picker.asset_option, matches)) if index is not None else [picker.not_ready()]
        # Metrics are few and declared by hand, so only an asset of exactly that name comes before them.
        exact = int(bool(matches) and words_in(matches[0].name) == words_in(typed))
        options[exact:exact] = [picker.metric_option(name, _metric_key(name)) for name in metrics]
        return options

    def submit(self, ack: Ack, body: Json, view: Json) -> None:
        with submission(ack):
            user, intent = body["user"]["id"], Intent(entered(view, FormField.QUESTION))
            key, metrics = entered(view, FormField.ASSET), self.privacy.metric_assets
            if label := next((name for name in metrics if _metric_key(name) == key), ""):
                metric_asset = "" if picker.QUESTIONS[intent].takes_metric else metrics[label]
                name = metric_asset or label
            else:
                (label, name), metric_asset = self._asset(key), ""
            # An answer's buttons need a response URL, which a message has and a modal does not.
            question = Question("", Address(user=user), user, ask=Ask(intent, (name,)))
            if not self.intake.ask(body["trigger_id"], question):
                raise FieldError(FormField.QUESTION, "That is too many questions. Ask again in a minute.")
            ack(response_action="update", view=picker.asked(label, intent, metric_asset))

    def _asset(self, key: str) -> tuple[str, str]:
        """Returns the name and the URN of what was chosen."""
        if key == picker.NO_ASSET:
            raise FieldError(FormField.ASSET, "Type the name again, and choose one of the matches.")
        if (index := self.search.index(_PATIENCE_SECONDS)) is None:
            raise FieldError(FormField.ASSET, "The catalog is not loaded yet. Press Ask again in a moment.")
        if (match := index.by_key(key)) is None:
            raise FieldError(FormField.ASSET, "I cannot find that in the catalog now. Search for it again.")
        return match.name, urn_of(match.target)

    def _visible(self, user: str, metrics: Sequence[str]) -> list[str]:
        return list(islice(filter(self.privacy.for_person(user).may_see_metric, metrics), _MOST_METRICS))


def _metric_key(name: str) -> str:
    return f"metric:{digest(name)}"
