"""The sections on who is told what, and when."""

from datetime import time
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from analysis.changes import Kind
from analysis.findings import Severity
from headwater.settings.fields import ChannelId, Command, NotNegative, Positive, Section, SlackId, matching

Channel = Annotated[ChannelId, Field(min_length=1)]
Approver = Annotated[
    str,
    matching(
        r"[UWS][A-Z0-9]{2,}|owners",
        'must be a member id such as U012AB3CD, a user group id or "owners", not a name',
    ),
]
Asker = Annotated[
    str,
    matching(
        r"[UWS][A-Z0-9]{2,}|members|guests",
        'must be a member id such as U012AB3CD, a user group id, "members" or "guests", not a name',
    ),
]
Names = tuple[Annotated[str, Field(min_length=1, max_length=500)], ...]


class SlackSettings(Section):
    channel: ChannelId = ""
    approvers: tuple[Approver, ...] = ()
    askers: tuple[Asker, ...] = ("members",)
    command: Command = "/headwater"
    fallback: tuple[SlackId, ...] = ()
    mention_from: Severity | Literal["never"] = Severity.MEDIUM
    shared_channels: tuple[Channel, ...] = ()
    questions_a_minute: PositiveInt = 60


class RouteSettings(Section):
    channel: Channel
    domains: Names = ()
    owners: Names = ()
    tags: Names = ()
    kinds: Names = ()
    severities: tuple[Severity, ...] = ()
    fallback: tuple[SlackId, ...] = ()

    @field_validator("kinds")
    @classmethod
    def _known_kinds(cls, given: Names) -> Names:
        from headwater.features import KINDS

        features = list(dict.fromkeys(kind.facts.feature for kind in KINDS))
        if unknown := [kind for kind in given if kind not in (*features, *Kind)]:
            raise ValueError(f"has no kind '{unknown[0]}'; use {', '.join(features)}, or a kind of change")
        return given


class FilterSettings(Section):
    platforms: Names = ()
    environments: Names = ()
    domains: Names = ()
    names: Names = ()


class ScopeSettings(FilterSettings):
    exclude: FilterSettings = FilterSettings()


class QuietSettings(Section):
    group_minutes: NotNegative | None = None
    max_cards: NonNegativeInt = 5
    settle_minutes: NotNegative = 25
    remind_minutes: NotNegative = 60
    digest_from: Severity | Literal["never"] = Severity.LOW
    digest_at: time = time(9)


class LanguageModelSettings(Section):
    model: str = ""
    timeout_seconds: Positive = 20
    questions: bool = True
    cards: bool = True
