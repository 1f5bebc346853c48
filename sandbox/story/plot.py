"""The steps of the demo. They change DataHub, the warehouse and the clock, and never touch the bot."""

import logging
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sandbox.datahub import LocalDataHub
from sandbox.story.records import save, table
from sandbox.story.repository import commit
from sandbox.story.shop import Shop

log = logging.getLogger(__name__)

INGESTION_TOKEN = "local-ingestion-token"
_HISTORY_DAYS = 45
_DAYS_TO_PASS = 2


@dataclass
class Step:
    """The panel's button plays `act`. A step without one is the person's; `happened` says if it has."""

    title: str
    text: str
    button: str = ""
    act: Callable[[], None] | None = None
    happened: Callable[[], bool] | None = None
    played_at: float | None = None

    @property
    def done(self) -> bool:
        return self.happened() if self.happened else self.played_at is not None


@dataclass
class Story:
    title: str
    intro: str
    steps: list[Step] = field(default_factory=list)
    metrics: list[dict[str, str]] = field(default_factory=list)
    repository: Path | None = None
    behind: timedelta = timedelta()  # The clock starts in the past, so that days can pass.
    started_at: float = field(default_factory=time.monotonic)

    def clock(self) -> datetime:
        return datetime.now(UTC) - self.behind


def own_catalog(hub: LocalDataHub, hub_url: str, files: Sequence[Path]) -> Story:
    hub.add_token(INGESTION_TOKEN, "urn:li:corpuser:datahub")
    if refused := hub.load(files):
        log.warning("The local DataHub refused %d records. The first: %s", len(refused), refused[0])
    hub.settle()
    return Story(
        "Your catalog",
        f"Type /headwater reach and a table or column. To see a card, ingest a changed file with DataHub's "
        f"datahub-rest sink: server {hub_url}, token {INGESTION_TOKEN}.",
    )


def shop_story(hub: LocalDataHub, folder: Path) -> Story:
    shop = Shop(folder / "warehouse.db")
    story = Story(
        "Two thresholds and a column",
        "A made-up shop with dbt, a churn model in production and two dashboards. The bot is the real one.",
        repository=folder / "dbt" if shutil.which("git") else None,
        behind=timedelta(days=_DAYS_TO_PASS),
    )
    revenue = "select order_date, sum(amount) from orders group by order_date"
    url = f"sqlite:///{shop.warehouse}"
    story.metrics.append(
        {"name": "Daily revenue", "asset": "orders.amount", "unit": "$", "url": url, "sql": revenue}
    )
    today = story.clock().date()

    def deploy(message: str) -> None:
        if story.repository:
            commit(story.repository, shop.files(), message, story.clock())
        if refused := hub.load([save(shop.catalog(), folder / "catalog.json")]):
            raise ValueError(refused[0])
        hub.settle()

    def raise_minimum() -> None:
        shop.smallest_payment = 50
        deploy("Ignore small payments")

    def pass_days() -> None:
        shop.trade(today + timedelta(days=1))
        story.behind = timedelta()

    def lower_maximum() -> None:
        shop.most_items = 20
        deploy("Leave out bulk orders\n\nWholesale is reported apart from now on, as finance asked.")

    def drop_column() -> None:
        shop.has_lifetime_value = False
        deploy("Tidy up customers")

    def has_incident(name: str) -> bool:
        incidents = (hub.aspect(urn, "incidentInfo") or {} for urn in hub.urns("incident"))
        return any(table(name, "dbt") in info.get("entities", ()) for info in incidents)

    hub.add_token(INGESTION_TOKEN, "urn:li:corpuser:datahub")
    for days_ago in range(_HISTORY_DAYS, -1, -1):
        shop.trade(today - timedelta(days=days_ago))
    deploy("Start the project")
    story.steps = [
        Step(
            "A threshold changes",
            "stg_payments starts to drop payments under $50. With no history, the card's label is Baseline.",
            "Change the threshold",
            raise_minimum,
        ),
        Step(
            "Approve the card",
            "DataHub, below, is untouched until you do. Try it as someone who is no approver, too.",
            happened=lambda: has_incident("stg_payments"),
        ),
        Step(
            "Revenue drops",
            "A full day runs on the new filter. The card names the threshold as a suspect.",
            "Let two days pass",
            pass_days,
        ),
        Step(
            "Confirm the incident",
            "Click Confirm, and choose the cause.",
            happened=lambda: has_incident("orders"),
        ),
        Step(
            "Another threshold changes",
            "This time in stg_orders. The label now rests on the incident that you confirmed.",
            "Change another threshold",
            lower_maximum,
        ),
        Step(
            "A model loses an input",
            "This one is Proven. Also try /headwater why Daily revenue and /headwater reach raw_orders.items",
            "Drop a column",
            drop_column,
        ),
    ]
    return story
