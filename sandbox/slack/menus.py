"""External selects: what the app may offer in one, and what a person can then choose."""

from collections.abc import Mapping

from sandbox.slack.directory import Json
from sandbox.slack.workspace import NotPossible

DEFAULT_MIN_QUERY_LENGTH = 3


def external_select(view: Json, block_id: str) -> Json:
    for block in view["blocks"]:
        if block["block_id"] == block_id and block.get("element", {}).get("type") == "external_select":
            return dict(block["element"])
    raise NotPossible(f"There is no external select {block_id!r} in this modal.")


def with_offers(view: Json, offers: Mapping[tuple[str, str], list[Json]]) -> list[Json]:
    """Return the view's blocks, each external select holding the options that the app has offered in it."""
    blocks = []
    for block in view["blocks"]:
        if (element := block.get("element", {})).get("type") == "external_select":
            initial = [element["initial_option"]] if "initial_option" in element else []
            offered = [*offers.get((view["id"], block["block_id"]), []), *initial]
            blocks.append(block | {"element": element | {"options": offered}})
        else:
            blocks.append(block)
    return blocks
