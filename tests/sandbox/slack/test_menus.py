"""External selects and global shortcuts."""

import pytest
from playwright.sync_api import expect

from sandbox.slack import APPROVER, EXTERNAL, NotPossible, check_view
from tests.browser import chromium
from tests.sandbox.slack.kit import field, modal, options

FIND = field("find", "external_select")


@pytest.fixture
def rig(start):
    """An app whose shortcut opens a select, and which answers each text as `answers` says."""
    rig = start(shortcuts={"Find": "find"})
    rig.answers, rig.chosen = {"ord": {"options": options("Orders", "Order items")}}, []

    @rig.bolt.global_shortcut("find")
    def open_form(ack, body, client):
        client.views_open(trigger_id=body["trigger_id"], view=modal(FIND))
        ack()

    @rig.bolt.block_suggestion("value")
    def suggest(ack, body):
        ack(rig.answers.get(body["value"], {"options": []}))

    @rig.bolt.view("form")
    def save(ack, view):
        rig.chosen.append(view["state"]["values"]["find"]["value"])
        ack()

    return rig


def test_only_what_the_app_has_validly_offered_can_be_submitted(rig, mode):
    slack = rig.connect(mode).slack
    assert slack.shortcut(APPROVER, "Find").ok
    if mode == "http":
        assert slack.suggest(APPROVER, "find", "ord").error == "no_options_load_url"
        slack.options_url = slack.request_url
    assert slack.suggest(APPROVER, "find", "or").error == "query_too_short"
    [orders] = options("Orders")
    for answer in (
        {"options": [orders, orders]},
        {"options": [orders | {"value": "x" * 151}]},
        {"options": options("x" * 76)},
        {"options": options("Orders", *map(str, range(100)))},
        {"options": [orders], "option_groups": []},
        {},
    ):
        rig.answers["bad"] = answer
        assert slack.suggest(APPROVER, "find", "bad").error.startswith("invalid_response")
    with pytest.raises(NotPossible):
        slack.submit(APPROVER, {"find": "orders"})
    assert slack.suggest(APPROVER, "find", "ord").ok and slack.submit(APPROVER, {"find": "orders"}).ok
    assert rig.chosen == [{"type": "external_select", "selected_option": orders}]


def test_a_shortcut_needs_its_scope_and_a_member_of_the_workspace(rig, start):
    narrow = start(shortcuts={"Find": "find"}, scopes=["chat:write"])
    for slack, user, name in (
        (rig.slack, EXTERNAL, "Find"),
        (rig.slack, APPROVER, "Other"),
        (narrow.slack, APPROVER, "Find"),
    ):
        assert slack.shortcut(user, name).error == "unknown_shortcut"


def test_an_external_select_has_no_options_of_its_own_and_a_view_has_one_focus():
    assert check_view(modal(FIND)) == []
    assert check_view(modal(field("find", "external_select", options=options("Orders"))))
    assert check_view(modal(*(field(name, "external_select", focus_on_load=True) for name in "ab")))
    assert check_view({"type": "home", "blocks": [FIND]})


def test_on_the_page_a_person_runs_a_shortcut_types_and_chooses(rig):
    with chromium() as browser:
        page = browser.new_page()
        page.goto(rig.connect().url)
        page.get_by_role("button", name="Find").click()
        box = page.get_by_role("combobox", name="Find")
        box.fill("xyz")
        expect(page.get_by_text("No results")).to_be_visible()
        box.fill("ord")
        page.get_by_role("option", name="Order items").click()
        expect(box).to_have_value("Order items")
        page.locator("#modal-submit").click()
        rig.wait_for(lambda: rig.chosen)
    assert rig.chosen[0]["selected_option"]["value"] == "order_items"
