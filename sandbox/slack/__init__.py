"""A local Slack: a strict Web API, Socket Mode and signed HTTP delivery, a Python driver and a web page."""

from sandbox.slack.blockkit import check_blocks, check_view
from sandbox.slack.directory import (
    APPROVER,
    CHANNEL,
    DATA_TEAM,
    EXTERNAL,
    FINANCE_CHANNEL,
    GROUP_DM,
    GUEST,
    MEMBER,
    ML_CHANNEL,
    ML_TEAM,
    OTHER_CHANNEL,
    SECOND_APPROVER,
)
from sandbox.slack.local import LocalSlack
from sandbox.slack.workspace import NotPossible

__all__ = [
    "APPROVER",
    "CHANNEL",
    "DATA_TEAM",
    "EXTERNAL",
    "FINANCE_CHANNEL",
    "GROUP_DM",
    "GUEST",
    "MEMBER",
    "ML_CHANNEL",
    "ML_TEAM",
    "OTHER_CHANNEL",
    "SECOND_APPROVER",
    "LocalSlack",
    "NotPossible",
    "check_blocks",
    "check_view",
]
