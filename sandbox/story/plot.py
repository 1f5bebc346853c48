"""The demo's story. Its chapters do what a team does: deploy, retrain, let time pass, and import a file."""

import logging
import secrets
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from sandbox.datahub import LocalDataHub
from sandbox.story.billing import broken_reader
from sandbox.story.deliveries import late_source
from sandbox.story.fleet import recall
from sandbox.story.hiring import coverage
from sandbox.story.lending import leakage
from sandbox.story.marts import deploy
from sandbox.story.precedent import precedent
from sandbox.story.revenue import measuring
from sandbox.story.stage import DAYS_TO_PASS, Story
from sandbox.story.subscriptions import restatement
from sandbox.story.trading import TradingShop
from sandbox.story.warehouse import DemoWarehouse

log = logging.getLogger(__name__)


def user_catalog_story(hub: LocalDataHub, hub_url: str, folder: Path, files: Sequence[Path]) -> Story:
    if refused := hub.load(files):
        log.warning("The local DataHub refused %d records. The first: %s", len(refused), refused[0])
    hub.settle()
    token = secrets.token_urlsafe(24)  # The catalog is a real one, and the machine may have other users.
    intro = (
        f"Type /headwater reach and a table or column. To see a card, ingest a changed file with DataHub's "
        f"datahub-rest sink: server {hub_url}, token {token}."
    )
    return Story(hub, folder, "Your catalog", intro, ingestion_token=token)


def shop_story(hub: LocalDataHub, folder: Path, has_audit: bool) -> Story:
    intro = (
        "A made-up company with dbt, DuckDB, models in production and dashboards. The bot is the real one."
    )
    story = Story(hub, folder, "Headwater's demo", intro, behind=timedelta(days=DAYS_TO_PASS))
    warehouse = DemoWarehouse(folder)
    shop = TradingShop(story, warehouse)
    first = measuring(story, shop)
    story.chapters = [
        first,
        precedent(story, shop, first),
        late_source(story),
        broken_reader(story),
        restatement(story, warehouse),
        coverage(story, has_audit),
        leakage(story),
        recall(story),
        deploy(story),
    ]
    return story
