"""A made-up credit model that reads payments from after its decision, and the chapter that blocks it."""

from dataclasses import dataclass

from sandbox.story.records import (
    TEAM,
    TRAINED_AT,
    WAREHOUSE,
    Record,
    dbt_model,
    entity,
    feature_model,
    schema,
    table,
)
from sandbox.story.stage import Chapter, Story, StoryStep

_STG_REPAYMENTS = "select loan_id, days_late, recorded_at\nfrom raw_repayments"
_FEATURES = """select a.id as application_id, a.income, max(r.days_late) as worst_days_late
from raw_applications as a
left join stg_repayments as r
  on r.loan_id = a.previous_loan_id{}
group by a.id, a.income"""


@dataclass
class Lending:
    is_guarded: bool = True
    reads_repayments: bool = True
    versions: int = 1  # The first serves, and reads only the income.

    @property
    def features(self) -> str:
        if not self.reads_repayments:
            return "select id as application_id, income\nfrom raw_applications"
        return _FEATURES.format("\n  and r.recorded_at <= a.decided_at" * self.is_guarded)

    def files(self) -> dict[str, str]:
        return {"models/stg_repayments.sql": _STG_REPAYMENTS, "models/credit_features.sql": self.features}

    def catalog(self) -> list[Record]:
        repayments = dict.fromkeys(("loan_id", "days_late", "recorded_at"), "")
        staged = {column: f"raw_repayments.{column}" for column in repayments}
        post_outcome = {"tags": [{"tag": "urn:li:tag:post_outcome"}]}
        applications = dict.fromkeys(("id", "previous_loan_id", "income", "decided_at"), "")
        keyed = schema(WAREHOUSE, applications) | {"primaryKeys": ["id"]}
        features = {"application_id": "raw_applications.id", "income": "raw_applications.income"}
        features |= {"worst_days_late": "stg_repayments.days_late"} if self.reads_repayments else {}
        records = [
            *dbt_model("raw_applications", applications, "", TEAM, {"decided_at": "prediction_time"}),
            *entity(table("raw_applications"), schemaMetadata=keyed),
            *dbt_model("raw_repayments", repayments, "", TEAM, {"recorded_at": "available_at"}),
            *entity(table("raw_repayments", "dbt"), globalTags=post_outcome),
            *dbt_model("stg_repayments", staged, _STG_REPAYMENTS, TEAM),
            *dbt_model("credit_features", features, self.features, TEAM),
        ]
        for number in range(1, self.versions + 1):
            stage = "production" if number == 1 else "staging"
            inputs = ["income"] if number == 1 else ["income", "worst_days_late"]
            accuracy = {1: 0.82, 2: 0.99}.get(number, 0.84)
            records += feature_model(
                f"credit_{number}", stage, "credit_features", inputs, TRAINED_AT + number, accuracy
            )
        return records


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
