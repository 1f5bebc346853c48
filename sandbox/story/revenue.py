"""The chapter in which the shop's edits are measured in its warehouse, and a drop's cause is proved."""

from datetime import timedelta

from sandbox.story.stage import DATA_LEAD, DAYS_TO_PASS, Chapter, Story, StoryStep
from sandbox.story.trading import TradingShop

_LAST_DAY = DAYS_TO_PASS - 1  # It has ended once the clock has caught up.
_METRICS = (
    {
        **{"name": "Daily revenue", "asset": "orders.amount", "unit": "$", "delay_minutes": 0},
        "sql": "select order_date, sum(amount) from orders group by order_date",
    },
    {
        **{"name": "Orders placed", "asset": "stg_orders.order_id", "delay_minutes": 0},
        "sql": "select order_date, count(*) from stg_orders group by order_date",
    },
)


def measuring(story: Story, shop: TradingShop) -> Chapter:
    def raise_minimum() -> None:
        shop.project.smallest_payment = 50
        shop.deploy("Ignore small payments")

    def lower_maximum() -> None:
        shop.project.most_items = 100
        shop.deploy("Leave out test orders", DATA_LEAD)

    def pass_days() -> None:
        shop.trade(1, _LAST_DAY - 1)
        story.behind = timedelta(days=1)

    def break_app() -> None:
        shop.trade(_LAST_DAY, _LAST_DAY, lost="country = 'DE' and platform = 'ios'")
        story.behind = timedelta()

    steps = [
        StoryStep(
            "A filter changes",
            "stg_payments starts to drop payments under $50. The card is posted at once, "
            "and edited when the old and the new SQL have run in the warehouse.",
            "Change the filter",
            raise_minimum,
        ),
        StoryStep(
            "Approve the card",
            "DataHub, below, is untouched until you do. Try it as someone who is no approver, too.",
            happened=lambda: story.has_incident("stg_payments"),
        ),
        StoryStep(
            "An edit that moves no row",
            "stg_orders gets a tighter filter too. It looks as risky, until it is measured.",
            "Change another filter",
            lower_maximum,
        ),
        StoryStep(
            "Revenue drops",
            "Both edits are suspects. Revenue is computed again without each, "
            "which proves one and rules out the other.",
            "Let a few days pass",
            pass_days,
        ),
        StoryStep(
            "Confirm the incident",
            "Click Confirm: the proved cause comes first. Also try /headwater why Daily revenue",
            happened=lambda: story.has_incident("orders"),
        ),
        StoryStep(
            "A drop that no edit explains",
            "One country's app takes no orders for a day. The card finds which.",
            "Break an app",
            break_app,
        ),
    ]
    # Without a wait, people see each card both before and after its measurement.
    warehouse = {"url": shop.warehouse.url.render_as_string(), "wait_seconds": 0}
    return Chapter(
        "An edit is measured, a cause is proved", steps, {"warehouse": warehouse, "metrics": _METRICS}
    )
