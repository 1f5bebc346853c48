"""What `headwater.toml` may say. Secrets come from the environment instead."""

import json
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from analysis.changes import Kind
from analysis.errors import HeadwaterError

DEFAULT_FILE = Path("headwater.toml")
MAX_BYTES = 5_000_000


def _matching(pattern: str, hint: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(hint)
        return value

    return AfterValidator(check)


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("must be a time zone's name, such as Europe/Berlin") from None
    return name


MemberId = Annotated[str, _matching(r"[UW][A-Z0-9]{2,}", "must be a member id such as U012AB3CD, not a name")]
ChannelId = Annotated[
    str, _matching(r"([CG][A-Z0-9]{2,})?", "must be a channel id such as C012AB3CD, not a name")
]
Command = Annotated[str, _matching(r"/[a-z0-9_-]{1,31}", "must be a slash and up to 31 lower-case letters")]
WebUrl = Annotated[str, _matching(r"https?://[^\s/]+\S*", "must start with http:// or https://")]
Zone = Annotated[str, AfterValidator(_zone)]
Positive = Annotated[float, Field(gt=0, le=100_000)]
Rate = Annotated[float, Field(gt=0, lt=1)]
NotNegative = Annotated[float, Field(ge=0, le=100_000)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                close = get_close_matches(key, cls.model_fields, 1)
                hint = (
                    f"did you mean {close[0]}?"
                    if close
                    else f"the settings here are {', '.join(cls.model_fields)}"
                )
                raise ValueError(f"has no setting '{key}'; {hint}")
        return given


class SlackSettings(_Section):
    channel: ChannelId = ""
    approvers: tuple[MemberId, ...] = ()
    command: Command = "/headwater"


class DataHubSettings(_Section):
    url: WebUrl | None = None
    ui_url: WebUrl | None = None
    actor: Annotated[str, _matching(r"urn:li:corpuser:\S+", "must be a corpuser URN")] = (
        "urn:li:corpuser:headwater"
    )
    settle_seconds: NotNegative = 15
    timeout_seconds: Positive = 30
    page_size: int = Field(default=200, ge=1, le=5000)


class ScheduleSettings(_Section):
    lineage_minutes: Positive = 10
    metrics_minutes: Positive = 15


class ServingSettings(_Section):
    tags: tuple[str, ...] = ("mlflow_production",)
    aliases: tuple[str, ...] = ("champion",)


class EvidenceSettings(_Section):
    baseline_rate: Rate = 0.3
    documented_rate: Rate = 0.2
    departed_rate: Rate = 0.4
    adding_rate: Rate = 0.15
    rates: dict[Kind, Rate] = Field(default_factory=dict)
    same_author: bool = True
    waiting_days: NotNegative = 14
    suspect_days: Positive = 14


class MoneySettings(_Section):
    currency: str = Field(default="$", min_length=1, max_length=5)
    monthly: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)


class DbtSettings(_Section):
    repository: str | None = None
    ref: str = "HEAD"
    project_dir: str = ""
    fetch: bool = False


class MetricSettings(_Section):
    name: str = Field(min_length=1, max_length=100)
    asset: str = Field(min_length=1)
    unit: str = Field(default="", max_length=20)
    file: str | None = None
    sql: str | None = None
    datahub: Literal["row_count", "null_rate", "failing_assertions"] | None = None
    url: str | None = Field(default=None, repr=False)
    url_env: str | None = None
    timeout_seconds: Positive = 60
    max_rows: int = Field(default=200_000, ge=1)
    time_column: str | None = None
    value_column: str | None = None
    segment_column: str | None = None
    timezone: Zone | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    buckets: bool = True
    delay_minutes: NotNegative | None = None
    season: Literal["auto", "none", "daily", "weekly"] = "auto"
    direction: Literal["both", "up", "down"] | None = None
    sensitivity: Literal["low", "normal", "high"] = "normal"
    min_effect: float = Field(default=0, ge=0)
    min_effect_percent: NotNegative = 0

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.file, self.sql, self.datahub))) != 1:
            raise ValueError("needs just one of file, sql and datahub")
        _require_url(self)
        return self


class PackSettings(_Section):
    pack: str = Field(min_length=1)
    domains: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    models: tuple[str, ...] = ()


class PolicySettings(_Section):
    packs: tuple[PackSettings, ...] = ()
    attributes: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    @field_validator("packs", mode="before")
    @classmethod
    def _bare_names(cls, given: Any) -> Any:
        return (
            [{"pack": own} if isinstance(own, str) else own for own in given]
            if isinstance(given, list)
            else given
        )


class ProxySettings(_Section):
    model: str = Field(min_length=1)
    protected: tuple[str, ...] = Field(min_length=1)
    file: str | None = None
    sql: str | None = None
    url: str | None = Field(default=None, repr=False)
    url_env: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    reference: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default_factory=dict)
    timeout_minutes: Positive = 30
    max_rows: int = Field(default=1_000_000, ge=1)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.file) == bool(self.sql):
            raise ValueError("needs just one of file and sql")
        _require_url(self)
        return self


class LeakageSettings(_Section):
    post_outcome: dict[str, str] = Field(default_factory=dict)
    decision_columns: tuple[str, ...] = Field(default=("prediction_time",), min_length=1)
    labels: tuple[str, ...] = ()
    scenarios: dict[str, str] = Field(default_factory=dict)
    timeout_minutes: Positive = 10


class RecallSettings(_Section):
    start_property: str = Field(default="data_start", min_length=1)
    end_property: str = Field(default="data_end", min_length=1)
    site_property: str = Field(default="site", min_length=1)
    max_deployments: int = Field(default=25, ge=0)
    max_site_share: float = Field(default=0.5, ge=0, le=1)


def _require_url(source: MetricSettings | ProxySettings) -> None:
    if source.sql and bool(source.url) == bool(source.url_env):
        raise ValueError("needs either url, or url_env to name the variable that holds it")


class Settings(_Section):
    timezone: Zone = "UTC"
    slack: SlackSettings = SlackSettings()
    datahub: DataHubSettings = DataHubSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    serving: ServingSettings = ServingSettings()
    evidence: EvidenceSettings = EvidenceSettings()
    money: MoneySettings = MoneySettings()
    dbt: DbtSettings = DbtSettings()
    authors: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    metrics: tuple[MetricSettings, ...] = ()
    policy: PolicySettings = PolicySettings()
    proxies: tuple[ProxySettings, ...] = ()
    leakage: LeakageSettings = LeakageSettings()
    recall: RecallSettings = RecallSettings()

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        seen: set[str] = set()
        for metric in self.metrics:
            if metric.name in seen:
                raise ValueError(f"has two metrics named '{metric.name}'; rename one")
            seen.add(metric.name)
        if len({watched.model.casefold() for watched in self.proxies}) < len(self.proxies):
            raise ValueError("names one model in two [[proxies]]; list its protected columns in one")
        return self


def read_settings(path: Path) -> Settings:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise HeadwaterError(f"{path} is over {MAX_BYTES // 1_000_000} MB. Is it the settings file?")
        return Settings.model_validate(tomllib.loads(raw.decode(json.detect_encoding(raw))))
    except FileNotFoundError:
        raise HeadwaterError(
            f"{path} does not exist. Run `headwater init`, or name the file with --config."
        ) from None
    except OSError as error:
        raise HeadwaterError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise HeadwaterError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HeadwaterError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise HeadwaterError(f"{path}: {_problem(error)}") from None


def _problem(error: ValidationError) -> str:
    """The first problem, without the value, which may be a misplaced secret."""
    first = error.errors()[0]
    place = "".join(f" #{part + 1}" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(
        "."
    )
    phrases = {"missing": "is missing", "tuple_type": "must be a list", "model_type": "must be a [section]"}
    said = phrases.get(first["type"]) or first["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{place or 'the file'} {said}{'' if said.endswith('?') else '.'}"
