import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.slack import check_blocks, check_view
from tests.sandbox.slack.kit import actions, button, field, modal, options, plain, rich, section, select

DIVIDER = {"type": "divider"}
LIMITS = {
    "blocks": (50, lambda n: [DIVIDER] * n),
    "section text": (3000, lambda n: [section("x" * n)]),
    "emoji, which count twice": (1500, lambda n: [section("🔴" * n)]),
    "fields": (10, lambda n: [{"type": "section", "fields": [plain("x")] * n}]),
    "field text": (2000, lambda n: [{"type": "section", "fields": [plain("x" * n)]}]),
    "header": (150, lambda n: [{"type": "header", "text": plain("x" * n)}]),
    "context": (10, lambda n: [{"type": "context", "elements": [plain("x")] * n}]),
    "actions": (25, lambda n: [actions(*(button(str(index)) for index in range(n)))]),
    "block id": (255, lambda n: [DIVIDER | {"block_id": "x" * n}]),
    "button text": (75, lambda n: [actions(button("x" * n))]),
    "button value": (2000, lambda n: [actions(button("Go", value="x" * n))]),
    "select options": (100, lambda n: [actions(select("Pick", *map(str, range(n))))]),
    "overflow": (5, lambda n: [actions({"type": "overflow", "options": options(*map(str, range(n)))})]),
    "all blocks": (12_000, lambda n: [rich({"type": "text", "text": "x" * (n - 1)}), section("x")]),
}


@pytest.mark.parametrize(("limit", "build"), LIMITS.values(), ids=LIMITS)
def test_a_limit_is_accepted_and_one_more_is_refused(limit, build):
    assert check_blocks(build(limit)) == []
    assert len(check_blocks(build(limit + 1))) == 1


@pytest.mark.parametrize(
    ("blocks", "pointer"),
    [
        ([section("")], "/blocks/0/text/text"),
        ([rich({"type": "text", "text": ""})], "/blocks/0/elements/0/elements/0/text"),
        ([{"type": "context", "elements": []}], "/blocks/0/elements"),
        ([{"type": "section"}], "/blocks/0"),
        ([{"type": "banner"}], "/blocks/0/type"),
        ([section("x", emoji=False)], "/blocks/0/text"),
        ([{"type": "header", "text": section("x")["text"]}], "/blocks/0/text/type"),
        ([DIVIDER | {"block_id": "a"}] * 2, "/blocks/1/block_id"),
        ([actions(button("Go"), button("Go"))], "/blocks/0/elements/1/action_id"),
        ([actions(button("Go", style=None))], "/blocks/0/elements/0/style"),
        ([actions(select("Pick", "A") | {"initial_option": options("B")[0]})], "/blocks/0/elements/0"),
        ([{"type": "image", "slack_file": {"id": "F0123456789"}}], "/blocks/0"),
    ],
)
def test_a_malformed_block_is_refused_with_a_pointer_to_it(blocks, pointer):
    [problem] = check_blocks(blocks)
    assert problem.endswith(f"[json-pointer:{pointer}]")


def test_views_have_limits_of_their_own():
    assert check_view(modal(*[DIVIDER] * 100, title="x" * 24)) == []
    assert check_view(modal(*[DIVIDER] * 101))
    assert check_view(modal(title="x" * 25))
    assert check_view(modal(private_metadata="x" * 3001))
    assert check_view(modal(*[section("x" * 3000)] * 90))
    assert check_view(modal({"type": "markdown", "text": "x"}))
    assert "submit" in check_view({"type": "modal", "title": plain("Ask"), "blocks": [field("note")]})[0]


WORDS = st.sampled_from(["type", "text", "elements", "options", "section", "actions", "button", "rich_text"])


@given(
    st.recursive(
        st.none() | st.integers() | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner)
    )
)
def test_arbitrary_json_gets_complaints_and_no_exception(value):
    assert check_blocks([{"type": "actions", "elements": [value, None]}, value])
    assert check_view(value)
