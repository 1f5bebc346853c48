"""The chapter in which a model that is too good to be true is blocked, and its repair cleared."""

from sandbox.story.lending import Lending
from sandbox.story.stage import Chapter, Story, StoryStep


def leakage(story: Story) -> Chapter:
    lending = Lending(reads_repayments=False)

    def train(is_guarded: bool, message: str) -> None:
        lending.reads_repayments, lending.is_guarded = True, is_guarded
        lending.versions += 1
        story.commit(lending.files(), message)
        story.ingest(lending.catalog())

    story.commit(lending.files(), "Start the credit model")
    story.ingest(lending.catalog())
    steps = [
        StoryStep(
            "Too good to be true",
            "credit_2 gains a feature from repayments, and scores 0.99. The card names the line that leaks.",
            "Train on repayments",
            lambda: train(False, "Use repayment history"),
        ),
        StoryStep(
            "File the leak",
            "Approve writes a tag, a verdict, a document and an incident. Also try /headwater audit credit",
            happened=lambda: story.has_incident("credit_features", "learns from the future"),
        ),
        StoryStep(
            "The repair is cleared",
            "The join gets its guard, and credit_3 is trained. Approving its verdict closes the incident.",
            "Add the guard and retrain",
            lambda: train(True, "Use only repayments known at the decision"),
        ),
    ]
    return Chapter("A model learns from the future", steps)
