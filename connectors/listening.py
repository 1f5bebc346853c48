"""Runs an ASGI app in a thread."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from analysis.errors import HeadwaterError


@contextmanager
def listen(app: ASGIApp, host: str, port: int) -> Iterator[str]:
    """Yield the app's URL while it runs. Port 0 takes any free port."""
    try:
        listener = socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        raise HeadwaterError(f"Cannot listen on {host}:{port} ({error}). Choose another port.") from None
    # Accepted connections inherit this; without it every small answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise HeadwaterError("The HTTP server stopped while starting; see the log above.")
            time.sleep(0.01)
        yield f"http://{host}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
        listener.close()
