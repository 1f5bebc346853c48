"""Who and what exists in the workspace: the app, the people (named by role), groups and channels."""

from dataclasses import dataclass
from typing import Any

from sandbox.slack.errors import NotPossible

Json = dict[str, Any]

TEAM = "T0SANDBOX"
TEAM_NAME = "Sandbox"
TEAM_DOMAIN = "sandbox"
PARTNER_TEAM = "T0PARTNER"
APP = "A0HEADWATER"
BOT = "B0HEADWATER"
BOT_USER = "U0HEADWATER"

APPROVER = "U0APPROVER"
SECOND_APPROVER = "U0DATALEAD"
MEMBER = "U0ANALYST"
EXTERNAL = "U0PARTNER"

CHANNEL = "C0DATAALERTS"
OTHER_CHANNEL = "C0GENERAL"
FINANCE_CHANNEL = "C0FINANCE"
ML_CHANNEL = "C0MLALERTS"

DATA_TEAM = "S0DATATEAM"
ML_TEAM = "S0MLTEAM"


@dataclass(frozen=True)
class User:
    id: str
    handle: str
    name: str
    team: str = TEAM

    @property
    def email(self) -> str:
        return f"{self.handle}@example.com"

    def as_json(self, *, with_email: bool, deleted: bool = False) -> Json:
        profile = {"real_name": self.name, "display_name": self.name, "team": self.team}
        if self.id == BOT_USER:
            profile |= {"bot_id": BOT, "api_app_id": APP}
        elif with_email and self.team == TEAM:  # No scope reveals an external person's address.
            profile["email"] = self.email
        return {
            "id": self.id,
            "team_id": self.team,
            "name": self.handle,
            "real_name": self.name,
            "deleted": deleted,
            "is_bot": self.id == BOT_USER,
            "is_restricted": False,
            "is_ultra_restricted": False,
            "tz": "UTC",
            "profile": profile,
        }


@dataclass(frozen=True)
class Channel:
    id: str
    name: str
    members: frozenset[str]
    topic: str = ""

    @property
    def is_im(self) -> bool:
        return self.id.startswith("D")


@dataclass(frozen=True)
class Group:
    id: str
    handle: str
    name: str
    members: tuple[str, ...]


def dm(user: str) -> str:
    """The id of the conversation between a person and the bot."""
    return f"D{user[1:]}"


PEOPLE = {
    user.id: user
    for user in (
        User(APPROVER, "oncall", "On-call (approver)"),
        User(SECOND_APPROVER, "datalead", "Data lead (approver)"),
        User(MEMBER, "analyst", "Analyst (member)"),
        User(EXTERNAL, "partner", "Partner (external)", PARTNER_TEAM),
    )
}
USERS = PEOPLE | {BOT_USER: User(BOT_USER, "headwater", "Headwater")}
GROUPS = (
    Group(DATA_TEAM, "data-team", "Data team", (APPROVER, MEMBER)),
    Group(ML_TEAM, "ml-team", "ML team", (SECOND_APPROVER,)),
)
CHANNELS = {
    channel.id: channel
    for channel in (
        Channel(CHANNEL, "data-alerts", frozenset(USERS), "What changed upstream, and what it puts at risk"),
        Channel(FINANCE_CHANNEL, "finance", frozenset(USERS) - {EXTERNAL}, "Revenue and its reports"),
        Channel(ML_CHANNEL, "ml-alerts", frozenset(USERS) - {EXTERNAL}, "Models and their features"),
        Channel(OTHER_CHANNEL, "general", frozenset(PEOPLE) - {EXTERNAL}, "Headwater is not in this channel"),
        *(Channel(dm(user), "directmessage", frozenset({user, BOT_USER})) for user in PEOPLE),
    )
}


def person(user: str) -> User:
    if user not in PEOPLE:
        raise NotPossible(f"There is no person {user!r}. Choose one of {', '.join(PEOPLE)}.")
    return PEOPLE[user]


def channel_of(user: str, channel: str) -> Channel:
    """A conversation that this person can see."""
    name = person(user).name
    if channel not in CHANNELS or user not in CHANNELS[channel].members:
        raise NotPossible(f"{name} is not in a conversation {channel!r}.")
    return CHANNELS[channel]
