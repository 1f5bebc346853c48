"""`headwater init`."""

import json
from importlib import resources
from pathlib import Path

from pydantic import ValidationError

from analysis.errors import HeadwaterError
from headwater.cli.commands.output import show
from headwater.routes import SLACK_PATH
from headwater.settings import DEFAULT_FILE
from headwater.settings.team import SlackSettings

MANIFEST_FILE = "slack-manifest.json"
GROUP_DM_SCOPES = ("mpim:history", "mpim:read")
# The history scopes let the bot look for a post whose outcome it never learned, instead of posting twice.
SCOPES = (
    *("app_mentions:read", "channels:history", "chat:write", "commands", "files:write", "groups:history"),
    *("im:history", "im:write", "users:read", "users:read.email"),
    *("channels:read", "groups:read", "usergroups:read"),
    *GROUP_DM_SCOPES,
)


def run(folder: Path, url: str | None, command: str, as_json: bool) -> None:
    try:
        SlackSettings(command=command)
    except ValidationError:
        raise HeadwaterError(
            "--command must be a slash and up to 31 lower-case letters, as in /headwater."
        ) from None
    if url and not url.startswith("https://"):
        raise HeadwaterError("--url must start with https://, since Slack delivers to nothing else.")
    starter = resources.files("headwater").joinpath("starter.toml").read_text(encoding="utf-8")
    contents = {
        folder / DEFAULT_FILE: starter.replace("/headwater", command),
        folder / MANIFEST_FILE: json.dumps(manifest(command, url), indent=2) + "\n",
    }
    kept = [str(path) for path in contents if path.exists()]
    written = [str(path) for path in contents if str(path) not in kept]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in written:
            Path(name).write_text(contents[Path(name)], encoding="utf-8")
    except OSError as error:
        raise HeadwaterError(f"Cannot write in {folder}: {error.strerror}.") from None

    inbound = "SLACK_SIGNING_SECRET" if url else "SLACK_APP_TOKEN (an app-level token with connections:write)"
    show(
        as_json,
        {"written": written, "kept": kept},
        *(f"Wrote {name}" for name in written),
        *(f"Kept {name}, which exists already" for name in kept),
        "\nNext:",
        f"1. At https://api.slack.com/apps, create an app from {MANIFEST_FILE} and install it.",
        f"2. Set SLACK_BOT_TOKEN, {inbound},\n   DATAHUB_GMS_URL and DATAHUB_GMS_TOKEN.",
        f"3. Put the channel and the approvers in {DEFAULT_FILE}, and invite the bot to the channel.",
        "4. headwater doctor, then headwater run",
    )


def manifest(command: str, url: str | None) -> dict[str, object]:
    def address(key: str) -> dict[str, str]:
        return {key: url.rstrip("/").removesuffix(SLACK_PATH) + SLACK_PATH} if url else {}

    slash_command = {
        "command": command,
        "description": "Ask what a column reaches, or why something moved",
        "usage_hint": "reach orders.amount | why churn | risk | history orders | incident orders",
        "should_escape": False,
        **address("url"),
    }
    return {
        "display_information": {
            "name": "Headwater",
            "description": "Watches DataHub lineage and business metrics. Writes only what people approve.",
        },
        "features": {
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "bot_user": {"display_name": "Headwater", "always_online": True},
            "slash_commands": [slash_command],
        },
        "oauth_config": {"scopes": {"bot": SCOPES}},
        "settings": {
            "event_subscriptions": {
                "bot_events": ["app_home_opened", "app_mention", "message.im", "message.mpim"],
                **address("request_url"),
            },
            "interactivity": {"is_enabled": True, **address("request_url")},
            "socket_mode_enabled": not url,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }
