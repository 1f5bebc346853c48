"""What a person does and sees in the demo's two chapters on the shop, checked against its warehouse."""

import re
from pathlib import Path

import duckdb
import pytest
from playwright.sync_api import expect
from sqlalchemy import make_url

from sandbox.slack import APPROVER, MEMBER
from tests.commands import headwater
from tests.journeys.pictures import has_green, keep, narrow_picture
from tests.journeys.world import until


def in_warehouse(database, sql):
    """The first row of a query on the demo's DuckDB file, which lies beside its database."""
    path = Path(make_url(database["DATABASE_URL"]).database).with_name("shop.duckdb")
    with duckdb.connect(path, read_only=True, config={"autoinstall_known_extensions": False}) as warehouse:
        return warehouse.execute(sql).fetchone()


def ask(page, question):
    page.get_by_label("Message #data-alerts").fill(f"/headwater {question}")
    page.keyboard.press("Enter")
    return page.locator(".ephemeral").last


def measure_an_edit(page, panel, cards, database):
    panel.get_by_role("button", name="Change the filter").click()
    change = cards.filter(has_text="Ignore small payments").first
    expect(change).to_contain_text(
        re.compile("amount >= 1 became amount >= 50.*Evidence: Measured.*churn_3.*Ignore small payments")
    )
    before, after, lost = in_warehouse(
        database,
        """select count(*), count(s.amount), 1 - sum(s.amount) / sum(r.amount)
        from raw_payments as r left join stg_payments as s using (order_id)""",
    )
    expect(change).to_contain_text(
        f"Drops {1 - after / before:.0%} of rows ({before - after:,} of {before:,})"
    )
    expect(change).to_contain_text(re.compile(f"Daily revenue −{lost:.0%}.*churn_3 reads.*lifetime_value"))
    expect(change).not_to_contain_text(re.compile("not measured", re.I))
    keep(change, "card")
    picture = narrow_picture(page, "Ignore small payments")
    change.get_by_role("button", name="Details").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"{before:,} rows before, {after:,} after")
    keep(page.get_by_role("dialog"), "details")
    page.keyboard.press("Escape")

    page.get_by_label("You are:").select_option(MEMBER)
    change.get_by_role("button", name="Approve").click()
    expect(page.locator(".ephemeral")).to_contain_text("You are not an approver")
    expect(panel.locator("#writes")).to_have_text("Writes received from Headwater: 0")
    page.get_by_label("You are:").select_option(APPROVER)
    change.get_by_role("button", name="Approve").click()
    expect(change).to_contain_text(re.compile("read back: an incident.*a link to this card"))
    expect(panel.locator("#added")).to_contain_text("Incident: stg_payments")

    panel.get_by_role("button", name="Change another filter").click()
    harmless = cards.filter(has_text="Leave out test orders")
    expect(harmless).to_contain_text(re.compile("Low.*No row differs in today’s data"))
    keep(harmless, "harmless")
    return picture


def prove_a_cause(page, panel, cards, database):
    panel.get_by_role("button", name="Let a few days pass").click()
    candidate = cards.filter(has_text="Daily revenue fell")
    expect(candidate).to_contain_text(re.compile(r"Suspects.*stg_payments.*stg_orders.*\(ruled out"))
    first, built, unfiltered = in_warehouse(
        database,
        """select arg_min(built, day), avg(built), avg(paid)
        from (
            select r.order_date as day, sum(o.amount) as built, sum(p.amount) as paid from raw_orders as r
            join raw_payments as p on p.order_id = r.id left join orders as o using (order_id) group by day
        ) where built < paid""",
    )
    expected, restores = re.search(
        rf"fell to \${first:,.0f}, expected \$([\d,]+).*Reverting the filter in stg_payments restores (\d+)%",
        candidate.inner_text(),
        re.S,
    ).groups()
    drop = int(expected.replace(",", "")) - built  # The card gives only what was expected of the first day.
    assert int(restores) == pytest.approx(100 * (unfiltered - built) / drop, abs=2)
    until(lambda: has_green(candidate.get_by_role("img", name="A chart against the normal band")))
    keep(candidate, "candidate")
    keep(page, "demo")
    picture = narrow_picture(page, "Daily revenue fell")
    candidate.get_by_role("button", name="Confirm").click()
    page.get_by_role("dialog").get_by_label(re.compile("stg_payments")).check()
    keep(page.get_by_role("dialog"), "confirm")
    page.get_by_role("dialog").get_by_role("button", name="Confirm").click()
    expect(candidate).to_contain_text(re.compile("Cause: stg_payments.*read back: an incident.*a link"))
    expect(panel.locator("#added")).to_contain_text("headwater_flagged on shop.main.orders.amount")
    return picture


def ask_about_the_drop(page):
    answer = ask(page, "reach stg_payments.amount")
    expect(answer).to_contain_text(re.compile("1 serving model.*churn_3.*registered.*Revenue overview", re.S))
    keep(answer, "reach")

    answer.get_by_role("button", name="Picture of the paths").click()
    expect(page.locator(".ephemeral").last).to_contain_text("direct messages")

    ask(page, "tell me about the orders table")
    expect(answer).to_contain_text(re.compile("An overview of orders.*cannot be trusted.*is owned by", re.S))
    keep(answer, "overview")

    ask(page, "why Daily revenue")
    expect(answer).to_contain_text(re.compile("Suspect 1: stg_payments.*models/stg_payments.sql"))
    keep(answer, "why")


def find_a_slice(page, panel, cards, database):
    panel.get_by_role("button", name="Break an app").click()
    drop = cards.filter(has_text="Orders placed fell")
    expect(drop).to_contain_text(
        re.compile(r"No suspect explains the drop.*country = DE and platform = ios: \d+% of the drop")
    )
    [placed] = in_warehouse(
        database, "select count(*) from raw_orders group by order_date order by order_date desc"
    )
    expect(drop).to_contain_text(f"fell to {placed},")
    chart = drop.get_by_role("img", name="A chart against the normal band")
    expect(chart).not_to_have_js_property("naturalWidth", 0)
    assert not has_green(chart)
    keep(drop, "slice")


def learn_from_precedent(page, panel, cards, database, tmp_path):
    panel.get_by_text("The shop learns from its incidents").click()
    panel.get_by_role("button", name="Edit baskets").click()
    baskets = cards.filter(has_text="Leave out bulk orders")
    expect(baskets).to_contain_text(
        re.compile("Evidence: Organisation · 1 of 1 similar change.*Not measured: baskets is incremental")
    )
    keep(baskets, "precedent")

    panel.get_by_role("button", name="Drop a column").click()
    dropped = cards.filter(has_text="Tidy up customers")
    expect(dropped).to_contain_text(re.compile("Critical.*Proven.*churn_3 reads lifetime_value"))
    keep(dropped, "proven")

    panel.get_by_role("button", name="Edit orders and import").click()
    edit, backlog = cards.filter(has_text="Round totals"), cards.filter(has_text="28 past changes")
    expect(edit).to_contain_text("High")
    keep(backlog, "import")
    backlog.get_by_role("button", name="Approve").click()
    expect(edit).to_contain_text(re.compile("Low.*0 of 28 similar changes.*Lowered from high"))
    keep(edit, "lowered")

    panel.get_by_role("button", name="Edit parcels").click()
    until(lambda: "not posted" in headwater("history", "parcels", cwd=tmp_path, env=database).stdout)
    parcels = cards.filter(has_text="Heavier items")
    expect(parcels).to_have_count(0)
    ask(page, "incident orders")
    cards.filter(has_text="Reported by").get_by_role("button", name="Confirm").click()
    page.get_by_role("dialog").get_by_label(re.compile("ROUND")).check()
    page.get_by_role("dialog").get_by_role("button", name="Confirm").click()
    expect(parcels).to_contain_text(re.compile("Evidence: Same author.*shipping_1.*kept quiet"))
    keep(cards.filter(has_text="Reported by"), "report")

    page.set_viewport_size({"width": 390, "height": 1400})
    keep(parcels, "surfaced")
    for question, expected in (("risk", "next 30 days.*churn_3"), ("history orders", "Incident.*Cause")):
        answer = ask(page, question)
        expect(answer).to_contain_text(re.compile(expected))
        keep(answer, question.split()[0])
