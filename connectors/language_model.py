"""Chat completions from any endpoint that speaks OpenAI's protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from analysis.errors import HeadwaterError

if TYPE_CHECKING:
    from openai import OpenAI

_MOST_CHARACTERS = 2000
_ROOM_TO_REASON = 2000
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
    def __init__(self, options: LanguageModelOptions) -> None:
        self._options = options
        self._reasons = False

    def reply(self, instructions: str, turns: Sequence[str], most_tokens: int) -> str:
        """`turns` alternate between us and the model, and ours are first and last."""
        import openai

        messages = [{"role": "system", "content": instructions}]
        messages += [{"role": "assistant" if n % 2 else "user", "content": t} for n, t in enumerate(turns)]
        # The SDK's errors quote the server, which may quote the key, so none of their text is passed on.
        try:
            content = self._complete(messages, most_tokens).choices[0].message.content or ""
            return content[:_MOST_CHARACTERS].strip()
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

    def _complete(self, messages: Any, most_tokens: int) -> Any:
        """Most servers heed only `max_tokens`. Reasoning models refuse it by name, and a temperature too."""
        import openai

        create, model = self._client.chat.completions.create, self._options.model
        if not self._reasons:
            try:
                return create(model=model, messages=messages, max_tokens=most_tokens, temperature=0)
            except openai.BadRequestError as error:
                if "max_completion_tokens" not in error.message:
                    raise
                self._reasons = True
        return create(model=model, messages=messages, max_completion_tokens=most_tokens + _ROOM_TO_REASON)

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
