"""The chapter in which the shop's own incidents weigh the edits that cannot be measured."""

from datetime import timedelta

from sandbox.story.stage import DATA_LEAD, Chapter, Story, StoryStep
from sandbox.story.trading import TradingShop

_ROUTINE_EDITS = 28


def precedent(story: Story, shop: TradingShop, follows: Chapter) -> Chapter:
    today, project = story.clock().date(), shop.project

    def lower_maximum() -> None:
        project.largest_basket = 20
        shop.deploy("Leave out bulk orders", DATA_LEAD)

    def drop_column() -> None:
        project.has_lifetime_value = False
        shop.deploy("Tidy up customers")

    def round_totals() -> None:
        project.order_total = "round(sum(p.amount))"
        shop.deploy("Round totals", DATA_LEAD)
        days = (today - timedelta(days=20 + 9 * n) for n in range(_ROUTINE_EDITS))
        rows = (f"{day},{('customers', 'stg_payments')[n % 2]},expression,no" for n, day in enumerate(days))
        history = story.folder / "last-year.csv"
        history.write_text("\n".join(["date,asset,kind,documented", *rows]), encoding="utf-8")
        if story.import_file:
            story.import_file(history)

    def reweigh() -> None:
        project.item_weight = 0.5
        shop.deploy("Heavier items", DATA_LEAD)

    steps = [
        StoryStep(
            "An edit that cannot be measured",
            "Play the first chapter first. baskets is incremental, "
            "so its card rests on the incident that you confirmed there.",
            "Edit baskets",
            lower_maximum,
        ),
        StoryStep(
            "A model loses an input",
            "This one is Proven. Also try /headwater reach raw_orders.items",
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
    return Chapter("The shop learns from its incidents", steps, follows=follows)
