"""Replies that arrive a byte at a time."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sandbox.datahub.switches import Switches
from sandbox.serving import HOST


@dataclass
class TrickleBodies:
    """Middleware that acts on `trickle = "body"`."""

    app: ASGIApp
    switches: Switches

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_slowly(message: Message) -> None:
            body, sent = message.get("body", b""), 0
            while self.switches.trickle == "body" and sent < len(body) - 1:
                await send({**message, "body": body[sent : sent + 1], "more_body": True})
                sent += 1
                with suppress(TimeoutError):
                    received = await asyncio.wait_for(receive(), self.switches.trickle_seconds)
                    if received["type"] == "http.disconnect":
                        return
            await send({**message, "body": body[sent:]} if sent else message)

        await self.app(scope, receive, send_slowly)


@contextmanager
def relay(url: str, switches: Switches) -> Iterator[str]:
    """Gives a second URL for the local DataHub at `url`, which also acts on `trickle = "headers"`.

    An ASGI server sends its headers in one piece, so only something in front of it can hold them back.
    """
    closing = threading.Event()

    def copy(source: socket.socket, target: socket.socket, is_reply: bool) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                while data and is_reply and switches.trickle == "headers" and not closing.is_set():
                    target.sendall(data[:1])
                    data = data[1:]
                    closing.wait(switches.trickle_seconds)
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with suppress(OSError), socket.create_connection((HOST, urlsplit(url).port)) as hub:
                threading.Thread(target=copy, args=(self.request, hub, False), daemon=True).start()
                copy(hub, self.request, True)

    with ThreadingTCPServer((HOST, 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_address[1]}"
        finally:
            closing.set()
            server.shutdown()
