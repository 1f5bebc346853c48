"""`headwater changes`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from analysis.changes.diff import diff
from headwater.cli.commands.catalogs import from_files
from headwater.cli.commands.output import emit, say, working
from headwater.configuration import load


def run(before: Sequence[Path], after: Sequence[Path], config: Path | None, as_json: bool) -> None:
    configuration = load(config)
    with working("Comparing"):
        changes = diff(from_files(before, configuration), from_files([*before, *after], configuration))
    if as_json:
        emit(
            {
                "changes": [
                    {k: v for k, v in asdict(change).items() if k not in ("baseline", "data_type")}
                    for change in changes
                ]
            }
        )
    else:
        say(*[change.summary for change in changes] or ["No changes."])
