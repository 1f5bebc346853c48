"""`headwater audit-features`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from analysis.leakage import FeatureVerdict, Rebuild, Rebuilt
from analysis.leakage.verdicts import LeakageVerdict
from analysis.wording import count
from headwater.cli.commands.output import pick, show, working
from headwater.extras import require_audit

_WORDS = {
    FeatureVerdict.CONFIRMED: "leak confirmed",
    FeatureVerdict.NEEDS_REVIEW: "needs review",
    FeatureVerdict.INSUFFICIENT_METADATA: "could not be evaluated",
    FeatureVerdict.CLEAR_FOR_RELEASE: "clear",
}


def run(scenario: Path, as_json: bool) -> int:
    with working("Reading the files") as status:
        rebuild = rebuild_scenario(scenario, partial(status.count, "Rebuilding"))
    files = [{"path": name, "bytes": size, "sha256": digest} for name, size, digest in rebuild.files]
    result = {"features": list(map(_as_json, rebuild.features)), "files": files, "remarks": rebuild.remarks}
    show(as_json, result, *_lines(rebuild))
    return max(LeakageVerdict(feature.verdict).gate.value for feature in rebuild.features)


def rebuild_scenario(path: Path, progress: Callable[[int, int], None] = lambda done, total: None) -> Rebuild:
    """Rebuilds a scenario's features. `progress` is told how many are done, and of how many."""
    require_audit()
    from connectors.tables.scenarios import read_scenario

    scenario = read_scenario(path)
    from analysis.leakage.rebuild.retest import retest

    rebuild = retest(scenario.decisions, scenario.histories, scenario.rule, progress)
    return replace(rebuild, files=scenario.files, remarks=(*rebuild.remarks, *scenario.remarks))


def _as_json(feature: Rebuilt) -> dict[str, object]:
    return {
        **pick(feature, "name", "baseline_auc", "observed_auc", "rebuilt_auc"),
        "advantage_lost": feature.lost and dict(zip(("value", "low", "high"), feature.lost, strict=True)),
        **pick(feature, "excluded_records", "changed_values", "decisions", "verdict", "reason"),
    }


def _lines(rebuild: Rebuild) -> Iterator[str]:
    from analysis.leakage.rebuild.learner import CONFIDENCE

    for feature in rebuild.features:
        yield f"{feature.name}: {_WORDS[feature.verdict]}"
        yield f"  {feature.reason}"
        if feature.lost and feature.changed_values:
            lost, low, high = feature.lost
            excluded = count(feature.excluded_records, "record")
            yield (
                f"  AUC {feature.baseline_auc:.3f} without it, {feature.observed_auc:.3f} as observed, "
                f"{feature.rebuilt_auc:.3f} rebuilt with {excluded} excluded."
            )
            yield f"  Advantage lost: {lost:.3f} ({CONFIDENCE:.0%} interval {low:.3f} to {high:.3f})."
        elif feature.lost:
            yield f"  AUC {feature.baseline_auc:.3f} without it, {feature.observed_auc:.3f} with it."
    yield ""
    yield from rebuild.remarks
    for name, size, digest in rebuild.files:
        yield f"{name}: {count(size, 'byte')}, SHA-256 {digest}"
