"""A scenario file and the tables that it names, read into what a rebuild takes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.frames import name_key
from analysis.leakage.rebuild.inputs import Decisions, History, Rule, Unreadable
from connectors.privacy import withholding_cells
from connectors.scenarios.decisions import read_decisions
from connectors.scenarios.histories import read_histories
from connectors.scenarios.shapes import read_layout
from connectors.scenarios.sheets import Reading, locate


@dataclass(frozen=True, eq=False)
class Scenario:
    decisions: Decisions
    histories: tuple[History | Unreadable, ...]
    rule: Rule
    files: tuple[tuple[str, int, str], ...]  # Each input's name, size and SHA-256.
    remarks: tuple[str, ...]


@withholding_cells()
def read_scenario(path: Path) -> Scenario:
    layout = read_layout(path)
    named = [layout.decisions.path, *(table.path for table in layout.history)]
    paths = {name: locate(path, name) for name in named}
    reading = Reading(layout, paths)
    decided = read_decisions(reading)
    histories = read_histories(reading, decided)
    audited = {name_key(history.name) for history in histories}
    if stray := [name for name in layout.decisions.trained_on if name_key(name) not in audited]:
        raise HeadwaterError(
            f"{path}: `trained_on` names {stray[0]!r}, which is not an audited feature. "
            "Each of its keys is a feature of the history, and each value a column of the decisions."
        )
    rule = Rule(
        layout.collapse_rule.minimum_observed_advantage,
        layout.collapse_rule.maximum_advantage_retained,
        layout.safe_control_rule.minimum_ablation_delta,
    )
    files = tuple(_fingerprint(name, file) for name, file in [(path.name, path), *paths.items()])
    decisions = decided.without_control_among(audited)
    return Scenario(decisions, tuple(histories), rule, files, tuple(dict.fromkeys(reading.remarks)))


def _fingerprint(name: str, path: Path) -> tuple[str, int, str]:
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            return name, file.tell(), digest
    except OSError as error:
        raise HeadwaterError(f"{path} cannot be read: {error.strerror}. Check the file.") from None
