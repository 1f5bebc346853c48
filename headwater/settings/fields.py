"""What the sections are made of."""

import re
from difflib import get_close_matches
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from analysis.metrics import regions


def matching(pattern: str, hint: str) -> AfterValidator:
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


SlackId = Annotated[
    str,
    matching(r"[UWS][A-Z0-9]{2,}", "must be a member id such as U012AB3CD or a user group id, not a name"),
]
ChannelId = Annotated[
    str, matching(r"([CG][A-Z0-9]{2,})?", "must be a channel id such as C012AB3CD, not a name")
]
Command = Annotated[str, matching(r"/[a-z0-9_-]{1,31}", "must be a slash and up to 31 lower-case letters")]
WebUrl = Annotated[str, matching(r"https?://[^\s/]+\S*", "must start with http:// or https://")]
Zone = Annotated[str, AfterValidator(_zone)]
Region = Annotated[str, AfterValidator(regions.checked)]
Positive = Annotated[float, Field(gt=0, le=100_000)]
Rate = Annotated[float, Field(gt=0, lt=1)]
NotNegative = Annotated[float, Field(ge=0, le=100_000)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                close = get_close_matches(key, cls.model_fields, 1)
                known = ", ".join(cls.model_fields)
                hint = f"did you mean {close[0]}?" if close else f"the settings here are {known}"
                raise ValueError(f"has no setting '{key}'; {hint}")
        return given
