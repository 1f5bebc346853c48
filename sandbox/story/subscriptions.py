"""The chapter in which a new filter in a view lowers every past day of a metric at once."""

import random
from datetime import timedelta

from sandbox.story.models import DbtModel, copied, project_records
from sandbox.story.records import dashboard
from sandbox.story.stage import DAYS_TO_PASS, Chapter, Story, StoryStep
from sandbox.story.warehouse import PLATFORM, DemoWarehouse

_HISTORY_DAYS = 70
_RENEWALS = "select renewed_on, plan, fee\nfrom raw_renewals\nwhere {}"
_PAID, _MONTHLY_ONLY = "fee > 0", "fee > 0 and plan = 'monthly'"
_FEES = {"monthly": 14_400, "annual": 9_600}
_COLUMNS = ("renewed_on", "plan", "fee")


def restatement(story: Story, warehouse: DemoWarehouse) -> Chapter:
    today, dice = story.clock().date(), random.Random(1)
    days = [today + timedelta(days=n) for n in range(-_HISTORY_DAYS, DAYS_TO_PASS + 1)]
    rows = ", ".join(
        f"(date '{day}', '{plan}', {fee * dice.uniform(0.96, 1.04):.2f})"
        for day in days
        for plan, fee in _FEES.items()
    )

    def deploy(condition: str, message: str, *loads: str) -> None:
        sql = _RENEWALS.format(condition)
        models = {"renewals": DbtModel(sql, copied("raw_renewals", *_COLUMNS), "view")}
        story.commit({"models/renewals.sql": sql}, message)
        story.ingest(
            project_records({"raw_renewals": _COLUMNS}, models, PLATFORM)
            + dashboard(
                "Subscriptions", {"Renewal fees": ("renewals", ("renewed_on", "fee"))}, platform=PLATFORM
            )
        )
        warehouse.build(models, loads)

    deploy(_PAID, "Add renewals", f"create table raw_renewals ({', '.join(_COLUMNS)}) as values {rows}")
    metric = {
        **{"name": "Renewal fees", "asset": "renewals.fee", "unit": "$", "delay_minutes": 0},
        "sql": "select renewed_on, sum(fee) from renewals group by renewed_on",
    }
    steps = [
        StoryStep(
            "A filter rewrites the past",
            "renewals is a view, so its new filter lowers every past day at once and leaves no step.",
            "Add the filter",
            lambda: deploy(_MONTHLY_ONLY, "Keep monthly plans"),
        ),
        StoryStep(
            "The history comes back",
            "Revert it, and the card closes by itself. Had you clicked Expected, the return would be news.",
            "Revert the filter",
            lambda: deploy(_PAID, "Count annual plans again"),
        ),
    ]
    return Chapter("A view restates its history", steps, {"metrics": [metric]})
