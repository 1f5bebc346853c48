"""A local chat-completions endpoint that says what it is scripted to say."""

import asyncio
from dataclasses import dataclass
from typing import Any, Literal

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

ReasoningPlace = Literal["reasoning_content", "content", "opened_by_template", "nowhere"]


@dataclass(frozen=True)
class Asked:
    body: dict[str, Any]
    authorization: str

    @property
    def text(self) -> str:
        return "\n".join(message["content"] for message in self.body["messages"])


class LocalLanguageModel:
    """A scripted language model. Serve `app`, and add /v1 to its URL."""

    def __init__(self, *replies: str | Response) -> None:
        self.replies = list(replies)  # Given in turn, and the last for ever. A response goes out as it is.
        self.delay_seconds = 0.0
        self.failure: int | None = None  # An HTTP status for every request.
        self.reasoning_tokens = 0  # Spent before each reply, out of the request's limit.
        self.reasoning_in: ReasoningPlace = "reasoning_content"
        self.refused: tuple[str, ...] = ()  # Parameters that get a 400, one at a time.
        self.requests: list[Asked] = []
        self.app = Starlette(routes=[Route("/v1/chat/completions", self._complete, methods=["POST"])])

    async def _complete(self, request: Request) -> Response:
        asked = Asked(await request.json(), request.headers.get("authorization", ""))
        self.requests.append(asked)
        if refused := next((name for name in self.refused if name in asked.body), None):
            advice = " Use 'max_completion_tokens' instead." if refused == "max_tokens" else ""
            message = f"Unsupported parameter: '{refused}' is not supported with this model.{advice}"
            return JSONResponse({"error": {"message": message, "param": refused}}, 400)
        reply = self.replies.pop(0) if len(self.replies) > 1 else next(iter(self.replies), "")
        loop = asyncio.get_running_loop()
        began = loop.time()
        # The delay is read anew, so that a test can hold a reply and then let it go.
        while loop.time() - began < self.delay_seconds and not await request.is_disconnected():
            await asyncio.sleep(0.01)
        if self.failure:
            # Real servers quote the key that they refuse.
            return JSONResponse({"error": {"message": f"Refused {asked.authorization}"}}, self.failure)
        if isinstance(reply, Response):
            return reply
        choice = self._choice(reply, asked.body.get("max_tokens") or asked.body["max_completion_tokens"])
        head = {"id": f"chatcmpl-{len(self.requests)}", "object": "chat.completion", "created": 0}
        return JSONResponse({**head, "model": asked.body["model"], "choices": [choice]})

    def _choice(self, reply: str, limit: int) -> dict[str, Any]:
        is_cut_off = limit <= self.reasoning_tokens
        message = {"role": "assistant", "content": "" if is_cut_off else reply}
        thought = "Let me think about that."
        if self.reasoning_tokens and self.reasoning_in == "reasoning_content":
            message["reasoning_content"] = thought
        elif self.reasoning_tokens and self.reasoning_in != "nowhere":
            opening = "<think>" if self.reasoning_in == "content" else ""
            message["content"] = opening + thought + ("" if is_cut_off else f"</think>\n\n{reply}")
        return {"index": 0, "finish_reason": "length" if is_cut_off else "stop", "message": message}
