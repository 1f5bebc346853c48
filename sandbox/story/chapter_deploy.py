"""The chapter in which one deploy changes a dozen models, and makes one card."""

from sandbox.story.marts import Marts
from sandbox.story.stage import Chapter, Story, StoryStep


def deploy(story: Story) -> Chapter:
    marts = Marts(12)

    def change_all() -> None:
        marts.deployed = marts.size
        story.ingest(marts.models(range(marts.size)))

    story.ingest(marts.catalog())
    steps = [
        StoryStep(
            "One macro, twelve models",
            "They share one card, with the worst in full and its owner mentioned.",
            "Deploy the marts",
            change_all,
        ),
        StoryStep(
            "Decide them together",
            "Review them, snooze one or approve all. Then open Headwater in the sidebar for its Home tab.",
            happened=lambda: story.has_incident(marts.name(0)),
        ),
    ]
    return Chapter("A deploy touches many models", steps)
