"""Chat completions from any endpoint that speaks OpenAI's protocol."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from analysis.errors import HeadwaterError

if TYPE_CHECKING:
    from openai import OpenAI

_MOST_CHARACTERS = 2000
# Tokens allowed on top of the answer's. A model that runs out of them gets the next amount.
_REASONING_TOKENS = (0, 2000, 8000)
# A chat template may open the block itself, and a model may stop without closing it.
_THINKING = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z", re.DOTALL | re.IGNORECASE)
_FIXES = {
    401: "Check OPENAI_API_KEY.",
    403: "Check OPENAI_API_KEY.",
    404: "Check language_model.model and OPENAI_BASE_URL, which usually ends in /v1.",
    429: "Its rate limit or quota is used up.",
}


@dataclass(frozen=True)
class LanguageModelOptions:
    model: str
    base_url: str
    api_key: str = field(default="", repr=False)
    timeout_seconds: float = 20


class LanguageModel:
    """A chat client that adapts its requests to the endpoint's refusals and empty replies."""

    def __init__(self, options: LanguageModelOptions) -> None:
        self._options = options
        self._limit_name = "max_tokens"
        self._takes_temperature = True
        self._reasoning_tokens = 0

    def reply(self, instructions: str, turns: Sequence[str], most_tokens: int) -> str:
        """Ask the model and return its answer without its reasoning. No answer is an error.

        `turns` alternate between us and the model, and ours are first and last.
        """
        import openai

        messages = [{"role": "system", "content": instructions}]
        messages += [{"role": "assistant" if n % 2 else "user", "content": t} for n, t in enumerate(turns)]
        # The SDK's errors quote the server, which may quote the key, so none of their text is passed on.
        try:
            return self._answer(messages, most_tokens)[:_MOST_CHARACTERS].strip()
        except openai.APITimeoutError:
            problem = (
                f"did not answer in {self._options.timeout_seconds:g} s. "
                "Raise language_model.timeout_seconds, or use a faster model."
            )
        except openai.APIConnectionError:
            problem = "could not be reached. Check OPENAI_BASE_URL."
        except openai.APIStatusError as error:
            problem = f"answered HTTP {error.status_code}. {_FIXES.get(error.status_code, 'See its log.')}"
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError):
            problem = "did not answer with a chat completion. Check OPENAI_BASE_URL."
        raise HeadwaterError(f"The language model {problem}")

    def _answer(self, messages: Any, most_tokens: int) -> str:
        for extra in (tokens for tokens in _REASONING_TOKENS if tokens >= self._reasoning_tokens):
            text = _read(self._complete(messages, most_tokens + extra))
            if text:
                self._reasoning_tokens = extra
                return text
            if text is not None:
                raise HeadwaterError("The language model gave an empty reply. Check language_model.model.")
        raise HeadwaterError(
            f"The language model spent {most_tokens + extra:,} tokens without finishing an answer. "
            "Turn its reasoning down, or set language_model.model to another."
        )

    def _complete(self, messages: Any, tokens: int) -> Any:
        """Request a completion, retrying without `max_tokens` or a temperature if either is refused."""
        import openai

        while True:
            options: dict[str, Any] = {self._limit_name: tokens}
            if self._takes_temperature:
                options["temperature"] = 0
            try:
                return self._client.chat.completions.create(
                    model=self._options.model, messages=messages, **options
                )
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                refusal = error.message.lower()
                if "max_tokens" in options and "max_completion_tokens" in refusal:
                    self._limit_name = "max_completion_tokens"
                elif "temperature" in options and "temperature" in refusal:
                    self._takes_temperature = False
                else:
                    raise

    @cached_property
    def _client(self) -> "OpenAI":
        import openai

        return openai.OpenAI(
            base_url=self._options.base_url,
            api_key=self._options.api_key or "none",  # The SDK demands one; a local server ignores it.
            timeout=self._options.timeout_seconds,
            max_retries=0,
            # A redirect would take the evidence to a host that nobody chose.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )


def _read(completion: Any) -> str | None:
    """Extract the answer, or return None if the model was cut off or did nothing but reason."""
    choice = completion.choices[0]
    if choice.finish_reason == "length":
        # Reasoning that the chat template opened has no tag until it ends, so it would pass for an answer.
        return None
    content = choice.message.content or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    text, blocks = _THINKING.subn("", content)
    counts = getattr(completion.usage, "completion_tokens_details", None)
    has_reasoned = (
        blocks
        or getattr(choice.message, "reasoning_content", None)
        or getattr(choice.message, "reasoning", None)
        or getattr(counts, "reasoning_tokens", None)
    )
    return text.strip() or (None if has_reasoned else "")
