"""What a rebuild of the features adds to the checks on the catalog."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from analysis.catalog.assets import Ref
from analysis.leakage import FeatureVerdict, Rebuilt
from analysis.leakage.verdicts import CheckMethod, LeakageCheck, LeakageVerdict


def with_rebuild(
    checks: Sequence[LeakageCheck], measured: Sequence[Rebuilt], hosts: Mapping[str, Ref]
) -> list[LeakageCheck]:
    """Settle undecided checks with the rebuild's results, which never overrule an SQL proof."""
    settled = list(checks)
    for rebuilt in measured:
        name, host = rebuilt.name.casefold(), hosts.get(rebuilt.name)
        suspicions = [c for c in settled if c.standing.is_suspect and name in map(str.casefold, c.features)]
        if proved := next((each for each in suspicions if each.standing is LeakageVerdict.CONFIRMED), None):
            settled[settled.index(proved)] = replace(proved, rebuilt=(*proved.rebuilt, rebuilt))
            continue
        standing = LeakageVerdict(rebuilt.verdict)
        if rebuilt.verdict is FeatureVerdict.INSUFFICIENT_METADATA:
            continue
        if not suspicions and (not standing.is_suspect or _is_proved_safe(checks, host)):
            continue
        if suspicions and standing is LeakageVerdict.NEEDS_REVIEW:
            standing = LeakageVerdict.HIGH_CONFIDENCE  # Post-outcome rows reach it, and do change its values.
        for check in suspicions:
            settled.remove(check)
            if rest := tuple(feature for feature in check.features if feature.casefold() != name):
                settled.append(replace(check, features=rest))
        source, path = (suspicions[0].source, suspicions[0].path) if suspicions else ("", ())
        check = LeakageCheck(standing, CheckMethod.REBUILD, rebuilt.reason, host, (rebuilt.name,))
        settled.append(replace(check, source=source, path=path, rebuilt=(rebuilt,)))
    return settled


def _is_proved_safe(checks: Sequence[LeakageCheck], table: Ref | None) -> bool:
    """Tell whether the SQL proof clears every feature of the table that no check names."""
    on_table = [check for check in checks if table and check.table == table]
    return bool(on_table) and all(
        check.route is CheckMethod.SQL_PROOF and (check.features or not check.standing.is_suspect)
        for check in on_table
    )
