"""What goes wrong between the bot and a sandbox server: refusals, lost answers, silences, cut sockets."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from random import Random
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Fault(StrEnum):
    BUSY = "429"
    UNAVAILABLE = "503"
    UNAVAILABLE_AFTER = "503 after commit"
    DROPPED_AFTER = "connection dropped after commit"
    TIMEOUT_AFTER = "timeout after commit"
    REFUSED = "400"


@dataclass(frozen=True)
class Call:
    path: str
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class Dice:
    """Deals faults at a rate, from a shuffled deck, so that even a short run meets every kind."""

    def __init__(self, random: Random, every: int, deck: Mapping[Fault, int]) -> None:
        self._random, self._every, self._deck = random, every, deck
        self._left: list[Fault | None] = []

    def roll(self) -> Fault | None:
        if not self._left:
            faults = [fault for fault, copies in self._deck.items() for _ in range(copies)]
            self._left = [*faults, *[None] * (len(faults) * (self._every - 1))]
            self._random.shuffle(self._left)
        return self._left.pop()


class Unreliable:
    """Wraps a server. `before` chooses a call's fault, and `after` runs between commit and answer."""

    def __init__(
        self,
        app: ASGIApp,
        before: Callable[[Call], Fault | None],
        after: Callable[[Call, Fault | None], None],
    ) -> None:
        self._app, self._before, self._after = app, before, after
        self._sockets: list[asyncio.Future[None]] = []
        self.dealt: Counter[str] = Counter()

    def drop_socket(self) -> bool:
        """Cuts the oldest WebSocket, without the warning that Slack usually sends."""
        for task in self._sockets[:1]:
            task.get_loop().call_soon_threadsafe(task.cancel)
            self.dealt["socket dropped"] += 1
            return True
        return False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            with suppress(ClientDisconnect):
                await self._exchange(scope, receive, send)
        elif scope["type"] == "websocket":
            self._sockets.append(task := asyncio.ensure_future(self._app(scope, receive, send)))
            await asyncio.wait([task])
            self._sockets.remove(task)
        else:
            await self._app(scope, receive, send)

    async def _exchange(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = Call(scope["path"], await Request(scope, receive).body())
        answer: list[Message] = []

        async def replay() -> Message:
            return {"type": "http.request", "body": call.body}

        async def hold(message: Message) -> None:
            answer.append(message)

        if fault := self._before(call):
            self.dealt[fault] += 1
        if fault not in (Fault.BUSY, Fault.UNAVAILABLE, Fault.REFUSED):
            await self._app(scope, replay, hold)
            self._after(call, fault)
        if fault is Fault.TIMEOUT_AFTER:
            await receive()  # Returns when the client gives up.
        elif fault is Fault.DROPPED_AFTER:
            await send(answer[0])  # The server hangs up on an answer that is left unfinished.
        elif fault:
            headers = {"Retry-After": "1"} if fault is Fault.BUSY else {}
            refusal = JSONResponse({"ok": False, "error": "injected"}, int(fault[:3]), headers)
            await refusal(scope, replay, send)
        else:
            for message in answer:
                await send(message)
