"""`headwater changes`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path

from analysis.catalog.catalog import Catalog
from analysis.changes import Change
from analysis.changes.diff import diff
from analysis.changes.turns import ignored, ignored_sentence
from analysis.clone.nodes import ONLY_IN_THE_BOT, unseen_edits
from analysis.measuring import Measurement, words
from headwater.cli.commands import measured
from headwater.cli.commands.catalogs import from_files
from headwater.cli.commands.output import pick, show, working
from headwater.configuration import load


def run(
    before: Sequence[Path], after: Sequence[Path], warehouse: str | None, config: Path | None, as_json: bool
) -> None:
    configuration = load(config)
    is_measured = measured.is_wanted(configuration, warehouse)
    with working("Comparing"):
        old, new = from_files(before, configuration), from_files([*before, *after], configuration)
        found, parameters = diff(old, new), ignored(old, new)
    measurements = measured.measure(configuration, warehouse, old, new, found) if is_measured else {}
    shown = [field.name for field in fields(Change) if field.compare]
    lines = [*(change.summary for change in found), *_figures(measurements, new)] or ["No changes."]
    unseen = unseen_edits(new, remedy=ONLY_IN_THE_BOT)
    lines += [f"Blind spot: {sentence}" for sentence in unseen]
    result = {
        "changes": [
            {**pick(change, *shown), "measured": measured.as_json(measurements.get(change.urn))}
            for change in found
        ],
        "parameters": list(map(asdict, parameters)),
        "blind_spots": unseen,
    }
    show(as_json, result, *lines, *filter(None, [ignored_sentence(parameters)]))


def _figures(measurements: Mapping[str, Measurement], catalog: Catalog) -> Iterator[str]:
    for urn, found in measurements.items():
        yield f"\n{catalog.name(urn)}: {words.opening(found)}"
        yield from (f"  {line}" for line in words.all_lines(found))
