"""Validates a scenario file, in Headwater's format or in Hindsight's, which is converted to it."""

import json
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError, model_validator

from analysis.errors import HeadwaterError
from connectors.files.bounded import MIB, read_bounded

MAX_FEATURES = 500
MAX_BYTES = MIB

_one_or_more = BeforeValidator(lambda given: given if isinstance(given, list) else [given])
Name = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]
Names = Annotated[list[Name], _one_or_more, Field(max_length=MAX_FEATURES)]
Share = Annotated[float, Field(ge=0, le=1)]


class DecisionTable(BaseModel, extra="forbid"):
    path: Name
    entity: Name
    time: Name
    label: Name
    split: Name | None = None
    base_features: Names = []
    control: Name | None = None
    trained_on: dict[Name, Name] = {}


class HistoryTable(BaseModel, extra="forbid"):
    path: Name
    time: Name
    entity: Name | None = None
    features: Names = []
    name: Name | None = None
    value: Name | None = None

    @model_validator(mode="after")
    def _is_long_or_wide(self) -> Self:
        if self.name and not self.value:
            raise ValueError("with `name`, give `value` too")
        if self.value and self.features and not self.name:
            raise ValueError("give `value` or `features`, or add `name`")
        return self


class CollapseRule(BaseModel, extra="forbid"):
    minimum_observed_advantage: Share = 0.05
    maximum_advantage_retained: Share = 0.5
    rationale: str = ""


class ControlRule(BaseModel, extra="forbid"):
    minimum_ablation_delta: Share = 0.02
    rationale: str = ""


class _Options(BaseModel):
    collapse_rule: CollapseRule = CollapseRule()
    safe_control_rule: ControlRule = ControlRule()
    train_rows: int | None = None
    test_rows: int | None = None
    categorical: Names = []
    timezone: Name | None = None
    date_order: Literal["dmy", "mdy"] | None = None


class ScenarioSpec(_Options, extra="forbid"):
    decisions: DecisionTable
    history: Annotated[list[HistoryTable], _one_or_more, Field(min_length=1, max_length=MAX_FEATURES)]
    description: str = ""


class _HindsightFile(BaseModel):
    path: Name


class _HindsightColumns(BaseModel):
    entity_id: Name
    prediction_time: Name
    label: Name
    split: Name | None = None
    base_features: Names = []
    safe_feature: Name | None = None
    trained_on: dict[Name, Name] = {}
    entity: Name | None = Field(None, validation_alias=AliasChoices("record_entity_id", "snapshot_entity_id"))
    time: Name = Field(validation_alias=AliasChoices("available_time", "snapshot_time"))
    feature: Name | None = Field(None, validation_alias=AliasChoices("feature_value", "feature"))


class _HindsightAdapter(BaseModel):
    applications: _HindsightFile
    history: _HindsightFile = Field(validation_alias=AliasChoices("feature_records", "feature_snapshots"))
    columns: _HindsightColumns
    sweep_features: Names = []


class _HindsightSpec(_Options):
    point_in_time_adapter: _HindsightAdapter

    def spec(self) -> ScenarioSpec:
        adapter, named = self.point_in_time_adapter, self.point_in_time_adapter.columns
        decisions = DecisionTable(
            path=adapter.applications.path,
            entity=named.entity_id,
            time=named.prediction_time,
            label=named.label,
            split=named.split,
            base_features=named.base_features,
            control=named.safe_feature,
            trained_on=named.trained_on,
        )
        features = list(dict.fromkeys(filter(None, [named.feature, *adapter.sweep_features])))
        history = HistoryTable(
            path=adapter.history.path, entity=named.entity, time=named.time, features=features
        )
        options = {name: getattr(self, name) for name in _Options.model_fields}
        return ScenarioSpec(decisions=decisions, history=[history], **options)


def read_spec(path: Path) -> ScenarioSpec:
    given = _json(path)
    if not isinstance(given, dict) or not given.keys() & {"decisions", "history", "point_in_time_adapter"}:
        raise HeadwaterError(
            f"{path} names no data. A scenario is a JSON object with `decisions` and `history`, "
            "or with Hindsight's `point_in_time_adapter`: see docs/reference/leakage.md."
        )
    try:
        if "point_in_time_adapter" in given:
            return _HindsightSpec.model_validate(given).spec()
        return ScenarioSpec.model_validate(given)
    except ValidationError as error:
        raise HeadwaterError(f"{path}: {_problem(error)}") from None


def _json(path: Path) -> object:
    try:
        return json.loads(read_bounded(path, MAX_BYTES, to_shrink="Name the scenario's JSON file."))
    except json.JSONDecodeError as error:
        raise HeadwaterError(
            f"{path}, line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}. "
            "Correct it, or name the scenario's JSON file."
        ) from None
    except (ValueError, RecursionError):
        raise HeadwaterError(f"{path} is not a JSON file. Save the scenario as JSON in UTF-8.") from None


def _problem(error: ValidationError) -> str:
    # A mistyped key also shows up as a missing one, and the first is the cause.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    key = key.lstrip(".").replace("history[0]", "history")
    match first["type"]:
        case "missing":
            return f"`{key}` is missing. Add it."
        case "extra_forbidden":
            models = (ScenarioSpec, DecisionTable, HistoryTable, CollapseRule, ControlRule)
            last = str(first["loc"][-1])
            close = get_close_matches(last, {name for each in models for name in each.model_fields} - {last})
            advice = f"Did you mean `{close[0]}`?" if close else "See docs/reference/leakage.md."
            return f"`{key}` is not a known key. {advice}"
        case "model_type" | "dict_type":
            return f"`{key}` must be an object, between braces."
        case "string_pattern_mismatch":
            return f"`{key}` is blank. Give it a name."
    return f"`{key}` is not valid. {first['msg'].removeprefix('Value error, ')}."
