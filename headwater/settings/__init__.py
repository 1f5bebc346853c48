"""What `headwater.toml` may say. Secrets come from the environment instead."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, GetPydanticSchema, ValidationError, model_validator

from analysis.errors import HeadwaterError
from analysis.metrics import Event
from connectors.files.bounded import read_bounded
from headwater.settings import team, watching
from headwater.settings.dbt import DbtSettings
from headwater.settings.fields import Region, Section, SlackId, Zone
from headwater.settings.health import HealthSettings
from headwater.settings.warehouse import WarehouseSettings

DEFAULT_FILE = Path("headwater.toml")
MAX_BYTES = 5_000_000
MAX_KEY_PARTS = 32  # The parser's time and memory grow with their square.

_LONG_KEY = re.compile(rf"""^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+') *\. *){{{MAX_KEY_PARTS}}}""", re.M)
_Metrics = Annotated[
    Sequence[watching.MetricSettings],
    GetPydanticSchema(lambda _, schema_of: schema_of(tuple[watching.MetricSettings, ...])),
]


class Settings(Section):
    timezone: Zone = "UTC"
    holidays: Region = "auto"
    events: tuple[watching.EventSettings, ...] = ()
    slack: team.SlackSettings = team.SlackSettings()
    routes: tuple[team.RouteSettings, ...] = ()
    owners: dict[str, SlackId] = Field(default_factory=dict)
    scope: team.ScopeSettings = team.ScopeSettings()
    quiet: team.QuietSettings = team.QuietSettings()
    language_model: team.LanguageModelSettings = team.LanguageModelSettings()
    datahub: watching.DataHubSettings = watching.DataHubSettings()
    schedule: watching.ScheduleSettings = watching.ScheduleSettings()
    retention: watching.RetentionSettings = watching.RetentionSettings()
    serving: watching.ServingSettings = watching.ServingSettings()
    evidence: watching.EvidenceSettings = watching.EvidenceSettings()
    money: watching.MoneySettings = watching.MoneySettings()
    dbt: DbtSettings = DbtSettings()
    authors: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    warehouse: WarehouseSettings | None = None
    metrics: _Metrics = ()  # `configuration.load` adds those of dbt's semantic manifest.
    health: HealthSettings = HealthSettings()
    policy: watching.PolicySettings = watching.PolicySettings()
    proxies: tuple[watching.ProxySettings, ...] = ()
    leakage: watching.LeakageSettings = watching.LeakageSettings()
    recall: watching.RecallSettings = watching.RecallSettings()

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        seen: set[str] = set()
        for metric in self.metrics:
            if metric.name in seen:
                raise ValueError(f"has two metrics named '{metric.name}'; rename one")
            seen.add(metric.name)
        # An event may list a metric of dbt's, which `doctor` and the bot check once the manifest is read.
        for event in () if self.dbt.semantic_manifest else self.events:
            if unknown := sorted(set(event.metrics) - seen):
                raise ValueError(f"has no metric named '{unknown[0]}', which the event '{event.name}' lists")
        if len({watched.model.casefold() for watched in self.proxies}) < len(self.proxies):
            raise ValueError("names one model in two [[proxies]]; list its protected columns in one")
        return self

    def events_of(self, metric: str) -> tuple[Event, ...]:
        applying = (event for event in self.events if metric in (event.metrics or [metric]))
        return tuple(Event(e.name, e.start, e.end or e.start, e.every, e.expect) for e in applying)


def read_settings(path: Path) -> Settings:
    to_find = "Run `headwater init`, or name the file with --config."
    raw = read_bounded(path, MAX_BYTES, to_shrink="Is it the settings file?", to_find=to_find)
    try:
        text = raw.decode("utf-8-sig")
        if _LONG_KEY.search(text):
            raise HeadwaterError(f"{path} has a key of over {MAX_KEY_PARTS} parts. Is it the settings file?")
        return Settings.model_validate(tomllib.loads(text))
    except UnicodeDecodeError:
        raise HeadwaterError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HeadwaterError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise HeadwaterError(f"{path}: {_problem(error)}") from None
    except ValueError:
        raise HeadwaterError(f"{path} holds a number too long to read. Correct it.") from None


def _problem(error: ValidationError) -> str:
    """Describes the first problem, without the value, which may be a misplaced secret."""
    first = error.errors()[0]
    parts = (f" #{part + 1}" if isinstance(part, int) else f".{part}" for part in first["loc"])
    place = "".join(parts).lstrip(".")
    phrases = {"missing": "is missing", "tuple_type": "must be a list", "model_type": "must be a [section]"}
    said = phrases.get(first["type"]) or first["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{place or 'the file'} {said}{'' if said.endswith('?') else '.'}"
