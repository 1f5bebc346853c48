"""What a rebuild of the features adds to the checks on the catalog."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from analysis.catalog.assets import Ref
from analysis.leakage import FeatureVerdict, Rebuilt
from analysis.leakage.verdicts import Check, Route, Standing


def with_rebuild(
    checks: Sequence[Check], measured: Sequence[Rebuilt], hosts: Mapping[str, Ref]
) -> list[Check]:
    """Data settles what SQL could not. It overrules no proof: a history shows only what could have leaked."""
    settled = list(checks)
    for own in measured:
        name, host = own.name.casefold(), hosts.get(own.name)
        about = [c for c in settled if c.standing.is_suspect and name in map(str.casefold, c.features)]
        if proved := next((check for check in about if check.standing is Standing.CONFIRMED), None):
            settled[settled.index(proved)] = replace(proved, rebuilt=(*proved.rebuilt, own))
            continue
        standing = Standing(own.verdict)
        if own.verdict is FeatureVerdict.INSUFFICIENT_METADATA:
            continue
        if not about and (not standing.is_suspect or _is_proved_safe(checks, host)):
            continue
        if about and standing is Standing.NEEDS_REVIEW:
            standing = Standing.HIGH_CONFIDENCE  # Post-outcome rows reach it, and do change its values.
        for check in about:
            settled.remove(check)
            if rest := tuple(feature for feature in check.features if feature.casefold() != name):
                settled.append(replace(check, features=rest))
        source, path = (about[0].source, about[0].path) if about else ("", ())
        settled.append(
            Check(standing, Route.REBUILD, own.reason, host, (own.name,), source, path, None, (own,))
        )
    return settled


def _is_proved_safe(checks: Sequence[Check], table: Ref | None) -> bool:
    """For a feature that no check names."""
    on_table = [check for check in checks if table and check.table == table]
    return bool(on_table) and all(
        check.route is Route.SQL_PROOF and (check.features or not check.standing.is_suspect)
        for check in on_table
    )
