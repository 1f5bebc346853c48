"""The sandbox listens on loopback and nowhere else."""

from contextlib import AbstractContextManager

from starlette.types import ASGIApp

from connectors.listening import listen

HOST = "127.0.0.1"


def serve(app: ASGIApp, port: int = 0) -> AbstractContextManager[str]:
    """Gives the app's URL while it runs. Port 0 takes any free port."""
    return listen(app, HOST, port)
