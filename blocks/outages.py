"""Says that DataHub, a metric or a model is not being watched, or a job not done, and that it is again."""

from collections.abc import Sequence

from analysis.wording import listed
from blocks import kit
from blocks.kit import Json

_BEGUN = {
    "unswept": "cannot be read, so no change in it is being seen",
    "locked_out": "refuses Headwater’s token, so no change in it is being seen",
    "empty_catalog": "has an empty catalog, so only metrics are being watched",
    "unreadable": "cannot be read, so it is not being watched",
    "no_data": "has no data for its latest period",
    "unplaced": "is not tied to one asset in DataHub, so its alerts will have no suspects",
    "unmeasured": "cannot be measured for proxies",
    "cards_held": "has cards that are held back, and shown nowhere else",
    "clone_unread": "cannot be followed, so edits to Python models, seeds and macros may go unseen",
    "ingestion_stopped": "seems to have stopped, so its tables’ health is unknown",
    "metadata_unread": "cannot be read, so the tables that DataHub has no signal for are not watched",
}
_ENDED = {
    "unswept": "is being read again, and what changed meanwhile is reported now",
    "locked_out": "accepts Headwater’s token again, and what changed meanwhile is reported now",
    "empty_catalog": "has a catalog now",
    "unreadable": "is being read again",
    "no_data": "has data again",
    "unplaced": "is now tied to its asset",
    "unmeasured": "is being measured for proxies again",
    "cards_held": "has no cards held back any more",
    "clone_unread": "is being followed again, and what was merged meanwhile is reported now",
    "ingestion_stopped": "is reporting again. A missed load now gets a card, or is unknown until the next",
    "metadata_unread": "is being read again",
}
_FLAPPING = "This keeps coming back, so its end will be told only after an hour without it."


def notice(
    begun: Sequence[tuple[str, str, str]], ended: Sequence[tuple[str, str]], is_flapping: bool = False
) -> Json:
    """Announces outages, each as a kind and a name. One that has begun also has its cause."""
    return _message(
        [(name, _BEGUN[kind], cause) for kind, name, cause in begun],
        [(name, _ENDED[kind]) for kind, name in ended],
        is_flapping,
    )


def outage(begun: Sequence[tuple[str, str, str]], ended: Sequence[str], is_flapping: bool = False) -> Json:
    """Announces failing jobs, each by its duty. One that has stopped also has what is lost, and the cause."""
    return _message(
        [(name, f"has stopped working, so {loss}", cause) for name, loss, cause in begun],
        [(name, "is working again") for name in ended],
        is_flapping,
    )


def _message(
    begun: Sequence[tuple[str, str, str]], ended: Sequence[tuple[str, str]], is_flapping: bool
) -> Json:
    lines = [
        kit.line(kit.emoji("warning"), kit.bold(f" {name}"), f" {state}. ", *kit.worded(cause))
        for name, state, cause in begun
    ]
    lines += [
        kit.line(kit.emoji("large_green_circle"), kit.bold(f" {name}"), f" {state}.") for name, state in ended
    ]
    note = [kit.line(kit.text(_FLAPPING, italic=True))] if is_flapping else []
    said = [f"{name} {state}" for name, state, *_ in (*begun, *ended)]
    return kit.message(
        f"{listed(said)}.",
        lambda max_items: [kit.rich(line) for line in (*kit.with_rest(lines[:max_items], len(lines)), *note)],
        10,
    )
