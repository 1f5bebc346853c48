"""Slack's Web API works, but the Socket Mode connection is refused, cut or swallowed."""

import select
import socket
import socketserver
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from pydantic import SecretStr

from analysis.errors import HeadwaterError
from headwater import socket_mode
from sandbox.slack import APPROVER
from tests.journeys.outages import after_runs, notices, running, told
from tests.journeys.world import until


class Relay(socketserver.ThreadingTCPServer):
    """Stands between the bot and the local Slack's WebSocket. It can drop all that follows the handshake."""

    daemon_threads, is_swallowing = True, False

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        self.port = urlsplit(url).port

    def finish_request(self, bot, _):
        with socket.create_connection(("127.0.0.1", self.port)) as slack:
            slack.sendall(bot.recv(65536))
            head = b""
            while not head.endswith(b"\r\n\r\n"):
                head += slack.recv(1)
            bot.sendall(head)
            while data := (source := select.select([bot, slack], [], [])[0][0]).recv(65536):
                if not self.is_swallowing:
                    (slack if source is bot else bot).sendall(data)


@pytest.fixture
def world(make_world, monkeypatch):
    monkeypatch.setattr(socket_mode, "PING_SECONDS", 0.4)
    world = make_world(datahub={"settle_seconds": 0, "events": False})
    world.now = datetime.now(UTC) - timedelta(minutes=10)
    world.sweep(world.shop.catalog())
    environment = {"slack_app_token": SecretStr(world.slack.app_token)}
    world.configuration = replace(
        world.configuration, environment=world.configuration.environment.model_copy(update=environment)
    )
    sockets, relay = world.slack._sockets, world.enter_context(Relay(world.slack_url))
    threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
    world.callback(relay.shutdown)
    invite = sockets.invite
    sockets.invite = lambda _: invite(f"http://127.0.0.1:{relay.server_address[1]}")
    world.faults = {"blocked": sockets.block, "swallowed": lambda on: setattr(relay, "is_swallowing", on)}
    return world


@pytest.mark.parametrize("fault", ["blocked", "swallowed"])
def test_it_refuses_to_start_without_the_connection(world, fault, monkeypatch):
    monkeypatch.setattr(socket_mode, "OPENING_SECONDS", 0.5)
    world.faults[fault](True)
    with pytest.raises(HeadwaterError, match=r"did not open.*firewall") as refusal, running(world, web=True):
        pass
    assert "ticket" not in str(refusal.value)


@pytest.mark.parametrize("fault", ["blocked", "swallowed"])
def test_a_lost_connection_is_one_notice_and_one_on_recovery(world, fault, caplog):
    with running(world, web=True) as vitals:
        assert vitals.readiness().is_ready
        world.faults[fault](True)
        assert "buttons and questions do not work" in told(world, 1)[0]
        assert not vitals.readiness().is_ready and "Socket Mode" in vitals.readiness().checks["slack"]
        world.faults[fault](False)
        told(world, 2)
        until(lambda: vitals.readiness().is_ready)
        after_runs(vitals)
        assert notices(world)[1:] == ["The Socket Mode connection to Slack is working again."]
        assert until(lambda: world.slack.command(APPROVER, "help").ok)
    assert not [record for record in caplog.records if record.name.startswith("slack_")]
