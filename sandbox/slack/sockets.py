"""Socket Mode: the open connections, and one envelope's trip to one of them and back."""

import asyncio
import json
import secrets
import threading
import uuid
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.websockets import WebSocket, WebSocketDisconnect

from sandbox.slack.directory import APP, Json

MOST_CONNECTIONS = 10
_CUT: Json = {}


@dataclass(eq=False)
class _Connection:
    loop: asyncio.AbstractEventLoop
    outbox: asyncio.Queue[Json] = field(default_factory=asyncio.Queue)
    leaving: bool = False

    def send(self, frame: Json) -> None:
        self.loop.call_soon_threadsafe(self.outbox.put_nowait, frame)


class Sockets:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tickets: set[str] = set()
        self._open: list[_Connection] = []
        self._awaited: dict[str, Future[Json]] = {}
        self._sent = 0
        self._is_blocked = False

    @property
    def count(self) -> int:
        """Connections that are open and have not been told to go."""
        with self._lock:
            return sum(not connection.leaving for connection in self._open)

    def invite(self, origin: str) -> str:
        ticket = secrets.token_urlsafe(16)
        self._tickets.add(ticket)
        return f"ws{origin.removeprefix('http')}/link?ticket={ticket}"

    def disconnect(self, reason: str) -> None:
        with self._lock:
            for connection in self._open:
                connection.leaving = True
                connection.send({"type": "disconnect", "reason": reason, "debug_info": {"host": "sandbox"}})

    def block(self, is_blocked: bool = True) -> None:
        """Cut the connections and refuse new ones, as a firewall would. The Web API still works."""
        with self._lock:
            self._is_blocked = is_blocked
            for connection in self._open if is_blocked else ():
                connection.leaving = True
                connection.send(_CUT)

    def exchange(self, envelope: Json, seconds: float) -> Json:
        """Send an envelope and return the ack's payload. Raises ConnectionError or TimeoutError."""
        envelope_id = str(uuid.uuid4())
        answer: Future[Json] = Future()
        with self._lock:
            candidates = [connection for connection in self._open if not connection.leaving] or self._open
            if not candidates:
                raise ConnectionError
            self._awaited[envelope_id] = answer
            self._sent += 1
            candidates[self._sent % len(candidates)].send({"envelope_id": envelope_id, **envelope})
        try:
            return answer.result(seconds)
        finally:
            with self._lock:
                self._awaited.pop(envelope_id, None)

    async def serve(self, socket: WebSocket) -> None:
        if (ticket := socket.query_params.get("ticket", "")) not in self._tickets or self._is_blocked:
            await socket.close()
            return
        self._tickets.remove(ticket)
        # Listed before the handshake ends, so that a client whose connect() has returned is reachable.
        connection = _Connection(asyncio.get_running_loop())
        self._enlist(connection)
        writer = asyncio.create_task(self._write(socket, connection, accepted := asyncio.Event()))
        try:
            await socket.accept()
            accepted.set()
            while (frame := await socket.receive())["type"] == "websocket.receive":
                self._acknowledge(frame.get("text") or "")
        finally:
            writer.cancel()
            with self._lock:
                if connection in self._open:
                    self._open.remove(connection)

    def _enlist(self, connection: _Connection) -> None:
        with self._lock:
            if len(self._open) >= MOST_CONNECTIONS:
                connection.send({"type": "disconnect", "reason": "too_many_websockets"})
                return
            self._open.append(connection)
            hello = {"type": "hello", "num_connections": len(self._open), "connection_info": {"app_id": APP}}
            connection.send(hello | {"debug_info": {"host": "sandbox", "approximate_connection_time": 18060}})

    @staticmethod
    async def _write(socket: WebSocket, connection: _Connection, accepted: asyncio.Event) -> None:
        await accepted.wait()
        # The client may hang up between two frames; the reader notices and tidies up.
        with suppress(WebSocketDisconnect, RuntimeError):
            while True:
                frame = await connection.outbox.get()
                if frame is not _CUT:
                    await socket.send_text(json.dumps(frame))
                if frame is _CUT or frame.get("reason") in ("link_disabled", "too_many_websockets"):
                    await socket.close()
                    return

    def _acknowledge(self, text: str) -> None:
        try:
            ack = json.loads(text)
        except ValueError:
            return
        with self._lock:
            if isinstance(ack, dict) and (answer := self._awaited.pop(str(ack.get("envelope_id")), None)):
                answer.set_result(ack["payload"] if isinstance(ack.get("payload"), dict) else {})
