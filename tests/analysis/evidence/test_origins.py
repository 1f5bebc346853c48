"""Which edit made a change, and whether it was explained. The author is made up."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from analysis.evidence.origins import (
    Commit,
    FileEdit,
    NoCommitReason,
    SqlChange,
    deciding_edit,
    deployed_edits,
    documentation,
)

START = datetime(2025, 3, 1, tzinfo=UTC)


def edit(before, after, number=0, message="wip", path="models/orders.sql"):
    at, (subject, _, body) = START + timedelta(hours=number), message.partition("\n\n")
    commit = Commit(str(number), "Ada Example", "ada@example.com", at, subject, body)
    return FileEdit(commit, at, (), path, before, after)


def maker(versions, gained=(), lost=(), before=None, after=None, seen_at=START + timedelta(days=1)):
    """The number of the version that made the change, by default from the first to the last."""
    history = [edit(*pair, number) for number, pair in enumerate(pairwise(["", *versions]))][::-1]
    clue = SqlChange("models/orders.sql", before or versions[0], after or versions[-1], gained, lost, seen_at)
    edits = deployed_edits(history, clue)
    found = edits if isinstance(edits, NoCommitReason) else deciding_edit(edits, clue)
    return found if isinstance(found, NoCommitReason) else int(found.commit.sha)


@pytest.mark.parametrize(
    ("versions", "gained", "lost", "number"),
    [
        (["a > 100", "a > 300", "a > 500", "A>500"], ["500"], ["100"], 2),
        (["a > 100", "a > 100 limit 500", "a > 500 limit 500"], ["500"], ["100"], 2),
        (["a > 100", "a > 100 -- 500 soon", "a > 500", "a > 500 limit 5000"], ["500"], [], 2),
        (["select a", "select a, b", "select a, b order by b"], ["b"], [], 1),
        (["select a, b order by b", "select a, b", "select a"], [], ["b"], 2),
        (["select a, b", "select a, b, a || b c", "select a, a || b c"], [], ["b"], 2),
        (["select a", "select a, b", "select a, c", "select a, c, b"], ["b"], [], 3),
        (["select a", "select a where b != 1", "select a, c where b != 1"], ['"B" <> 1'], [], 1),
        (["select a", "select a::date", "select a::date, c"], ["CAST(t.a AS DATE)"], [], 1),
        (["a = 'us'", "a = 'US'", "a = 'US' and b"], ["US"], ["us"], 1),
        (["a = '--' and b", "a = '--' and c", "d and a = '--' and c"], ["c"], ["b"], 1),
        (["{{ ref('a') }}", "{{ ref('b') }}", "{{ ref('b') }} x"], ["b"], ["a"], 1),
        (["select min(a) x", "select max(a) x", "SELECT MAX(a) AS x -- note"], ["x"], [], 1),
        (["select a", "select b", "SELECT\n  b"], [], [], 1),
    ],
)
def test_the_edit_that_made_the_change_is_told_from_its_neighbours(versions, gained, lost, number):
    assert maker(versions, gained, lost) == number


def test_two_real_edits_and_no_fragment_name_nobody():
    assert maker(["select a", "select b", "select c"]) is NoCommitReason.SEVERAL


def test_a_value_from_a_variable_is_not_laid_on_an_unrelated_edit():
    versions = ["select b where a > {{ var('floor') }}", "select a, b where a > {{ var('floor') }}"]
    assert maker(versions, ["a > 500"], ["a > 100"]) is NoCommitReason.ELSEWHERE


def test_sql_that_was_never_committed_bounds_the_range_by_its_fragments():
    assert maker(["a > 100", "a > 500", "b, a > 500"], ["500"], ["100"], before="debug, a > 100") == 1


def test_a_revert_that_the_clone_lacks_is_not_laid_on_the_first_author():
    assert maker(["a", "a, b", "a, c"], ["b"], [], before="a, c", after="a, b") is NoCommitReason.NOT_HELD


def test_a_committers_fast_clock_does_not_hide_the_only_match():
    assert maker(["a", "a, b"], ["b"], seen_at=START) == 1


@pytest.mark.parametrize(
    ("message", "why"),
    [
        ("Floor\n\nSmall payments are card checks, not sales.", "the commit message explains it"),
        ("DATA-41 floor", "the commit message refers to DATA-41"),
        ("Floor (#12)", "the commit message refers to #12"),
        ("Floor\n\nhttps://example.com/a/pull/3", "the commit message refers to a ticket or pull request"),
        ("fix", None),
        ("Read as UTF-8", None),
        ("Floor\n\n* wip\n* fix tests\n* more fixes\n* lint again", None),
        ("fix\n\nSigned-off-by: Ada Example <ada@example.com>\nCo-authored-by: Ben Sample", None),
    ],
)
def test_a_message_documents_by_explaining_or_referring(message, why):
    documented, reason = documentation(edit("a", "b", message=message), [], [])
    assert (reason if documented else None) == why


@pytest.mark.parametrize(
    ("after", "documented"),
    [
        ("select a -- refunds are counted elsewhere", True),
        ("{# refunds are counted elsewhere #} select a", True),
        ("select a\n-- where paid and not refunded", False),
        ("select a /* one row  per order */", False),
        ("select a -- fix", False),
        ("select '-- this is no comment'", False),
    ],
)
def test_only_a_new_comment_in_words_documents(after, documented):
    before = "-- one row per order\nselect a where paid and not refunded"
    assert documentation(edit(before, after), [], [])[0] is documented


SCHEMA = """models:
  - name: orders
    description: >
      All orders
    columns:
      - name: id
        tests: [unique]
  - name: orders_daily
    description: By day
"""
NOTES = "{% docs orders_status %}\nOpen or shut\n{% enddocs %}\n# Customers\nOne row each\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "documented"),
    [
        ("schema.yml", SCHEMA, "All orders", "Paid orders", True),
        ("schema.yml", SCHEMA, "tests: [unique]", "description: The key", True),
        ("schema.yml", SCHEMA, "[unique]", "[not_null]", False),
        ("schema.yml", SCHEMA, "By day", "Paid orders by day", False),
        ("docs.md", NOTES, "Open or shut", "Open, shut or returned", True),
        ("docs.md", NOTES, "One row each", "One row a person", False),
    ],
)
def test_only_prose_about_this_model_documents(path, text, old, new, documented):
    assert documentation(edit("a", "b"), [], [edit(text, text.replace(old, new), path=path)])[0] is documented
