"""Reads Slack's main channel, and holds it against what should have been said there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bench.faults.people import Json
from sandbox.slack import LocalSlack
from tests.journeys.world import words

# Posted if Headwater's first reading of DataHub's history comes after the drill's first change.
_HISTORY = re.compile(r"past changes? and \d+ incidents?, from DataHub")


@dataclass
class Channel:
    """Whatever is expected must be said exactly that often, and nothing else may be said."""

    slack: LocalSlack
    _expected: dict[str, int] = field(default_factory=dict)

    def expect(self, pattern: str, times: int = 1) -> None:
        self._expected[pattern] = times

    def saying(self, pattern: str) -> list[Json]:
        return [message for message in self.slack.messages() if re.search(pattern, words(message), re.S)]

    def violations(self) -> Iterator[str]:
        accounted_for = set()
        for pattern, times in self._expected.items():
            found = self.saying(pattern)
            accounted_for |= {message["ts"] for message in found}
            if len(found) != times:
                yield f"“{pattern}” was said {len(found)} times, not {times}"
        for message in self.slack.messages():
            if message["ts"] not in accounted_for and not _HISTORY.search(message["text"]):
                yield f"nothing called for “{message['text'][:200]}”"
