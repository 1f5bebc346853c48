"""`headwater proxies`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.errors import HeadwaterError
from analysis.frames import Frame
from analysis.proxies.compare import CONFIDENCE
from analysis.proxies.groups import LEAST_ROWS
from analysis.wording import listed, shortened
from connectors.privacy import withholding_cells
from connectors.tables.frames import query_frame, read_frame
from headwater.cli.commands.output import pick, show, working
from headwater.extras import require_audit

if TYPE_CHECKING:
    from analysis.proxies.trial import Result, Trial

_QUERY_SECONDS = 300
_QUERY_ROWS = 1_000_000


@dataclass(frozen=True)
class RowSource:
    file: Path | None
    sql: str | None
    url_env: str | None

    def read(self, names: Sequence[str]) -> Frame:
        if self.file and not self.sql and not self.url_env:
            return read_frame(self.file, names)
        if self.file or not self.sql or not self.url_env:
            raise HeadwaterError("Give either a file, or --sql together with --url-env.")
        if not (url := os.environ.get(self.url_env)):
            # Its text is not repeated, since people paste the URL itself here, password and all.
            raise HeadwaterError("The variable that --url-env names is not set. Put the database URL in it.")
        from headwater.engines import warehouse_engine

        engine = warehouse_engine(url, Path.cwd(), self.url_env)
        try:
            return query_frame(engine, self.sql, timeout_seconds=_QUERY_SECONDS, max_rows=_QUERY_ROWS)
        finally:
            engine.dispose()


def run(
    source: RowSource,
    protected: Sequence[str],
    features: Sequence[str],
    added: Sequence[str],
    references: Sequence[str],
    label: str | None,
    as_json: bool,
) -> None:
    require_audit()
    reference = dict(map(_reference, references))
    typed = [*protected, *features, *added, *([label] if label else [])]
    with working("Reading the data") as status, withholding_cells():
        wanted = [*typed, *(name for text in typed for name in text.split(","))]
        frame = source.read(wanted)
        has_header = any(frame.find(name.strip()) for name in wanted)
        protected, features, added = (
            _columns(frame, texts, has_header) for texts in (protected, features, added)
        )
        from analysis.proxies.trial import trial

        tried = trial(
            frame,
            protected=protected,
            features=features,
            added=added,
            reference=reference,
            label=label,
            progress=partial(status.count, "Measuring"),
        )
    answer = {
        "results": [_as_json(result) for result in tried.results],
        "too_small": [{"attribute": group.attribute, "group": group.name} for group in tried.too_small],
        "task": tried.task and asdict(tried.task),
        "remarks": tried.remarks,
    }
    show(as_json, answer, *_lines(tried))


def _reference(text: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.partition("="))
    if not name or not value:
        raise HeadwaterError(f"--reference takes COL=VALUE, such as sex=male, not {text!r}.")
    return name, value


def _columns(frame: Frame, texts: Sequence[str], has_header: bool) -> list[str]:
    """Finds the named columns. One that the data lacks is refused, as measuring without it would mislead."""
    split = [[text] if frame.find(text) else text.split(",") for text in texts]
    names = [name.strip() for parts in split for name in parts if name.strip()]
    # Where none of the names is found, the first line may be a person's row, and is not listed.
    if has_header and (absent := [name for name in names if not frame.find(name)]):
        present = listed([shortened(name, 60) for name in frame.names], 40)
        raise HeadwaterError(f"The data has no column named {absent[0]!r}. Its columns are {present}.")
    return [frame.require(name) for name in names]


def _as_json(result: "Result") -> dict[str, object]:
    return {
        "attribute": result.group.attribute,
        "group": result.group.name,
        "against": result.group.against,
        **pick(result, "rows", "auc_before", "auc_after"),
        "change": result.change and asdict(result.change),
        **pick(result, "moved", "strong"),
        "causes": [asdict(cause) for cause in result.causes],
    }


def _lines(tried: "Trial") -> Iterator[str]:
    for result in tried.results:
        group, change = result.group, result.change
        line = f"{group.attribute} = {group.name} against {group.against}: "
        line += f"AUC {_step(result.auc_before, result.auc_after)}"
        if change:
            interval = f"{CONFIDENCE:.0%} interval {change.low:+.3f} to {change.high:+.3f}"
            line += f" ({change.value:+.3f}; {interval})"
            line += ", easier to rebuild" if result.moved else ", no rise to report"
        yield line + (", a strong proxy" if result.strong else "")
        for cause in result.causes:
            if cause.confirmed:
                also = f" (and {listed(cause.left_out_with)})" if cause.left_out_with else ""
                yield f"  Cause: {cause.feature}. Without it{also} the AUC is {cause.auc_without:.3f}."
        if result.moved and not any(cause.confirmed for cause in result.causes):
            yield "  No single added feature accounts for it."
    if task := tried.task:
        accuracy = _step(task.accuracy_before, task.accuracy_after)
        auc = _step(task.auc_before, task.auc_after)
        yield f"Predicting {task.label}: accuracy {accuracy}, AUC {auc}"
    if tried.too_small:
        names = ", ".join(f"{group.attribute} = {group.name}" for group in tried.too_small)
        yield f"Too small to measure (under {LEAST_ROWS} rows): {names}"
    yield from tried.remarks


def _step(before: float | None, after: float) -> str:
    return f"{after:.3f}" if before is None else f"{before:.3f} to {after:.3f}"
