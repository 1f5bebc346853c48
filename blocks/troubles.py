"""Says that DataHub, a metric or a model is not being watched, and that it is again."""

from collections.abc import Sequence

from analysis.wording import listed
from blocks import impact, kit
from blocks.kit import Json

_BEGUN = {
    "unswept": "cannot be read, so no change in it is being seen",
    "locked_out": "refuses Headwater’s token, so no change in it is being seen",
    "unreadable": "cannot be read, so it is not being watched",
    "no_data": "has no data for its latest period",
    "unplaced": "is not tied to one asset in DataHub, so its alerts will have no suspects",
    "unmeasured": "cannot be measured for proxies",
}
_ENDED = {
    "unswept": "is being read again, and what changed meanwhile is reported now",
    "locked_out": "accepts Headwater’s token again, and what changed meanwhile is reported now",
    "unreadable": "is being read again",
    "no_data": "has data again",
    "unplaced": "is now tied to its asset",
    "unmeasured": "is being measured for proxies again",
}


def notice(begun: Sequence[tuple[str, str, str]], ended: Sequence[tuple[str, str]]) -> Json:
    """Each is a kind of trouble and a name; one that has begun also has its cause."""
    lines = [
        kit.line(kit.emoji("warning"), kit.bold(f" {name}"), f" {_BEGUN[kind]}. ", *kit.worded(cause))
        for kind, name, cause in begun
    ]
    lines += [
        kit.line(kit.emoji("large_green_circle"), kit.bold(f" {name}"), f" {_ENDED[kind]}.")
        for kind, name in ended
    ]
    said = [
        *(f"{name} {_BEGUN[kind]}" for kind, name, _ in begun),
        *(f"{name} {_ENDED[kind]}" for kind, name in ended),
    ]
    return kit.message(
        f"{listed(said)}.",
        lambda room: [kit.rich(line) for line in impact.with_rest(lines[:room], len(lines))],
        10,
    )
