"""Changes to whether a model serves, and to what it learns from."""

from collections.abc import Iterator

from analysis.catalog.catalog import Catalog
from analysis.catalog.models import known_inputs, previous_version
from analysis.catalog.serving import serving
from analysis.changes import Change, Kind
from analysis.changes.pair import Pair
from analysis.wording import listed

_STATES = {True: "serving", False: "not serving", None: "unknown"}
_BECOMES = {True: "is now serving", False: "is no longer serving", None: "may or may not be serving"}


def model_changes(pair: Pair) -> Iterator[Change]:
    before, after, model = pair.before, pair.after, pair.node
    existed = bool(before.members(model))
    was = serving(before, model).serving if existed else False
    now, rule = serving(after, model)
    if was != now:
        words = _BECOMES[now] + (f" ({rule})" if rule else "")
        yield pair.change(Kind.SERVING_CHANGED, words, None, _STATES[was], _STATES[now])
    earlier = model if existed else previous_version(after, model)
    if earlier is None:
        return
    old, new = _columns(before if existed else after, earlier), _columns(after, model)
    lost, gained = (sorted(old - new), sorted(new - old)) if old and new else ([], [])
    if existed:
        gone, come = pair.upstreams()
        lost, gained = sorted({*lost, *map(before.name, gone)}), sorted({*gained, *map(after.name, come)})
    if lost or gained:
        sides = {"now reads": gained, "no longer reads": lost}
        moves = [f"{verb} `{listed(names)}`" for verb, names in sides.items() if names]
        words = " and ".join(moves) + ("" if existed else f", unlike {after.name(earlier)}")
        yield pair.change(
            Kind.INPUTS_CHANGED, words, None, ", ".join(lost) or None, ", ".join(gained) or None
        )


def _columns(catalog: Catalog, model: str) -> set[str]:
    return {stop.column for stop in known_inputs(catalog, model)}
