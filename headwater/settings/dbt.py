"""The [dbt] section: the project's clone, and the metrics of its semantic layer."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from headwater.settings.fields import Section
from headwater.settings.watching import MetricOptions, MetricSettings

_Name = Annotated[str, AfterValidator(str.lower)]  # As MetricFlow has them.


class DbtMetricSettings(MetricOptions):
    """The options of one metric in the semantic manifest."""

    grain: Literal["minute", "hour", "day", "week", "month", "quarter", "year"] | None = None
    where: tuple[str, ...] = ()


class DbtSettings(Section):
    repository: str | None = None
    ref: str = "HEAD"
    project_dir: str = ""
    fetch: bool = False
    semantic_manifest: str | None = Field(default=None, min_length=1)
    include_metrics: tuple[_Name, ...] = ("*",)
    exclude_metrics: tuple[_Name, ...] = ()
    metrics: tuple[DbtMetricSettings, ...] = ()

    @model_validator(mode="after")
    def _metrics_of_a_manifest(self) -> Self:
        chooses = self.metrics or self.exclude_metrics or self.include_metrics != ("*",)
        if chooses and not self.semantic_manifest:
            raise ValueError(
                "names metrics, so it needs semantic_manifest, such as target/semantic_manifest.json"
            )
        names = [metric.name.lower() for metric in self.metrics]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"has two [[dbt.metrics]] named '{repeated[0]}'; put its options in one")
        return self


class ImportedMetric(MetricSettings):
    """A metric of the semantic manifest, as if it had been declared with its rendered query."""

    problem: str = ""  # Why it has no query, if it has none.
    has_dbt_dimensions: bool = False  # Nobody has chosen its `dimensions` for showing on a card.
