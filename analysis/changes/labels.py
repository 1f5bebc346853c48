"""Changes to who owns an asset, and to its tags and terms."""

from collections.abc import Iterable, Iterator

from analysis.catalog.serving import serving
from analysis.changes import Change, Kind
from analysis.changes.pair import Pair
from analysis.findings.plans import TAG
from analysis.wording import listed


def label_changes(pair: Pair) -> Iterator[Change]:
    before, after = pair.before, pair.after
    had, has = set(before.owners(pair.earlier)), set(after.owners(pair.node))
    if had != has:
        words = f"now owned by {_names(pair, has) or 'nobody'}, not {_names(pair, had) or 'nobody'}"
        yield pair.change(Kind.OWNER_CHANGED, words, None, _joined(had), _joined(has))
    # A model's stage is a tag, and its promotion is reported as that.
    if serving(before, pair.earlier).serving != serving(after, pair.node).serving:
        return
    old, new = before.labels(pair.earlier), after.labels(pair.node)
    names = {column.name.casefold(): column.name for column in after.columns(pair.node)}
    for key in sorted(
        {"", *(column.name.casefold() for column in before.columns(pair.earlier))} & {"", *names}
    ):
        had, has = (side.get(key, set()) - {TAG} for side in (old, new))
        if had != has:
            sides = {"gained": has - had, "lost": had - has}
            moves = [f"{verb} {_names(pair, side)}" for verb, side in sides.items() if side]
            words = f"{f'`{names[key]}` ' if key else ''}{' and '.join(moves)}"
            yield pair.change(Kind.TAG_CHANGED, words, names.get(key), _joined(had), _joined(has))


def _names(pair: Pair, labels: Iterable[str]) -> str:
    return listed(sorted(map(pair.after.name, labels)))


def _joined(labels: Iterable[str]) -> str | None:
    return ", ".join(sorted(labels)) or None
