"""Replays the requests that DataHub's own smoke tests send to a real server, and expects the same replies."""

import json
import re

import pytest

FILTER = "It scrolls with a filter, which Headwater never sends: that would hide older model versions."
SEARCH_DETAILS = "It expects facets or tracing in a scroll's reply, which Headwater does not ask for."
DEFAULT_ASPECTS = (
    "It expects the aspects that the server adds to a new dataset; Headwater creates no dataset."
)
PATCH_DEFAULTS = "It expects the empty fields that a PATCH fills in; Headwater sends no PATCH."
NOT_APPLICABLE = {
    "aspects": {7: PATCH_DEFAULTS},
    "entities": {
        7: FILTER,
        8: FILTER,
        9: SEARCH_DETAILS,
        10: SEARCH_DETAILS,
        12: DEFAULT_ASPECTS,
        **dict.fromkeys((13, 14, 15, 16), PATCH_DEFAULTS),
    },
    "exceptions": {},
    "structured_properties": {},
}


def without(node, ignored, path="root"):
    """The JSON less the ignored paths, with its lists in one order, as DataHub compares it."""
    if isinstance(node, dict):
        paths = {key: f"{path}['{key}']" for key in node}
        kept = (key for key in node if not any(re.search(pattern, paths[key]) for pattern in ignored))
        return {key: without(node[key], ignored, paths[key]) for key in sorted(kept)}
    if isinstance(node, list):
        return sorted((without(item, ignored, f"{path}[{n}]") for n, item in enumerate(node)), key=str)
    return float(node) if type(node) is int else node


@pytest.mark.parametrize("name", NOT_APPLICABLE)
def test_the_local_datahub_answers_as_the_real_one(shared, api, name):
    steps = json.loads((shared / "data" / "datahub_api" / f"{name}.json").read_text())
    disagreements = {}
    for number, step in enumerate(steps):
        request, expected = step["request"], step.get("response", {})
        method = request.get("method", "post").upper()
        # The steps that do not apply are sent too, since later ones build on what they write.
        reply = api.send(method, request["url"], request.get("json"), **request.get("params", {}))
        ignored = expected.get("exclude_regex_paths", [])
        if reply.status_code not in expected.get("status_codes", (200, 201, 202, 204)) or (
            "json" in expected and without(reply.json(), ignored) != without(expected["json"], ignored)
        ):
            disagreements[number] = f"{request['description']}: {reply.status_code} {reply.text}"
    assert steps and list(disagreements) == list(NOT_APPLICABLE[name]), "\n".join(
        map(str, disagreements.items())
    )
