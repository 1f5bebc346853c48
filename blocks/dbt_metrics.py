"""Says what stands between dbt's metrics and those that are watched."""

from collections.abc import Sequence

from blocks import kit
from blocks.kit import Json

_HEADING = "Not all of dbt’s metrics are watched as it defines them"


def notice(sentences: Sequence[str]) -> Json:
    heading = kit.line(kit.emoji("warning"), kit.bold(f" {_HEADING}."))
    lines = [kit.worded_line(sentence) for sentence in sentences]
    return kit.message(
        f"{_HEADING}.",
        lambda max_items: [kit.rich(heading, kit.shortlist(lines[:max_items], len(lines)))],
        10,
    )


def all_clear() -> Json:
    return kit.notice(kit.emoji("large_green_circle"), " dbt’s semantic manifest is being read again.")
