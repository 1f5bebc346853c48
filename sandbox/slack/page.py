"""Serves the web page: its static files, what one person can see, and that person's actions."""

import hashlib
import json
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from sandbox.slack.controls import holder
from sandbox.slack.delivery import Ack
from sandbox.slack.directory import APPROVER, BOT_USER, PEOPLE, TEAM_NAME, USERS, Json
from sandbox.slack.elements import options_of
from sandbox.slack.files import image_type
from sandbox.slack.interactions import Interactions
from sandbox.slack.webapi import json_response
from sandbox.slack.workspace import NotPossible

STATIC = Path(__file__).with_name("static")
_POLICY = "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"


class Page:
    def __init__(self, people: Interactions, panel: ASGIApp | None, reachable: Callable[[], bool]) -> None:
        self._workspace = people.workspace
        self._people = people
        self._has_panel = panel is not None
        self._reachable = reachable
        self.routes: list[BaseRoute] = [
            Route("/", self._index),
            Route("/archives/{channel}/{message}", self._index),
            Route("/files/{file}/{name:path}", self._download),
            Route("/page/state", self._state),
            Route("/page/act", self._act, methods=["POST"]),
            Mount("/static", StaticFiles(directory=STATIC)),
        ]
        if panel is not None:
            self.routes.append(Mount("/story", panel))

    async def _index(self, _request: Request) -> Response:
        return FileResponse(STATIC / "index.html", headers={"Content-Security-Policy": _POLICY})

    async def _download(self, request: Request) -> Response:
        file = self._workspace.files.get(request.path_params["file"])
        if file is None or file.completed_at is None:
            return PlainTextResponse("There is no such file.", 404)
        headers = {"X-Content-Type-Options": "nosniff"}
        # Anything but an image is a download: an uploaded HTML file must not run as this page.
        if not (kind := image_type(file)):
            headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
        return Response(file.content, headers=headers, media_type=kind or "application/octet-stream")

    async def _state(self, request: Request) -> Response:
        """Return everything one person sees, or 204 if it is still the version the page has."""
        user = request.query_params.get("user", "")
        with self._workspace.lock:
            state = self._seen_by(user if user in PEOPLE else APPROVER)
            version = hashlib.sha256(json.dumps(state).encode()).hexdigest()[:16]
            headers = {"Cache-Control": "no-store"}
            if version == request.query_params.get("version"):
                return Response(status_code=204, headers=headers)
            return json_response(state | {"version": version}, headers=headers)

    def _seen_by(self, user: str) -> Json:
        return {
            "me": user,
            "bot": BOT_USER,
            "team": TEAM_NAME,
            "command": self._people.command_name,
            "shortcuts": self._people.shortcuts_of(user),
            "reachable": self._reachable(),
            "panel": self._has_panel,
            "users": {member.id: member.name for member in USERS.values()},
            "groups": {
                group.id: {"handle": group.handle, "mine": user in group.members}
                for group in self._workspace.groups.values()
            },
            "channels": [
                {
                    "id": channel.id,
                    "name": USERS[BOT_USER].name if channel.is_im else channel.name,
                    "topic": channel.topic,
                    "is_im": channel.is_im,
                    "messages": self._workspace.seen_by(user, channel.id),
                }
                for channel in self._workspace.channels.values()
                if user in channel.members
            ],
            "modals": self._workspace.modals[user],
            "home": self._workspace.homes.get(user),
        }

    async def _act(self, request: Request) -> Response:
        if not request.headers.get("content-type", "").startswith("application/json"):
            return json_response({"ok": False, "error": "Send JSON."}, 415)
        try:
            ack = await run_in_threadpool(self._perform, await request.json())
        except (NotPossible, ValueError) as error:
            return json_response({"ok": False, "error": str(error)}, 400)
        errors = ack.body.get("errors") if ack.ok or ack.error == "invalid_input" else None
        options = options_of(ack.body) if ack.ok else []
        return json_response({"ok": ack.ok, "error": ack.error, "errors": errors, "options": options})

    def _perform(self, action: Json) -> Ack:
        match action:
            case {"do": "type", "user": str(user), "text": str(text), "channel": str(channel)}:
                return self._type(user, text, channel, str(action.get("thread_ts") or "") or None)
            case {
                "do": "click",
                "user": str(user),
                "on": str(surface),
                "block_id": str(block_id),
                "action_id": str(action_id),
                "values": dict(values),
            }:
                target = self._surface(user, surface)
                block_id = holder(target.get("blocks", []), block_id, action_id, action.get("value"))
                return self._people.click(
                    user, target, action_id, option=action.get("option"), block_id=block_id, entered=values
                )
            case {"do": "submit", "user": str(user), "values": dict(values)}:
                return self._people.submit(user, values)
            case {"do": "suggest", "user": str(user), "block_id": str(block_id), "text": str(text)}:
                return self._people.suggest(user, block_id, text)
            case {"do": "shortcut", "user": str(user), "name": str(name)}:
                return self._people.shortcut(user, name)
            case {"do": "close", "user": str(user), "everything": bool(everything)}:
                return self._people.close(user, everything=everything)
            case {"do": "open_home", "user": str(user)}:
                return self._people.open_home(user)
        raise NotPossible("That is not something the page can do.")

    def _type(self, user: str, text: str, channel: str, thread_ts: str | None) -> Ack:
        if not text.startswith("/"):
            return self._people.say_and_wait(user, text, channel, thread_ts)[1]
        name, *rest = text.split(maxsplit=1)
        if name != self._people.command_name:
            return Ack(False, error="unknown_command")
        return self._people.command(user, "".join(rest), channel, thread_ts)

    def _surface(self, user: str, key: str) -> Json:
        """Return a view by its id, or a message by its `ts`, which is unique across this workspace."""
        with self._workspace.lock:
            for view in (*self._workspace.modals.get(user, []), self._workspace.homes.get(user)):
                if view and view["id"] == key:
                    return deepcopy(view)
            for channel in self._workspace.channels:
                if message := self._workspace.find(channel, key, user):
                    return deepcopy(message) | {"channel": channel}
        raise NotPossible("That message or view is gone.")
