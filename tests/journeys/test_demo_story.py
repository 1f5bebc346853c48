"""A person clicks through `headwater demo` in Chromium. `make screenshots` keeps what they see."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect
from sqlalchemy import make_url

from sandbox.slack import APPROVER, SECOND_APPROVER
from tests.browser import chromium
from tests.commands import BIN, headwater, started
from tests.journeys import demo_shop
from tests.journeys.demo_shop import ask
from tests.journeys.pictures import has_green, keep, keep_side_by_side
from tests.journeys.world import until

expect.set_options(timeout=30_000)
# The environment in which `.ci/release` has installed the wheel, without the audit extra.
RELEASED = Path(os.environ["RELEASE"], "bin") if "RELEASE" in os.environ else BIN


def opened(page, title, shown):
    """The card of a finding that shares one with a worse finding, which Open puts in their thread."""
    shared = page.locator("#messages .message").filter(has_text=title).first
    shared.locator(".section").filter(has_text=title).get_by_role("button", name="Open").click()
    shared.get_by_role("button", name=re.compile("repl(y|ies)")).click()
    return page.locator("#thread .message").filter(has_text=shown).last


def approve_after_reading(page, card, name):
    keep(card, name)
    card.get_by_role("button", name="Details").click()
    expect(page.get_by_role("dialog")).to_contain_text("The incident’s text")
    keep(page.get_by_role("dialog"), f"{name}-details")
    page.keyboard.press("Escape")
    card.get_by_role("button", name="Approve", exact=True).click()
    expect(card).to_contain_text(re.compile("read back: an incident on workforce_features.*a link"))


@pytest.fixture
def demo(request, tmp_path):
    """The page, and the environment in which a command sees the demo's database."""
    if not shutil.which("git"):
        pytest.skip("git is not installed, so the story has no commits")
    command = started(
        "demo", "--port", "0", "--json", cwd=tmp_path, installed_in=getattr(request, "param", BIN)
    )
    with command as process, chromium() as browser:
        running = json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")
        database = {"DATABASE_URL": running["database_url"]}
        page = browser.new_page(viewport={"width": 1280, "height": 1100}, timezone_id="UTC")
        page.goto(f"{running['slack_url']}/?user={APPROVER}")
        # A step that is played before the baseline has been taken would become a part of it.
        expect(page.locator("#messages .message").first).to_contain_text("serving models")
        yield page, database
        verified = headwater("ledger", "verify", cwd=tmp_path, env=database)
        assert verified.returncode == 0, verified.stderr
    assert (process.returncode, process.stderr.read()) == (0, "")


@pytest.mark.parametrize("demo", [RELEASED], indirect=True, ids=["release"])
def test_the_story_goes_from_a_measured_edit_and_a_proved_cause_to_a_precedent(demo, tmp_path):
    page, database = demo
    panel = page.frame_locator("iframe[title=Story]")
    # Days pass in this story, so a digest may come at any moment and repeat the titles of open cards.
    cards = page.locator("#messages .message").filter(has_not_text="Daily digest")
    expect(cards.first).to_contain_text(re.compile("serving models: .*churn_3"))
    expect(panel.get_by_role("button", name="Change the filter")).to_be_enabled()
    expect(panel.get_by_role("button", name="Edit baskets", include_hidden=True)).to_be_disabled()

    measured = demo_shop.measure_an_edit(page, panel, cards, database)
    proved = demo_shop.prove_a_cause(page, panel, cards, database)
    keep_side_by_side(page, [measured, proved], "measured")
    demo_shop.ask_about_the_drop(page)
    demo_shop.find_a_slice(page, panel, cards, database)
    demo_shop.learn_from_precedent(page, panel, cards, database, tmp_path)


def test_a_view_restates_its_history_and_the_revert_closes_the_card(demo):
    page, database = demo
    # Only a history that has been read can be restated, and a test clicks sooner than a person.
    with closing(sqlite3.connect(make_url(database["DATABASE_URL"]).database)) as stored:
        until(lambda: stored.execute("select 1 from series where metric = 'Renewal fees'").fetchall())
    panel, cards = page.frame_locator("iframe[title=Story]"), page.locator("#messages .message")
    panel.get_by_text("A view restates its history").click()
    panel.get_by_role("button", name="Add the filter").click()
    restated = cards.filter(has_text="Renewal fees: 70 closed days were restated: −40%")
    expect(restated).to_contain_text(re.compile("Evidence: Measured.*Suspects.*renewals.*Subscriptions"))
    expect(restated).to_contain_text("Reverting the filter in renewals restores 100% of the restatement")
    until(lambda: has_green(restated.get_by_role("img", name="A chart of the history before and after")))
    keep(restated, "restated")
    panel.get_by_role("button", name="Revert the filter").click()
    expect(restated).to_contain_text("Withdrawn: its history is back to what it was")


def test_a_late_source_makes_one_card_and_its_short_load_another(demo):
    page, _ = demo
    panel, cards = page.frame_locator("iframe[title=Story]"), page.locator("#messages .message")
    panel.get_by_text("A source is late, then short").click()
    panel.get_by_role("button", name="Miss the load").click()
    late = cards.filter(has_text="Stale because of it")
    expect(late).to_contain_text(
        re.compile("raw_shipments is late.*stg_shipments.*and 1 more.*Delivery times")
    )
    keep(late, "late")
    panel.get_by_role("button", name="Load a part").click()
    short = cards.filter(has_text="raw_shipments was 55% short")
    expect(short).to_contain_text("the normal band is")
    expect(late).to_contain_text("Recovered: raw_shipments loaded")
    keep(short, "short")
    panel.get_by_role("button", name="Load the rest").click()
    expect(short).to_contain_text("Recovered: raw_shipments had its usual rows again")


def test_the_coverage_flag_goes_from_one_line_of_dbt_to_an_incident(demo):
    page, _ = demo
    panel, cards = page.frame_locator("iframe[title=Story]"), page.locator("#messages .message")
    panel.get_by_text("A flag gives away disability").click()
    panel.get_by_role("button", name="Add the flag").click()
    panel.get_by_role("button", name="Retrain and promote").click()
    proxy = cards.filter(has_text="easier to rebuild")
    expect(proxy).to_contain_text(
        re.compile("0.696 → 0.731.*Measured.*Enters as raw_person.pubcov.*Add a coverage flag", re.S)
    )
    approve_after_reading(page, proxy, "proxy")
    path = opened(page, "reaches screening_2 as", "Duty:")
    expect(path).to_contain_text(
        re.compile("Proven.*Examine under.*pubcov.*public_coverage_flag.*Add a coverage flag")
    )
    approve_after_reading(page, path, "policy")
    page.get_by_label("Close thread").click()
    expect(panel.locator("#added")).to_contain_text("Incident: screening_2: disability became easier")
    keep(page, "coverage")
    answer = ask(page, "reach raw_person.pubcov policy eu_ai_act")
    expect(answer).to_contain_text("Examine under")
    keep(answer, "judged")
    panel.get_by_role("button", name="Roll back").click()
    expect(proxy).to_contain_text("screening_2 is not serving")
    proxy.get_by_role("button", name=re.compile("repl(y|ies)")).click()
    expect(path).to_contain_text("path is no longer there")
    page.set_viewport_size({"width": 390, "height": 1400})
    keep(path, "policy-phone")


def test_a_leaking_model_is_blocked_and_its_repair_cleared(demo, tmp_path):
    page, database = demo
    panel, cards = page.frame_locator("iframe[title=Story]"), page.locator("#messages .message")
    panel.get_by_text("A model learns from the future").click()
    panel.get_by_role("button", name="Train on repayments").click()
    leak = cards.filter(has_text="credit_2 learns from the future").first
    expect(leak).to_contain_text(re.compile("Proven.*worst_days_late.*credit_features.sql, line"))
    keep(leak, "leak")
    assert headwater("audit", "credit", cwd=tmp_path, env=database).returncode == 3
    leak.get_by_role("button", name="Details").click()
    expect(page.get_by_role("dialog")).to_contain_text("sql_proof")
    keep(page.get_by_role("dialog"), "leak-details")
    page.keyboard.press("Escape")
    leak.get_by_role("button", name="Approve", exact=True).click()
    expect(panel.locator("#added")).to_contain_text("Document: Leakage audit of credit_2")

    panel.get_by_role("button", name="Add the guard and retrain").click()
    repaired = opened(page, "credit_3 is clear", "credit_3 is clear")
    expect(repaired).to_contain_text("the closing of the incident on credit_features")
    assert headwater("audit", "credit", cwd=tmp_path, env=database).returncode == 0
    page.set_viewport_size({"width": 390, "height": 1400})
    keep(repaired, "repaired")
    page.get_by_label("Close thread").click()
    answer = ask(page, "audit credit_2")
    expect(answer).to_contain_text("does not retrain it")
    keep(answer, "audit")


def test_a_recall_goes_from_bad_readings_through_two_approvals_to_recovery(demo):
    page, _ = demo
    panel, cards = page.frame_locator("iframe[title=Story]"), page.locator("#messages .message")
    dialog = page.get_by_role("dialog")
    panel.get_by_text("A camera goes out of focus").click()
    panel.get_by_role("button", name="Send the readings").click()
    episode = cards.filter(has_text="Camera sharpness fell").first
    episode.get_by_role("button", name="Confirm").click()
    dialog.get_by_role("button", name="Confirm").click()
    expect(episode).to_contain_text("Resolve writes")
    episode.get_by_role("button", name="Start a recall").click()
    expect(dialog).to_contain_text("Evidence: Camera sharpness read")
    keep(dialog, "recall-form")
    dialog.get_by_role("button", name="Post the card").click()
    expect(dialog).to_contain_text("I have posted it")
    page.keyboard.press("Escape")

    recall = cards.filter(has_text="5 affected, 7 spared, 0 unknown, of 12 downstream").first
    expect(recall).to_contain_text("4 of 4 at Leeds")
    keep(recall, "recall")
    recall.get_by_role("button", name="Details").click()
    expect(dialog).to_contain_text("Spared")
    keep(dialog, "recall-details")
    page.keyboard.press("Escape")
    recall.get_by_role("button", name="Approve").click()
    expect(recall).to_contain_text("First approval")
    page.get_by_label("You are:").select_option(SECOND_APPROVER)
    recall.get_by_role("button", name="Approve").click()
    expect(recall).to_contain_text(
        re.compile("read back: OUT_OF_SERVICE on 5 deployments.*a recall document")
    )
    panel.get_by_role("button", name="Ask the interlock").click()
    expect(panel.locator("#chapters")).to_contain_text(re.compile("robot-00: Refused.*robot-02: May arm"))

    panel.get_by_role("button", name="Repair and redeploy").click()
    release = cards.filter(has_text="Release 5 units")
    release.get_by_role("button", name="Approve").click()
    expect(release).to_contain_text("read back: the earlier status on 5 deployments")
    panel.get_by_role("button", name="Roll robot-00 back").click()
    expect(cards.filter(has_text="robot-00 runs the recalled model picker_2")).to_contain_text("Critical")
    page.set_viewport_size({"width": 390, "height": 1400})
    keep(recall, "recall-phone")
    keep(release, "release")


def test_a_deploy_is_one_card_and_home_shows_it(demo):
    page, _ = demo
    panel, dialog = page.frame_locator("iframe[title=Story]"), page.get_by_role("dialog")
    panel.get_by_text("A deploy touches many models").click()
    panel.get_by_role("button", name="Deploy the marts").click()
    card = page.locator("#messages .message").filter(has_text="12 assets changed together")
    expect(card).to_contain_text(re.compile("region_012.*Proven.*The other 11", re.S))
    keep(card, "deploy")
    card.get_by_role("button", name="Review all 12").click()
    expect(dialog).to_contain_text("1 to 12 of 12")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Headwater").first.click()
    page.get_by_role("tab", name="Home").click()
    expect(page.locator("#home")).to_contain_text(
        re.compile("Waiting for you.*region_012.*one of 12 on its card.*Last good", re.S)
    )
    page.set_viewport_size({"width": 1280, "height": 780})
    keep(page.locator("#home"), "home")
    page.get_by_role("button", name="data-alerts").first.click()
    card.get_by_role("button", name="Approve all 12").click()
    dialog.get_by_role("button", name="Approve 12").click()
    expect(dialog).to_contain_text("Approved: 12 of 12")
    expect(card).to_contain_text("So far: 12 approved.")


def test_a_rename_names_the_reader_that_will_fail_until_it_is_repaired(demo):
    page, _ = demo
    panel = page.frame_locator("iframe[title=Story]")
    panel.get_by_text("A rename breaks a reader").click()
    panel.get_by_role("button", name="Rename tax").click()
    card = page.locator("#messages .message").filter(has_text="was renamed to sales_tax")
    expect(card).to_contain_text(re.compile("Proven.*tax_due will fail: line 3", re.S))
    keep(card, "broken-reader")
    panel.get_by_role("button", name="Repair tax_due").click()
    expect(card).not_to_contain_text("will fail")
