"""`headwater init`."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from analysis.errors import HeadwaterError
from analysis.wording import count
from headwater.cli.commands import init_report
from headwater.cli.commands.output import show
from headwater.configuration import load
from headwater.init.settings_file import with_proposals
from headwater.routes import SLACK_PATH
from headwater.settings import DEFAULT_FILE
from headwater.settings.team import SlackSettings

if TYPE_CHECKING:
    from headwater.init.survey import Survey

MANIFEST_FILE = "slack-manifest.json"
_WITHOUT_A_CATALOG = (
    "So no settings are proposed, and no watch is replayed. Run `headwater init` again once that is mended, "
    "or with --catalog FILE."
)
GROUP_DM_SCOPES = ("mpim:history", "mpim:read")
# The history scopes let the bot look for a post whose outcome it never learned, instead of posting twice.
SCOPES = (
    *("app_mentions:read", "channels:history", "chat:write", "commands", "files:write", "groups:history"),
    *("im:history", "im:write", "users:read", "users:read.email"),
    *("channels:read", "groups:read", "usergroups:read"),
    *GROUP_DM_SCOPES,
)


def run(
    folder: Path,
    url: str | None,
    command: str,
    as_json: bool,
    datahub: str | None = None,
    files: Sequence[Path] = (),
) -> None:
    try:
        SlackSettings(command=command)
    except ValidationError:
        raise HeadwaterError(
            "--command must be a slash and up to 31 lower-case letters, as in /headwater."
        ) from None
    if url and not url.startswith("https://"):
        raise HeadwaterError("--url must start with https://, since Slack delivers to nothing else.")
    if datahub is not None and files:
        raise HeadwaterError("Give only one of --datahub and --catalog.")
    path = folder / DEFAULT_FILE
    is_new = not os.path.lexists(path)
    found, problem = _survey(path, is_new, datahub, files)
    proposals = found.proposals if found else ()
    starter = resources.files("headwater").joinpath("starter.toml").read_text(encoding="utf-8")
    contents = {
        path: with_proposals(starter.replace("/headwater", command), proposals),
        folder / MANIFEST_FILE: json.dumps(manifest(command, url), indent=2) + "\n",
    }
    written = _write_new(folder, contents)
    kept = [str(path) for path in contents if str(path) not in written]
    backtests = found.backtests(load(path), datetime.now(UTC)) if found else []

    source = found.reading.source if found else None
    assets = count(len(found.names.graph.nodes), "asset") if found else ""
    inbound = "SLACK_SIGNING_SECRET" if url else "SLACK_APP_TOKEN (an app-level token with connections:write)"
    result = {"written": written, "kept": kept, "source": source, "problem": problem or None}
    show(
        as_json,
        {**result, **init_report.as_json(proposals, backtests)},
        *(f"Wrote {name}" for name in written),
        *(f"Kept {name}, which exists already" for name in kept),
        f"\nRead {assets} from {source}." if found else f"\n{problem}\n{_WITHOUT_A_CATALOG}",
        *init_report.proposal_lines(proposals, str(path) in written),
        *init_report.backtest_lines(backtests),
        "\nNext:",
        f"1. At https://api.slack.com/apps, create an app from {MANIFEST_FILE} and install it.",
        f"2. Set SLACK_BOT_TOKEN, {inbound},\n   DATAHUB_GMS_URL and DATAHUB_GMS_TOKEN.",
        f"3. Put the channel and the approvers in {DEFAULT_FILE}, and invite the bot to the channel.",
        "4. headwater doctor, then headwater run",
    )


def _survey(
    path: Path, is_new: bool, datahub: str | None, files: Sequence[Path]
) -> "tuple[Survey | None, str]":
    """Returns what the catalog shows, or else why none was read. Only a bad flag or file is an error."""
    from headwater.init import reading

    address = None if datahub is None else reading.checked_address(datahub)
    try:
        configuration = reading.starting_point(path, is_new)
        found = None if files else reading.read_datahub(configuration, address)
    except HeadwaterError as error:
        return None, str(error)
    found = found or reading.read_files(configuration, files)
    if not found.catalog.nodes:
        return None, f"There are no assets in {found.source} yet."
    from headwater.init.survey import survey

    return survey(configuration, found, is_new), ""


def _write_new(folder: Path, contents: Mapping[Path, str]) -> list[str]:
    """Writes the files that do not exist, and returns their names."""
    written = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in contents.items():
            with suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
                file.write(text)
                written.append(str(path))
    except OSError as error:
        raise HeadwaterError(f"Cannot write in {folder}: {error.strerror}.") from None
    return written


def manifest(command: str, url: str | None) -> dict[str, object]:
    from blocks.answers import picker

    def address(key: str) -> dict[str, str]:
        return {key: url.rstrip("/").removesuffix(SLACK_PATH) + SLACK_PATH} if url else {}

    slash_command = {
        "command": command,
        "description": "Ask what a column reaches, or why something moved",
        "usage_hint": "reach orders.amount | why churn | risk | history orders | incident orders",
        "should_escape": False,
        **address("url"),
    }
    shortcut = {
        "name": picker.TITLE,
        "type": "global",
        "callback_id": picker.CALLBACK,
        "description": "Find a table, column, dashboard, model or metric, and ask about it",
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
            "shortcuts": [shortcut],
            "slash_commands": [slash_command],
        },
        "oauth_config": {"scopes": {"bot": SCOPES}},
        "settings": {
            "event_subscriptions": {
                "bot_events": ["app_home_opened", "app_mention", "message.im", "message.mpim"],
                **address("request_url"),
            },
            "interactivity": {
                "is_enabled": True,
                **address("request_url"),
                **address("message_menu_options_url"),
            },
            "socket_mode_enabled": not url,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }
