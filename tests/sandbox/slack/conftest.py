import threading
import time
from contextlib import ExitStack

import pytest
from slack_bolt import App, BoltRequest
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response
from starlette.routing import Route

from sandbox.serving import serve
from sandbox.slack import CHANNEL, LocalSlack


class Rig:
    """A running local Slack, the real SDK pointed at it, and a Bolt app to hang listeners on."""

    def __init__(self, stack, **options):
        self.stack = stack
        self.slack = LocalSlack(**options)
        self.url = stack.enter_context(serve(self.slack.app))
        self.client = self.client_with(self.slack.bot_token)
        self.bolt = App(
            client=self.client, signing_secret=self.slack.signing_secret, process_before_response=True
        )

    def client_with(self, token):
        return WebClient(token, base_url=f"{self.url}/api/", retry_handlers=[])

    def connect(self, mode="socket"):
        if mode == "socket":
            handler = SocketModeHandler(self.bolt, self.slack.app_token, web_client=self.client)
            handler.connect()
            # Closing waits for the SDK's polling threads, which no test needs to sit through.
            self.stack.callback(threading.Thread(target=handler.close, daemon=True).start)
            return self

        async def events(request):
            bolt_request = BoltRequest(body=(await request.body()).decode(), headers=dict(request.headers))
            answer = await run_in_threadpool(self.bolt.dispatch, bolt_request)
            return Response(answer.body, answer.status, answer.first_headers())

        app = Starlette(routes=[Route("/slack/events", events, methods=["POST"])])
        self.slack.request_url = self.stack.enter_context(serve(app)) + "/slack/events"
        return self

    def post(self, *blocks, **arguments):
        """Post as the bot, and return the message as a person finds it."""
        self.client.chat_postMessage(channel=CHANNEL, text="A card", blocks=list(blocks), **arguments)
        return self.slack.messages(thread_ts=arguments.get("thread_ts"))[-1]

    @staticmethod
    def refusal(method, **arguments):
        with pytest.raises(SlackApiError) as raised:
            method(**arguments)
        return raised.value.response

    @staticmethod
    def wait_for(condition):
        deadline = time.monotonic() + 5
        while not condition():
            assert time.monotonic() < deadline, "it did not happen within 5 s"
            time.sleep(0.01)


@pytest.fixture
def start():
    with ExitStack() as stack:
        yield lambda **options: Rig(stack, **options)


@pytest.fixture
def rig(start):
    return start()


@pytest.fixture(params=["socket", "http"])
def mode(request):
    return request.param
