"""Reads a scenario file and the tables that it names into the inputs of a rebuild."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.frames import name_key
from analysis.leakage.rebuild.inputs import CollapseThresholds, Decisions, FeatureHistory, Unreadable
from connectors.privacy import withholding_cells
from connectors.tables.scenarios.decisions import read_decisions
from connectors.tables.scenarios.histories import read_histories
from connectors.tables.scenarios.sheets import ScenarioReader, locate
from connectors.tables.scenarios.spec import read_spec


@dataclass(frozen=True, eq=False)
class Scenario:
    decisions: Decisions
    histories: tuple[FeatureHistory | Unreadable, ...]
    rule: CollapseThresholds
    files: tuple[tuple[str, int, str], ...]  # Each input's name, size and SHA-256.
    remarks: tuple[str, ...]


@withholding_cells()
def read_scenario(path: Path) -> Scenario:
    spec = read_spec(path)
    named = [spec.decisions.path, *(table.path for table in spec.history)]
    paths = {name: locate(path, name) for name in named}
    reader = ScenarioReader(spec, paths)
    parsed = read_decisions(reader)
    histories = read_histories(reader, parsed)
    audited = {name_key(history.name) for history in histories}
    if stray := [name for name in spec.decisions.trained_on if name_key(name) not in audited]:
        raise HeadwaterError(
            f"{path}: `trained_on` names {stray[0]!r}, which is not an audited feature. "
            "Each of its keys is a feature of the history, and each value a column of the decisions."
        )
    rule = CollapseThresholds(
        spec.collapse_rule.minimum_observed_advantage,
        spec.collapse_rule.maximum_advantage_retained,
        spec.safe_control_rule.minimum_ablation_delta,
    )
    files = tuple(_fingerprint(name, file) for name, file in [(path.name, path), *paths.items()])
    decisions = parsed.decisions
    if decisions.control and name_key(decisions.control[0]) in audited:
        decisions = replace(decisions, control=None)  # With a history, it is rebuilt like any feature.
    return Scenario(decisions, tuple(histories), rule, files, tuple(dict.fromkeys(reader.remarks)))


def _fingerprint(name: str, path: Path) -> tuple[str, int, str]:
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            return name, file.tell(), digest
    except OSError as error:
        raise HeadwaterError(f"{path} cannot be read: {error.strerror}. Check the file.") from None
