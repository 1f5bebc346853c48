"""What differs between two catalogs, once for each table however many twins it has."""

from collections.abc import Callable, Iterable, Iterator

from analysis.catalog import urns
from analysis.catalog.assets import DESCRIPTIVE, AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import known_inputs, previous_version
from analysis.catalog.serving import serving
from analysis.catalog.twins import is_mlflow_input, same_table
from analysis.changes import Change, Kind
from analysis.changes.columns import schema_changes
from analysis.changes.definition import sql_changes
from analysis.changes.endpoints import is_serving_news
from analysis.changes.fit import misfits
from analysis.changes.inherited import regrouped, without_inherited
from analysis.changes.mass import as_last_seen
from analysis.changes.moved_logic import with_moves_told_once
from analysis.changes.pair import Pair
from analysis.changes.turns import without_turns
from analysis.changes.upstreams import with_upstream_changes
from analysis.findings.plans import TAG
from analysis.wording import listed

# Runs come and go with every execution. Groups and deployments show as a change to their model.
_UNWATCHED = DESCRIPTIVE | {AssetType.RUN, AssetType.MODEL_GROUP, AssetType.DEPLOYMENT}

_STATES = {True: "serving", False: "not serving", None: "unknown"}
_BECOMES = {True: "is now serving", False: "is no longer serving", None: "may or may not be serving"}


def diff(
    before: Catalog,
    after: Catalog,
    touched: Iterable[str] | None = None,
    is_relied_on: Callable[[str], bool] = lambda table: False,
) -> list[Change]:
    """Lists the changes between two catalogs. `touched` names the assets that differ, if that is known.

    `is_relied_on` says whether a table may have a reader that lineage does not show, such as a metric.
    """
    if touched is None:
        every = before.assets.keys() | after.assets.keys()
        touched = (urn for urn in every if before.assets.get(urn) != after.assets.get(urn))
    touched = set(touched)
    before, after = without_turns(before, after, touched)
    watched = [
        urn
        for urn in _with_dependants(before, after, touched)
        if urns.entity_type(urn) not in _UNWATCHED and not is_mlflow_input(urn)
    ]
    removed = {before.node(urn) for urn in watched if _is_lost(before, after, urn)}
    changes = [_removal(before, node) for node in removed]
    # What comes back from a soft delete is compared with how it was last seen.
    were_removed = filter(before.is_removed, watched)
    if restored := {urn for urn in were_removed if after.members(urn) and not after.is_removed(urn)}:
        for node in {after.node(urn) for urn in restored}:
            changes.append(Pair(before, after, node, node).change(Kind.ASSET_ADDED, "back in the catalog"))
        before = as_last_seen(before, restored)
    nodes = {after.node(urn) for urn in watched if before.node(urn) not in removed}
    for node in nodes:
        if after.members(node):
            changes += _node_changes(before, after, node)
    changes += misfits(changes, nodes, before, after)
    changes = without_inherited([*changes, *regrouped(changes, before, after)], before, after)
    changes = with_moves_told_once(changes, before, after, is_relied_on)
    return sorted(changes, key=lambda change: (change.urn, change.kind.rank))


def _removal(before: Catalog, node: str) -> Change:
    served = urns.entity_type(node) == AssetType.MODEL and serving(before, node).serving
    words = "removed from the catalog" + (" while serving" if served else "")
    return Change(node, Kind.ASSET_REMOVED, None, None, None, f"{before.name(node)}: {words}")


def _with_dependants(before: Catalog, after: Catalog, touched: set[str]) -> set[str]:
    """Adds the assets whose edges, SQL, tags or inputs are stored on one of the touched entities."""
    held = (asset for catalog in (before, after) for urn in touched if (asset := catalog.assets.get(urn)))
    targets = {edge.target for asset in held for edge in asset.edges}
    readers = {reader for urn in touched for reader in after.query_readers.get(urn, ())}
    parents = {field[0] for urn in touched if (field := urns.split_field(urn))}
    dependants = touched | targets | readers | parents
    if any(is_mlflow_input(urn) or urns.entity_type(urn) == AssetType.DEPLOYMENT for urn in touched):
        dependants |= {urn for urn in after.assets if urns.entity_type(urn) == AssetType.MODEL}
    return dependants


def _is_lost(before: Catalog, after: Catalog, urn: str) -> bool:
    """Tells whether the asset has gone. Of a table's twins, only the first to go counts."""
    was, now = before.assets.get(urn), after.assets.get(urn)
    if was is None or was.removed or (now and not now.removed):
        return False
    twins = [*was.siblings, *(edge.source for edge in was.edges if same_table(*edge))]
    return not any(before.is_removed(twin) for twin in twins)


def _node_changes(before: Catalog, after: Catalog, node: str) -> Iterator[Change]:
    earlier = next((twin for twin in after.twins(node) if before.members(twin)), None)
    pair = Pair(before, after, earlier or node, node)
    if earlier is None:
        yield pair.change(Kind.ASSET_ADDED, "new in the catalog")
    else:
        in_sql = sql_changes(pair)
        structural = [*in_sql, *schema_changes(pair, in_sql)]
        lost = {name.casefold() for change in structural if change.kind.breaks for name in change.affected}
        is_model = urns.entity_type(node) == AssetType.MODEL
        yield from structural if is_model else with_upstream_changes(pair, structural, in_sql)
        yield from (change for change in _label_changes(pair) if (change.column or "").casefold() not in lost)
    if urns.entity_type(node) == AssetType.MODEL:
        yield from _model_changes(pair)


def _label_changes(pair: Pair) -> Iterator[Change]:
    """Compares who owns the asset, and its tags and terms."""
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
    kept = names.keys() & {column.name.casefold() for column in before.columns(pair.earlier)}
    for key in sorted({"", *kept}):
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


def _model_changes(pair: Pair) -> Iterator[Change]:
    """Compares whether a model serves, and what it learns from."""
    before, after, model = pair.before, pair.after, pair.node
    existed = bool(before.members(model))
    was = serving(before, model).serving if existed else False
    now, rule = serving(after, model)
    if was != now and is_serving_news(before, after, model):
        words = _BECOMES[now] + (f" ({rule})" if rule else "")
        yield pair.change(Kind.SERVING_CHANGED, words, None, _STATES[was], _STATES[now])
    earlier = model if existed else previous_version(after, model)
    if earlier is None:
        return
    old, new = _input_names(before if existed else after, earlier), _input_names(after, model)
    lost, gained = (sorted(old - new), sorted(new - old)) if old and new else ([], [])
    if existed:
        gone, come = pair.upstreams()
        lost, gained = sorted({*lost, *map(before.name, gone)}), sorted({*gained, *map(after.name, come)})
    if lost or gained:
        sides = {"now reads": gained, "no longer reads": lost}
        moves = [f"{verb} `{listed(names)}`" for verb, names in sides.items() if names]
        words = " and ".join(moves) + ("" if existed else f", unlike {after.name(earlier)}")
        yield pair.change(Kind.INPUTS_CHANGED, words, None, _joined(lost), _joined(gained))


def _input_names(catalog: Catalog, model: str) -> set[str]:
    return {stop.column for stop in known_inputs(catalog, model)}
