"""Made-up billing models with no ML model below them, and the chapter in which a rename breaks a reader."""

from dataclasses import dataclass

from sandbox.story.records import TEAM, Record, dashboard, dbt_model
from sandbox.story.stage import Chapter, Story, StoryStep

_TAX_DUE = """select
  month,
  sum({}) as due
from invoices
group by month"""


@dataclass
class Billing:
    tax_column: str = "tax"  # What the staging model calls it.
    summed_column: str = "tax"

    def catalog(self) -> list[Record]:
        staged = {"id": "raw_invoices.id", "month": "raw_invoices.month", self.tax_column: "raw_invoices.vat"}
        passed_on = {column: f"stg_invoices.{column}" for column in staged}
        due = {"month": "invoices.month", "due": f"invoices.{self.summed_column}"}
        staging = f"select id, month, vat as {self.tax_column}\nfrom raw_invoices"
        return [
            *dbt_model("raw_invoices", {"id": "", "month": "", "vat": ""}, owner=TEAM),
            *dbt_model("stg_invoices", staged, staging, TEAM),
            *dbt_model("invoices", passed_on, "select *\nfrom stg_invoices", TEAM),
            *dbt_model("tax_due", due, _TAX_DUE.format(self.summed_column), TEAM),
            *dashboard("Tax return", {"Tax due": ("tax_due", ("month", "due"))}),
        ]


def broken_reader(story: Story) -> Chapter:
    story.ingest(Billing().catalog())
    steps = [
        StoryStep(
            "A column is renamed",
            "Two models below, behind a select *, one still sums it. The card names that model and its line.",
            "Rename tax",
            lambda: story.ingest(Billing("sales_tax").catalog()),
        ),
        StoryStep(
            "The reader is repaired",
            "Nothing is proven to break any more, and the card says so.",
            "Repair tax_due",
            lambda: story.ingest(Billing("sales_tax", "sales_tax").catalog()),
        ),
    ]
    return Chapter("A rename breaks a reader", steps)
