"""Who and what exists in the workspace: the app, the people (named by role), groups and channels."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

TEAM = "T0SANDBOX"
TEAM_NAME = "Sandbox"
TEAM_DOMAIN = "sandbox"
PARTNER_TEAM = "T0PARTNER"
SIBLING_TEAM = "T0SIBLING"
ENTERPRISE = "E0SANDBOX"
APP = "A0HEADWATER"
BOT = "B0HEADWATER"
BOT_USER = "U0HEADWATER"

APPROVER = "U0APPROVER"
SECOND_APPROVER = "U0DATALEAD"
MEMBER = "U0ANALYST"
GUEST = "U0CONTRACTOR"
EXTERNAL = "U0PARTNER"

CHANNEL = "C0DATAALERTS"
OTHER_CHANNEL = "C0GENERAL"
FINANCE_CHANNEL = "C0FINANCE"
ML_CHANNEL = "C0MLALERTS"
GROUP_DM = "C0GROUPDM"

DATA_TEAM = "S0DATATEAM"
ML_TEAM = "S0MLTEAM"


@dataclass(frozen=True)
class User:
    id: str
    handle: str
    name: str
    team: str = TEAM
    is_guest: bool = False

    @property
    def email(self) -> str:
        return f"{self.handle}@example.com"

    def as_json(self, *, with_email: bool, deleted: bool = False) -> Json:
        profile = {"real_name": self.name, "display_name": self.name, "team": self.team}
        if self.id == BOT_USER:
            profile |= {"bot_id": BOT, "api_app_id": APP}
        elif with_email and self.team != PARTNER_TEAM:  # No scope reveals an external person's address.
            profile["email"] = self.email
        return {
            "id": self.id,
            "team_id": self.team,
            "name": self.handle,
            "real_name": self.name,
            "deleted": deleted,
            "is_bot": self.id == BOT_USER,
            "is_restricted": self.is_guest,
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
    is_private: bool = False

    @property
    def is_im(self) -> bool:
        return self.id.startswith("D")

    @property
    def is_mpim(self) -> bool:
        return self.id == GROUP_DM

    @property
    def kind(self) -> str:
        """Return the word that the channel's scopes are named after, as in `groups:history`."""
        return "im" if self.is_im else "mpim" if self.is_mpim else "groups" if self.is_private else "channels"


@dataclass(frozen=True)
class Group:
    id: str
    handle: str
    name: str
    members: tuple[str, ...]


def dm(user: str) -> str:
    """Return the id of the conversation between a person and the bot."""
    return f"D{user[1:]}"


PEOPLE = {
    user.id: user
    for user in (
        User(APPROVER, "oncall", "On-call (approver)"),
        User(SECOND_APPROVER, "datalead", "Data lead (approver)"),
        User(MEMBER, "analyst", "Analyst (member)"),
        User(GUEST, "contractor", "Contractor (guest)", is_guest=True),
        User(EXTERNAL, "partner", "Partner (external)", PARTNER_TEAM),
    )
}
USERS = PEOPLE | {BOT_USER: User(BOT_USER, "headwater", "Headwater")}
_COLLEAGUES = frozenset(USERS) - {GUEST, EXTERNAL}
GROUPS = (
    Group(DATA_TEAM, "data-team", "Data team", (APPROVER, MEMBER)),
    Group(ML_TEAM, "ml-team", "ML team", (SECOND_APPROVER,)),
)
CHANNELS = {
    channel.id: channel
    for channel in (
        Channel(CHANNEL, "data-alerts", frozenset(USERS), "What changed upstream, and what it puts at risk"),
        Channel(FINANCE_CHANNEL, "finance", _COLLEAGUES, "Revenue and its reports"),
        Channel(ML_CHANNEL, "ml-alerts", _COLLEAGUES, "Models and their features"),
        Channel(OTHER_CHANNEL, "general", _COLLEAGUES - {BOT_USER}, "Headwater is not in this channel"),
        Channel(GROUP_DM, "mpdm-oncall--analyst", frozenset({APPROVER, MEMBER, BOT_USER}), is_private=True),
        *(Channel(dm(user), "directmessage", frozenset({user, BOT_USER})) for user in PEOPLE),
    )
}
