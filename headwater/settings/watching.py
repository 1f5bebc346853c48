"""The sections on what is watched, and how."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, ValidationError, field_validator, model_validator

from analysis.changes import Kind
from analysis.errors import HeadwaterError
from headwater.settings.fields import NotNegative, Positive, Rate, Region, Section, WebUrl, Zone, matching

_SECRET_ARGUMENT = re.compile(
    r"(pass(word|wd|phrase|code)|pwd|secret|token|(private|secret_access|api)_key|credentials_base64)$",
    re.IGNORECASE,
)
Columns = Annotated[tuple[str, ...], Field(min_length=1)]


class DataHubSettings(Section):
    url: WebUrl | None = None
    ui_url: WebUrl | None = None
    actor: Annotated[str, matching(r"urn:li:corpuser:\S+", "must be a corpuser URN")] = (
        "urn:li:corpuser:headwater"
    )
    events: bool = True
    settle_seconds: NotNegative = 15
    timeout_seconds: Positive = 30
    page_size: int = Field(default=200, ge=1, le=5000)


class ScheduleSettings(Section):
    lineage_minutes: Positive = 10
    metrics_minutes: Positive = 15
    # For each warehouse. SQLAlchemy's pool lends 15 connections, and a query that has timed out keeps one.
    metrics_at_once: int = Field(default=4, ge=1, le=12)


class RetentionSettings(Section):
    readings_days: Positive = 1100
    # Slack redelivers an event for up to a day, and only its row in the inbox tells that it came before.
    queue_days: Annotated[float, Field(ge=2, le=100_000)] = 14


class ServingSettings(Section):
    tags: tuple[str, ...] = ("mlflow_production",)
    aliases: tuple[str, ...] = ("champion",)


class EvidenceSettings(Section):
    baseline_rate: Rate = 0.3
    documented_rate: Rate = 0.2
    departed_rate: Rate = 0.4
    adding_rate: Rate = 0.15
    rates: dict[Kind, Rate] = Field(default_factory=dict)
    same_author: bool = True
    waiting_days: NotNegative = 14
    suspect_days: Positive = 14


class MoneySettings(Section):
    currency: str = Field(default="$", min_length=1, max_length=5)
    monthly: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)


class WarehouseLogin(Section):
    """How to reach a warehouse."""

    url: str | None = Field(default=None, repr=False)
    url_env: str | None = None
    connect_args: dict[str, Any] = Field(default_factory=dict, repr=False)

    @field_validator("connect_args")
    @classmethod
    def _no_secrets(cls, given: dict[str, Any]) -> dict[str, Any]:
        _refuse_secrets(given)
        return given

    @property
    def has_url(self) -> bool:
        return bool(self.url or self.url_env)

    def _check_url(self, is_required: bool) -> None:
        if (self.url and self.url_env) or (is_required and not self.has_url):
            raise ValueError("needs either url, or url_env to name the variable that holds it")


class WarehouseSource(WarehouseLogin):
    """A query, and how to reach the warehouse that it runs on."""

    sql: str | None = None

    def _check_login(self, needs_url: bool) -> None:
        if self.sql:
            self._check_url(needs_url)
        if self.connect_args and not self.sql:
            raise ValueError("has connect_args, which only go with sql")


class MetricOptions(Section):
    """What may be set of any metric, whether it is declared here or comes from dbt."""

    name: str = Field(min_length=1, max_length=100)
    asset: str = ""
    unit: str = Field(default="", max_length=20)
    timeout_seconds: Positive = 60
    max_rows: int = Field(default=200_000, ge=1)
    segment_column: str | None = None
    dimensions: tuple[str, ...] = ()
    timezone: Zone | None = None
    holidays: Region | None = None
    delay_minutes: NotNegative | None = None
    interval_minutes: Positive | None = None
    season: Literal["auto", "none", "daily", "weekly"] = "auto"
    direction: Literal["both", "up", "down"] | None = None
    sensitivity: Literal["low", "normal", "high"] = "normal"
    min_effect: float = Field(default=0, ge=0)
    min_effect_percent: NotNegative = 0


class MetricSettings(MetricOptions, WarehouseSource):
    file: str | None = None
    datahub: Literal["row_count", "null_rate", "failing_assertions"] | None = None
    time_column: str | None = None
    value_column: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    buckets: bool = True

    @model_validator(mode="wrap")
    @classmethod
    def _with_an_asset(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        metric = validate(given)
        return metric if metric.asset else validate({**dict(metric), "asset": metric._asset_of_query()})

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.file, self.sql, self.datahub))) != 1:
            raise ValueError("needs just one of file, sql and datahub")
        self._check_login(needs_url=False)
        return self

    def _asset_of_query(self) -> str:
        if not self.sql:
            raise ValidationError.from_exception_data(
                "", [{"type": "missing", "loc": ("asset",), "input": {}}]
            )
        from analysis.sql.measured import measured_asset

        try:
            return measured_asset(self.sql, self.value_column, self.time_column, self.segment_column)
        except HeadwaterError as error:
            raise ValueError(
                f"needs an asset, since {error}. Set it to the table or table.column behind '{self.name}'"
            ) from None


class EventSettings(Section):
    name: str = Field(min_length=1, max_length=100)
    start: date
    end: date | None = None
    every: Literal["year", "month"] | None = None
    expect: Literal["higher", "lower", "zero"] | None = None
    metrics: tuple[str, ...] = ()  # All of them, if it names none.

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        days = ((self.end or self.start) - self.start).days + 1
        if days < 1:
            raise ValueError("ends before it starts")
        if days > {"month": 27, "year": 364}.get(self.every or "", days):
            raise ValueError(f"is too long to come back every {self.every}")
        return self


class PackSettings(Section):
    pack: str = Field(min_length=1)
    domains: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    models: tuple[str, ...] = ()


class PolicySettings(Section):
    packs: tuple[PackSettings, ...] = ()
    attributes: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    @field_validator("packs", mode="before")
    @classmethod
    def _bare_names(cls, given: Any) -> Any:
        if not isinstance(given, list):
            return given
        return [{"pack": entry} if isinstance(entry, str) else entry for entry in given]


class ProxySettings(WarehouseSource):
    model: str = Field(min_length=1)
    protected: tuple[str, ...] = Field(min_length=1)
    file: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    reference: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default_factory=dict)
    timeout_minutes: Positive = 30
    max_rows: int = Field(default=1_000_000, ge=1)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.file) == bool(self.sql):
            raise ValueError("needs just one of file and sql")
        self._check_login(needs_url=True)
        return self


class LeakageSettings(Section):
    post_outcome: dict[str, str] = Field(default_factory=dict)
    decision_columns: tuple[str, ...] = Field(default=("prediction_time",), min_length=1)
    labels: tuple[str, ...] = ()
    keys: dict[str, tuple[Columns, ...]] = Field(default_factory=dict)
    not_null: dict[str, Columns] = Field(default_factory=dict)
    append_only: tuple[str, ...] = ()
    scenarios: dict[str, str] = Field(default_factory=dict)
    timeout_minutes: Positive = 10

    @field_validator("keys", mode="before")
    @classmethod
    def _one_key_or_several(cls, given: Any) -> Any:
        """Takes a plain list of columns as one key."""
        if not isinstance(given, dict):
            return given
        flat = (
            table
            for table, keys in given.items()
            if isinstance(keys, list) and all(isinstance(k, str) for k in keys)
        )
        return given | {table: [given[table]] for table in flat}


class RecallSettings(Section):
    start_property: str = Field(default="data_start", min_length=1)
    end_property: str = Field(default="data_end", min_length=1)
    site_property: str = Field(default="site", min_length=1)
    max_deployments: int = Field(default=25, ge=0)
    max_site_share: float = Field(default=0.5, ge=0, le=1)


def is_reference(value: object) -> bool:
    """Whether a value of `connect_args` is `{ env = "NAME" }` or `{ file = "path" }`."""
    return isinstance(value, dict) and list(value) in (["env"], ["file"])


def _refuse_secrets(arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        if is_reference(value):
            if not all(isinstance(place, str) and place for place in value.values()):
                raise ValueError(f"needs the name of a variable or a file, in quotes, for {name}")
        elif _SECRET_ARGUMENT.search(name) and not isinstance(value, bool):
            raise ValueError(
                f'must not hold a secret; write {name} = {{ env = "VARIABLE" }} or {{ file = "path" }}'
            )
        elif isinstance(value, dict):
            _refuse_secrets(value)
