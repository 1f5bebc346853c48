import re
import time
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from sandbox.slack import APPROVER, CHANNEL, DATA_TEAM, MEMBER
from tests.browser import chromium
from tests.sandbox.slack.kit import PNG, actions, button, field, modal, options, plain, rich, section, select


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    page = browser.new_page(timezone_id="UTC")
    page.set_default_timeout(5000)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []


def test_markup_is_drawn_and_anything_else_stays_text(rig, page):
    image = rig.client.files_upload_v2(content=PNG, filename="chart.png")["file"]["id"]
    rig.client.files_upload_v2(content="a,b\n", filename="rows.csv", channel=CHANNEL)
    rig.post(
        section(
            f":red_circle: *<@{MEMBER}> broke* `a_b_c` &lt;!here&gt; <{rig.url}/?a=1&amp;b=2|docs> "
            "<javascript:void(0)|script> <!date^86400^{date_num}|then>"
        ),
        rich(
            {"type": "text", "text": "<b>*raw*</b> &amp; "},
            {"type": "link", "url": rig.url, "text": "orders", "style": {"code": True}},
        ),
        {"type": "image", "slack_file": {"id": image}, "alt_text": "A chart"},
    )
    page.goto(rig.url)

    card = page.locator(".message").last
    expect(card).to_contain_text("🔴 @Analyst (member) broke a_b_c <!here> docs script 1970-01-02")
    expect(card).to_contain_text("<b>*raw*</b> &amp; orders")
    expect(card.get_by_role("link")).to_have_text(["docs", "orders"])
    expect(card.get_by_role("link", name="docs")).to_have_attribute("href", f"{rig.url}/?a=1&b=2")
    expect(card.locator("a code")).to_have_text("orders")
    expect(card.get_by_alt_text("A chart")).to_have_js_property("naturalWidth", 1)
    with page.expect_download() as download:
        page.get_by_role("link", name="rows.csv").click()
    assert Path(download.value.path()).read_text() == "a,b\n"


def test_a_person_confirms_fills_in_a_modal_and_sees_the_card_change(rig, page):
    @rig.connect().bolt.action("approve")
    def approve(ack, body, client):
        cause = field("cause", "radio_buttons", options=options("Real", "Noise"))
        tell = field("tell", "checkboxes", options=options("Owner", "Lead"))
        client.views_open(trigger_id=body["trigger_id"], view=modal(field("note"), cause, tell))
        ack()

    @rig.bolt.view("form")
    def save(ack, view, client):
        note, cause, tell = (view["state"]["values"][name]["value"] for name in ("note", "cause", "tell"))
        said = [note["value"], cause["selected_option"]["value"], tell["selected_options"][0]["value"]]
        client.chat_update(channel=CHANNEL, ts=card["ts"], text=" ".join(said))
        ack()

    confirm = {
        "title": plain("Sure?"),
        "text": plain("It writes."),
        "confirm": plain("Yes"),
        "deny": plain("No"),
    }
    card = rig.post(actions(button("Approve", confirm=confirm)))
    page.goto(rig.url)
    for answer in ("No", "Yes"):
        page.get_by_role("button", name="Approve").click()
        page.get_by_role("alertdialog").get_by_role("button", name=answer).click()

    dialog = page.get_by_role("dialog", name="Decide")
    dialog.get_by_label("Noise").check()
    dialog.get_by_label("Lead").check()
    dialog.get_by_role("button", name="Save").click()
    expect(dialog.get_by_role("alert")).to_have_text("Please complete this required field.")
    dialog.get_by_label("Note").fill("Backfill")
    rig.client.views_update(
        view_id=(view := rig.slack.modal(APPROVER))["id"], view=modal(section("Loaded"), *view["blocks"])
    )
    expect(dialog).to_contain_text("Loaded")
    expect(dialog.get_by_label("Note")).to_be_focused()
    dialog.get_by_role("button", name="Save").click()

    expect(dialog).to_be_hidden()
    expect(page.locator(f'.message[data-ts="{card["ts"]}"]')).to_contain_text("Backfill noise lead(edited)")
    assert [call.method for call in rig.slack.calls].count("views.open") == 1


def test_menus_reach_the_app_and_survive_an_update_of_their_card(rig, page):
    chosen = []
    rig.connect().bolt.action(re.compile("snooze|more"))(
        lambda ack, action: (chosen.append(action["selected_option"]["value"]), ack())
    )
    menus = actions(
        select("Snooze", "A day"), {"type": "overflow", "action_id": "more", "options": options("Mute")}
    )
    card = rig.post(section("Before"), menus)
    page.goto(rig.url)
    page.get_by_role("button", name="More options").click()
    rig.client.chat_update(channel=CHANNEL, ts=card["ts"], text="A card", blocks=[section("After"), menus])
    expect(page.locator(".message")).to_contain_text("After")

    page.get_by_role("menuitem", name="Mute").click()
    page.get_by_label("Snooze").select_option(label="A day")
    expect(page.get_by_label("Snooze")).to_have_value("")
    assert sorted(chosen) == ["a_day", "mute"]


@pytest.mark.parametrize(("value", "arrives"), [("7:1", True), ("7:2", False)])
def test_a_click_that_crosses_an_update_counts_if_its_button_is_still_the_same(rig, page, value, arrives):
    clicked = []
    rig.connect().bolt.action("open")(lambda ack, action: (clicked.append(action["value"]), ack()))

    def rows(*values):
        return [actions(button(own, action_id="open", value=own)) for own in values]

    card = rig.post(*rows("6:1", "7:1"))
    page.goto(rig.url)
    seen = page.get_by_role("button", name="7:1")
    expect(seen).to_be_visible()
    page.route("**/page/state*", lambda route: route.fulfill(status=204))
    page.wait_for_event("response", lambda response: response.status == 204)
    rig.client.chat_update(channel=CHANNEL, ts=card["ts"], text="A card", blocks=rows("6:1", value))

    with page.expect_response("**/page/act") as answer:
        seen.click()
    assert (answer.value.ok, clicked) == (arrives, ["7:1"] * arrives)
    if not arrives:
        expect(page.get_by_role("alert")).to_contain_text("changed as you clicked")


def test_the_composer_runs_commands_and_mentions_and_keeps_a_draft(rig, page):
    rig.connect().bolt.command("/headwater")(lambda ack, command: ack(f"Ran {command['text']}"))
    rig.bolt.event("app_mention")(lambda event, say: say("Because", thread_ts=event["ts"]))
    page.goto(rig.url)
    box = page.get_by_label("Message #data-alerts")
    box.fill("/headwater help")
    box.press("Enter")
    expect(page.locator(".ephemeral")).to_contain_text(re.compile("Only visible to you.*Ran help"))
    page.get_by_label("You are:").select_option(MEMBER)
    expect(page.locator(".message")).to_have_count(0)

    box.press_sequentially("@hea\nwhy?\ndraft")
    expect(page.get_by_role("button", name="1 reply")).to_be_visible()
    expect(box).to_be_focused()
    expect(box).to_have_value("draft")
    assert rig.slack.messages()[0]["user"] == MEMBER

    page.get_by_role("button", name="1 reply").click()
    expect(page.get_by_role("log", name="Replies")).to_contain_text("Because")
    page.get_by_label("Reply…").press_sequentially("/headwater help\n")
    expect(page.get_by_role("alert")).to_contain_text("not supported in threads")


def test_a_missed_ack_is_shown(start, page):
    rig = start(ack_seconds=0.05).connect()
    rig.bolt.action("approve")(lambda ack: (time.sleep(0.2), ack()))
    rig.post(actions(button("Approve")))
    page.goto(rig.url)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("operation_timeout")


def test_the_home_tab_shows_what_the_app_publishes(rig, page):
    @rig.connect().bolt.event("app_home_opened")
    def home(event, client):
        client.views_publish(user_id=event["user"], view={"type": "home", "blocks": [section("Two open")]})

    page.goto(rig.url)
    page.get_by_role("navigation").get_by_role("button", name="Headwater").click()
    page.get_by_role("tab", name="Home").click()
    expect(page.get_by_role("tabpanel")).to_have_text("Two open")


def test_on_a_phone_a_button_in_home_opens_a_modal_whose_buttons_update_and_push(rig, page):
    @rig.connect().bolt.event("app_home_opened")
    def home(event, client):
        blocks = [
            {"type": "header", "text": plain(":sunrise: Today")},
            {"type": "divider"},
            section(f":zzz::bell::rotating_light::robot_face::package: `{'long_name_' * 9}`")
            | {"accessory": button("Open")},
            rich({"type": "usergroup", "usergroup_id": DATA_TEAM}),
            section(f"Ask <!subteam^{DATA_TEAM}>"),
        ]
        client.views_publish(user_id=event["user"], view={"type": "home", "blocks": blocks})

    @rig.bolt.action(re.compile("open|next|deeper"))
    def step(ack, action, body, client):
        if action["action_id"] == "open":
            client.views_open(trigger_id=body["trigger_id"], view=modal(actions(button("Next"))))
        elif action["action_id"] == "next":
            client.views_update(view_id=body["view"]["id"], view=modal(actions(button("Deeper"))))
        else:
            client.views_push(trigger_id=body["trigger_id"], view=modal(section("Bottom"), title="Pushed"))
        ack()

    page.goto(rig.url)
    page.get_by_role("navigation").get_by_role("button", name="Headwater").click()
    page.get_by_role("tab", name="Home").click()
    page.set_viewport_size({"width": 390, "height": 780})
    panel = page.get_by_role("tabpanel")
    expect(panel.get_by_role("heading")).to_have_text("🌅 Today")
    expect(panel.get_by_role("separator")).to_be_visible()
    expect(panel).to_contain_text("💤🔔🚨🤖📦")
    expect(panel.locator(".mention.me")).to_have_text(["@data-team", "@data-team"])
    for part in (panel.locator("code"), panel.get_by_role("button")):
        box = part.bounding_box()
        assert box["x"] + box["width"] <= 390

    for label in ("Open", "Next", "Deeper"):
        page.get_by_role("button", name=label, exact=True).click()
    page.get_by_role("dialog", name="Pushed").get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Deeper")).to_be_visible()


def test_on_a_phone_a_permalink_opens_its_thread_and_the_story_is_behind_a_toggle(start, page):
    rig = start(panel=HTMLResponse("<p>Step one</p>"))
    reply = rig.post(section(f"`{'long_name_' * 20}`"), thread_ts=rig.post()["ts"])
    page.set_viewport_size({"width": 390, "height": 780})
    page.goto(rig.client.chat_getPermalink(channel=CHANNEL, message_ts=reply["ts"])["permalink"])

    expect(page.locator("#thread .linked")).to_have_attribute("data-ts", reply["ts"])
    box = page.locator(".linked code").bounding_box()
    assert box["x"] + box["width"] <= 390
    expect(page.get_by_title("Story")).to_be_hidden()
    page.get_by_role("button", name="Story").click()
    expect(page.frame_locator("iframe[title=Story]").get_by_text("Step one")).to_be_visible()


def test_other_sites_cannot_read_or_act_through_the_page(start):
    rig = start(panel=HTMLResponse("story"))
    deed = {"do": "type", "user": APPROVER, "channel": CHANNEL, "text": "hello"}
    for headers in (
        {"Origin": "http://site.example"},
        {"Host": "site.example"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert requests.post(f"{rig.url}/page/act", json=deed, headers=headers).status_code == 403
        assert requests.get(f"{rig.url}/page/state", headers=headers).status_code == 403
        assert requests.post(f"{rig.url}/story/", headers=headers).status_code == 403
    assert requests.post(f"{rig.url}/page/act", data=deed).status_code == 415
    assert requests.post(f"{rig.url}/page/act", json=[]).status_code == 400
    assert rig.slack.messages() == []
    assert requests.post(f"{rig.url}/page/act", json=deed, headers={"Origin": rig.url}).json()["ok"]
