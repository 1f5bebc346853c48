"""The people of a run: those who deploy, click and ask in Slack, and one who edits in DataHub."""

import json
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from sandbox.datahub import LocalDataHub
from sandbox.slack import FINANCE_CHANNEL, MEMBER, LocalSlack
from sandbox.story.records import dashboard, dbt_model, entity, mlflow_model, save, table

Json = dict[str, Any]

UNAPPROVED, REFUSING = "unapproved", "refusing"
_PERSON = "urn:li:corpuser:steward"
_STAMP = {"time": 1, "actor": _PERSON}


@dataclass(frozen=True)
class Card:
    finding: int
    table: str
    buttons: frozenset[str]
    message: Json

    @cached_property
    def is_written(self) -> bool:
        text = json.dumps(self.message["blocks"])
        return "read back" in text and "write pending" not in text and "Not written" not in text


@dataclass(frozen=True)
class Click:
    finding: int
    user: str
    is_acknowledged: bool
    reply_path: str
    at: float


@dataclass
class Team:
    slack: LocalSlack
    clicks: defaultdict[int, list[Click]] = field(default_factory=lambda: defaultdict(list))
    told: set[str] = field(default_factory=set)  # The paths of the response URLs that got a notice.
    questions: dict[str, bool] = field(default_factory=dict)  # By ts: whether it was acknowledged.
    _cards: dict[str, Card] = field(default_factory=dict)
    _read_up_to: str = ""

    def cards(self) -> list[Card]:
        for message in self.slack.messages(since=self._read_up_to):
            self._read_up_to = max(self._read_up_to, message.get("edited", message)["ts"])
            rows = [block["elements"] for block in message["blocks"] if block["type"] == "actions"]
            if rows and (named := re.search(rf"mart_\d+|{UNAPPROVED}|{REFUSING}", message["text"])):
                labels = frozenset(button["text"]["text"] for button in rows[0])
                finding = int(rows[0][0]["value"].split(":")[0])
                self._cards[message["ts"]] = Card(finding, named[0], labels, message)
        return list(self._cards.values())

    def approve(self, user: str, card: Card) -> bool:
        ack = self.slack.click(user, card.message, "Approve")
        path = "/respond/" + ack.response_url.rpartition("/")[2]
        self.clicks[card.finding].append(Click(card.finding, user, ack.ok, path, time.monotonic()))
        return ack.ok

    def accepted(self, finding: int) -> list[Click]:
        """Returns the clicks that the person has every reason to think were recorded."""
        clicks = self.clicks.get(finding, ())
        return [click for click in clicks if click.is_acknowledged and click.reply_path not in self.told]

    def ask(self) -> None:
        """Asks a question. Slack delivers it three times, perhaps each time to another replica."""
        question = "@Headwater reach mart_000"
        asked, ack = self.slack.say_and_wait(MEMBER, question, FINANCE_CHANNEL, deliveries=3)
        self.questions[asked["ts"]] = ack.ok

    def answers(self, question: str) -> list[str]:
        """Lists the replies, each by the key of its post, which a repeat of one post shares."""
        replies = self.slack.messages(FINANCE_CHANNEL, question)
        return [reply["metadata"]["event_payload"]["key"] for reply in replies]


@dataclass
class Warehouse:
    """Every deploy moves a threshold in each table that it names, which makes one finding a table."""

    hub: LocalDataHub
    folder: Path
    deploys: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))

    def create(self, names: list[str]) -> None:
        charts = {f"Sales {name}": (name, ["total"]) for name in names}
        source = dbt_model("raw_sales", {"id": "", "total": ""})
        self._load([*source, *dashboard("Sales", charts)], names)

    def serve_models(self, names: list[str]) -> None:
        """Puts a model that was trained on each table into production."""
        for name in names:
            self._load(mlflow_model(f"forecast_{name}_1", "production", name, ["total"]), [])

    def delete(self, names: list[str]) -> None:
        """Deletes the tables outright, as if DataHub had never had them."""
        urns = (urn for name in names for urn in (self.urn(name), table(name)))
        self._load([{**entity(urn, datasetKey={})[0], "changeType": "DELETE"} for urn in urns], [])

    def deploy(self, names: list[str]) -> None:
        for name in names:
            self.deploys[name] += 1
        self._load([], names)

    def condition(self, name: str) -> str:
        return f"total >= {1 + 10 * self.deploys[name]}"

    def _load(self, records: list[Json], names: list[str]) -> None:
        for name in names:
            sql = f"select id, total from shop.main.raw_sales where {self.condition(name)}"
            records += dbt_model(name, {"id": "raw_sales.id", "total": "raw_sales.total"}, sql)
        if refused := self.hub.load([save(records, self.folder / "deploy.json")]):
            raise RuntimeError(refused[0])
        self.hub.settle()

    @staticmethod
    def urn(name: str) -> str:
        return table(name, "dbt")


@dataclass
class Steward:
    """Edits the very aspect that the bot is writing, and remembers a word that only that edit has."""

    hub: LocalDataHub
    folder: Path
    edits: list[tuple[str, str, str]] = field(default_factory=list)

    def edit(self, urn: str, aspect: str) -> None:
        value, word = self.hub.aspect(urn, aspect) or {}, f"steward_{len(self.edits)}_wrote"
        if aspect == "globalTags":
            value.setdefault("tags", []).append({"tag": f"urn:li:tag:{word}"})
        elif aspect == "institutionalMemory":
            link = {"url": f"https://wiki.example/{word}", "description": "Runbook", "createStamp": _STAMP}
            value.setdefault("elements", []).append(link)
        elif aspect == "editableSchemaMetadata":
            value.setdefault("editableSchemaFieldInfo", []).append({"fieldPath": word, "description": "x"})
        elif aspect == "incidentInfo" and value and value["status"]["state"] != "RESOLVED":
            value["status"] = {"state": "RESOLVED", "message": word, "lastUpdated": _STAMP}
        else:
            return
        if not self.hub.load(
            [save(entity(urn, **{aspect: value}), self.folder / "edit.json")], actor=_PERSON
        ):
            self.edits.append((urn, aspect, word))
