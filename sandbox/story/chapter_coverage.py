"""The chapter in which one line of dbt lets a model tell who is disabled."""

from typing import Any

from sandbox.story.hiring import Hiring, write_people
from sandbox.story.stage import Chapter, Story, StoryStep


def coverage(story: Story, can_measure: bool) -> Chapter:
    hiring = Hiring()

    def add_flag() -> None:
        hiring.has_flag = True
        story.commit(hiring.files(), "Add a coverage flag")
        story.ingest(hiring.catalog())

    def serve(version: int) -> None:
        hiring.versions, hiring.serving = 2, version
        story.ingest(hiring.catalog())

    story.commit(hiring.files(), "Start the screening model")
    story.ingest(hiring.catalog())
    settings: dict[str, Any] = {"policy": {"packs": [{"pack": "eu_ai_act", "models": ["screening"]}]}}
    measured = "Install the audit extra to see it measured as a proxy, too."
    if can_measure:
        people = write_people(story.folder / "people.csv")
        settings["proxies"] = [{"model": "screening", "protected": ["disability"], "file": str(people)}]
        measured = "Another measures how much easier disability is to rebuild."
    steps = [
        StoryStep(
            "One line of dbt",
            "workforce_features gains a coverage flag. "
            "Try /headwater reach raw_person.pubcov policy eu_ai_act",
            "Add the flag",
            add_flag,
        ),
        StoryStep(
            "Accuracy rises",
            f"A new version reads the flag. One finding gives its path under the EU pack. {measured}",
            "Retrain and promote",
            lambda: serve(2),
        ),
        StoryStep(
            "Approve them",
            "They share a card. The incidents go on the feature table. Then try /headwater why screening_2",
            happened=lambda: story.has_incident("workforce_features", "screening_2"),
        ),
        StoryStep(
            "The path goes away",
            "The first version serves again, and the card's thread offers to resolve its incident.",
            "Roll back",
            lambda: serve(1),
        ),
    ]
    return Chapter("A flag gives away disability", steps, settings)
