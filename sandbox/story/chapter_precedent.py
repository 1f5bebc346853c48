"""The chapter in which a shop learns from its incidents."""

from datetime import timedelta

from sandbox.story.repository import ANALYST, DATA_LEAD
from sandbox.story.shop import Shop
from sandbox.story.stage import Chapter, Story, StoryStep

DAYS_TO_PASS = 2
_HISTORY_DAYS = 45
_ROUTINE_EDITS = 28


def precedent(story: Story) -> Chapter:
    folder, today = story.folder, story.clock().date()
    shop = Shop(folder / "warehouse.db", item_weight=0.4)
    revenue = {
        **{"name": "Daily revenue", "asset": "orders.amount", "unit": "$", "delay_minutes": 0},
        "url": f"sqlite:///{shop.warehouse}",
        "sql": "select order_date, sum(amount) from orders group by order_date",
    }

    def deploy(message: str, author: dict[str, str] = ANALYST) -> None:
        story.commit(shop.files(), message, author)
        story.ingest(shop.catalog())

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

    for days_ago in range(_HISTORY_DAYS, -1, -1):
        shop.trade(today - timedelta(days=days_ago))
    deploy("Start the project")
    steps = [
        StoryStep(
            "A threshold changes",
            "stg_payments starts to drop payments under $50. With no history, the card's label is Baseline.",
            "Change the threshold",
            raise_minimum,
        ),
        StoryStep(
            "Approve the card",
            "DataHub, below, is untouched until you do. Try it as someone who is no approver, too.",
            happened=lambda: story.has_incident("stg_payments"),
        ),
        StoryStep(
            "Revenue drops",
            "A full day runs on the new filter. The card names the threshold as a suspect.",
            "Let two days pass",
            pass_days,
        ),
        StoryStep(
            "Confirm the incident",
            "Click Confirm, and choose the cause.",
            happened=lambda: story.has_incident("orders"),
        ),
        StoryStep(
            "Another threshold changes",
            "This time in stg_orders. The label now rests on the incident that you confirmed.",
            "Change another threshold",
            lower_maximum,
        ),
        StoryStep(
            "A model loses an input",
            "This one is Proven. Also try /headwater why Daily revenue and /headwater reach raw_orders.items",
            "Drop a column",
            drop_column,
        ),
        StoryStep(
            "History lowers a card",
            "orders gets a routine edit, and last year's are imported. Approve that, and watch its card.",
            "Edit orders and import",
            round_totals,
        ),
        StoryStep(
            "The next edit stays quiet",
            "The same author edits parcels. It is rated low and reaches no serving model: no card.",
            "Edit parcels",
            reweigh,
        ),
        StoryStep(
            "One incident, another card",
            "Type /headwater incident orders and confirm the rounding as its cause. "
            "The card on parcels appears. Then try /headwater risk",
            happened=lambda: story.has_incident("orders", "an incident"),
        ),
    ]
    return Chapter("A shop learns from its incidents", steps, {"metrics": [revenue]})
