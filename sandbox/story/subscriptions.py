"""The chapter in which a new filter in a view lowers every past day of a metric at once."""

import random
import sqlite3
from contextlib import closing
from datetime import timedelta

from sandbox.story.records import TEAM, dashboard, dbt_model
from sandbox.story.shop import DAYS_TO_PASS
from sandbox.story.stage import Chapter, Story, StoryStep

_HISTORY_DAYS = 70
_RENEWALS = "select renewed_on, plan, fee\nfrom raw_renewals\nwhere {}"
_PAID, _MONTHLY_ONLY = "fee > 0", "fee > 0 and plan = 'monthly'"
_FEES = {"monthly": 14_400, "annual": 9_600}
_COLUMNS = ("renewed_on", "plan", "fee")


def restatement(story: Story) -> Chapter:
    path, today, dice = story.folder / "billing.db", story.clock().date(), random.Random(1)
    days = [today + timedelta(days=n) for n in range(-_HISTORY_DAYS, DAYS_TO_PASS + 1)]
    rows = [
        (day.isoformat(), plan, round(fee * dice.uniform(0.96, 1.04), 2))
        for day in days
        for plan, fee in _FEES.items()
    ]
    with closing(sqlite3.connect(path)) as warehouse, warehouse:
        warehouse.execute("create table raw_renewals (renewed_on, plan, fee)")
        warehouse.executemany("insert into raw_renewals values (?, ?, ?)", rows)

    def deploy(condition: str, message: str) -> None:
        sql = _RENEWALS.format(condition)
        story.commit({"models/renewals.sql": sql}, message)
        story.ingest(
            dbt_model("raw_renewals", dict.fromkeys(_COLUMNS, ""), owner=TEAM)
            + dbt_model("renewals", {name: f"raw_renewals.{name}" for name in _COLUMNS}, sql, TEAM)
            + dashboard("Subscriptions", {"Renewal fees": ("renewals", ("renewed_on", "fee"))})
        )
        with closing(sqlite3.connect(path)) as warehouse:
            warehouse.executescript(
                f"begin; drop view if exists renewals; create view renewals as {sql}; commit"
            )

    deploy(_PAID, "Add renewals")
    metric = {
        **{"name": "Renewal fees", "asset": "renewals.fee", "unit": "$", "delay_minutes": 0},
        "url": f"sqlite:///{path}",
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
