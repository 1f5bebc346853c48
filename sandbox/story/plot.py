"""The steps of the demo. They do what a team does: deploy, let time pass, and import a file."""

import logging
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sandbox.datahub import LocalDataHub
from sandbox.story.records import save, table
from sandbox.story.repository import ANALYST, DATA_LEAD, commit
from sandbox.story.shop import Shop

log = logging.getLogger(__name__)

INGESTION_TOKEN = "local-ingestion-token"
_HISTORY_DAYS = 45
_DAYS_TO_PASS = 2
_ROUTINE_EDITS = 28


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
    import_file: Callable[[Path], object] | None = None  # What `headwater import` does.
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
    shop = Shop(folder / "warehouse.db", item_weight=0.4)
    story = Story(
        "A shop learns from its incidents",
        "A made-up shop with dbt, a churn model in production and dashboards. The bot is the real one.",
        repository=folder / "dbt" if shutil.which("git") else None,
        behind=timedelta(days=_DAYS_TO_PASS),
    )
    revenue = "select order_date, sum(amount) from orders group by order_date"
    url = f"sqlite:///{shop.warehouse}"
    story.metrics.append(
        {"name": "Daily revenue", "asset": "orders.amount", "unit": "$", "url": url, "sql": revenue}
    )
    today = story.clock().date()

    def deploy(message: str, author: dict[str, str] = ANALYST) -> None:
        if story.repository:
            commit(story.repository, shop.files(), message, author, story.clock())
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
        deploy("Leave out bulk orders", DATA_LEAD)

    def drop_column() -> None:
        shop.has_lifetime_value = False
        deploy("Tidy up customers")

    def round_totals() -> None:
        shop.order_total = "round(sum(p.amount))"
        deploy("Round totals", DATA_LEAD)
        days = (today - timedelta(days=20 + 9 * n) for n in range(_ROUTINE_EDITS))
        rows = (f"{day},{('customers', 'stg_payments')[n % 2]},expression,no" for n, day in enumerate(days))
        (folder / "last-year.csv").write_text(
            "\n".join(["date,asset,kind,documented", *rows]), encoding="utf-8"
        )
        if story.import_file:
            story.import_file(folder / "last-year.csv")

    def reweigh() -> None:
        shop.item_weight = 0.5
        deploy("Heavier items", DATA_LEAD)

    def has_incident(name: str, title: str = "") -> bool:
        incidents = (hub.aspect(urn, "incidentInfo") or {} for urn in hub.urns("incident"))
        return any(table(name, "dbt") in info["entities"] and title in info["title"] for info in incidents)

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
        Step(
            "History lowers a card",
            "orders gets a routine edit, and last year's are imported. Approve that, and watch its card.",
            "Edit orders and import",
            round_totals,
        ),
        Step(
            "The next edit stays quiet",
            "The same author edits parcels. It is rated low and reaches no serving model: no card.",
            "Edit parcels",
            reweigh,
        ),
        Step(
            "One incident, another card",
            "Type /headwater incident orders and confirm the rounding as its cause. "
            "The card on parcels appears. Then try /headwater risk",
            happened=lambda: has_incident("orders", "an incident"),
        ),
    ]
    return story
