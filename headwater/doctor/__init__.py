"""The checks of `headwater doctor`. They leave nothing behind, and one that fails stops no other."""

from collections.abc import Iterator

from headwater.configuration import Configuration
from headwater.doctor import jobs, slack, sources
from headwater.doctor.checks import Check


def examine(configuration: Configuration) -> Iterator[Check]:
    yield from slack.examine(configuration)
    yield from sources.examine(configuration)
    yield from jobs.examine(configuration)
