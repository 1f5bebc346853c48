"""An undo or a release removes the tag that Headwater added, and never the same tag added by a person."""

import pytest

from analysis.findings.plans import TAG
from analysis.recall import RECALLED_TAG
from connectors.datahub import tags
from sandbox.story.fleet import Fleet
from tests.journeys import test_recall as recall
from tests.journeys.test_decisions import PAYMENTS, customers
from tests.journeys.test_undo import CUSTOMERS, approve, edit, undo
from tests.journeys.world import words


class Tagged:
    """The tags of a table or of a column, edited as DataHub's UI and dbt's ingestion do."""

    def __init__(self, world, urn, column=None):
        self.world, self.urn, self.column = world, urn, column
        self.aspect = "editableSchemaMetadata" if column else "globalTags"

    def __contains__(self, tag):
        held = tags.all_tags(self.world.hub.aspect(self.urn, self.aspect), self.column)
        return any(entry["tag"] == tag for entry in held)

    def add(self, tag):
        self._edit(lambda held: [*held, {"tag": tag}])

    def remove(self, tag):
        self._edit(lambda held: [entry for entry in held if entry["tag"] != tag])

    def add_others(self, how_many):
        for number in range(how_many):
            self.add(f"urn:li:tag:other_{number}")

    def rebuild(self):
        self._edit(lambda held: [{"tag": entry["tag"]} for entry in held])

    def _edit(self, change):
        def apply(aspect):
            held = tags.all_tags(aspect, self.column)
            held[:] = change(held)

        edit(self.world, self.urn, self.aspect, apply)


@pytest.fixture(params=["table", "column"])
def place(request, world):
    """An open card, and where its approval puts the tag."""
    if request.param == "column":
        return world.sweep(customers(world, "age"))[0], Tagged(world, CUSTOMERS, "age")
    return request.getfixturevalue("card"), Tagged(world, PAYMENTS)


def approve_unsigned(world, card):
    """As the first release did."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tags, "signed", lambda tag: {"tag": tag})
        approve(world, card)


# DataHub retains 20 versions, so after 25 edits none shows who added the tag.
@pytest.mark.parametrize(("approval", "edits"), [(approve, 0), (approve, 25), (approve_unsigned, 0)])
def test_a_tag_that_a_person_removed_and_added_again_stays(world, place, approval, edits):
    card, tagged = place
    approval(world, card)
    tagged.remove(TAG)
    tagged.add(TAG)
    tagged.add_others(edits)
    undo(world, card)
    assert TAG in tagged and "Skipped: the removal of the tag" in words(world.current(card))


@pytest.mark.parametrize("approval", [approve, approve_unsigned])
def test_our_tag_goes_however_much_else_was_edited(world, place, approval):
    card, tagged = place
    approval(world, card)
    tagged.add_others(25)
    undo(world, card)
    assert TAG not in tagged and "urn:li:tag:other_24" in tagged


def test_our_tag_goes_after_dbt_has_rebuilt_the_tags_without_their_context(world, card):
    approve(world, card)
    (tagged := Tagged(world, PAYMENTS)).rebuild()
    tagged.add_others(2)
    undo(world, card)
    assert TAG not in tagged


def test_an_unsigned_tag_goes_each_time_that_we_added_it(world, place):
    card, tagged = place
    for _ in range(2):
        approve_unsigned(world, card)
        tagged.add_others(1)
        undo(world, card)
        assert TAG not in tagged
        tagged.remove("urn:li:tag:other_0")


@pytest.mark.parametrize("is_added_again", [False, True])
def test_taking_a_recall_back_spares_a_tag_that_a_person_added_again(make_world, is_added_again):
    world = make_world(recall=recall.LENIENT)
    world.fleet = Fleet(world.now.date())
    world.sweep(world.fleet.catalog())
    world.sweep(recall.failing_runs(world, "FAILURE"))
    approve(world, card := recall.propose(world, "from 2026-02-09"))
    tagged = Tagged(world, recall.BAD)
    if is_added_again:
        tagged.remove(RECALLED_TAG)
        tagged.add(RECALLED_TAG)
    assert world.sweep() == []  # Nothing counts as erased.
    world.wait(days=2)
    healed = [*recall.failing_runs(world, "SUCCESS"), *world.fleet.retrained([0, 1, 3, 6, 9])]
    [release] = recall.releases(world.sweep(healed))
    approve(world, release)
    recall.take_back(world, card)
    assert recall.down(world) == [] and (RECALLED_TAG in tagged) == is_added_again
