"""Turns each watched model's settings into a measurement that runs outside the bot's process."""

import logging
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from analysis.proxies import Recording, Study
from connectors.privacy import withholding_cells
from headwater.extras import require_audit
from headwater.settings.watching import ProxySettings
from headwater.subprocesses import run_in_subprocess

log = logging.getLogger(__name__)


def measure(
    declared: ProxySettings,
    folder: Path,
    stopping: threading.Event,
    version: str,
    inputs: Sequence[str],
    earlier: Sequence[Recording],
) -> Study | None:
    work = partial(_study, declared, folder, version, inputs, earlier)
    return run_in_subprocess(work, declared.timeout_minutes, stopping)


@withholding_cells()
def _study(
    declared: ProxySettings, folder: Path, version: str, inputs: Sequence[str], earlier: Sequence[Recording]
) -> Study:
    require_audit()
    from analysis.proxies.study import study
    from connectors.tables.frames import query_frame, read_frame
    from headwater.engines import warehouse_arguments, warehouse_engine, warehouse_url

    named = inputs or declared.features
    needed = {*named, *declared.protected, *(name for recording in earlier for name in recording.features)}
    if declared.file:
        frame = read_frame(folder / declared.file, needed if named else None)
    else:
        url, seconds = warehouse_url(declared), 60 * declared.timeout_minutes
        engine = warehouse_engine(url, folder, "Its URL", warehouse_arguments(declared, folder))
        frame = query_frame(engine, declared.sql or "", timeout_seconds=seconds, max_rows=declared.max_rows)
    protected = {name.casefold() for name in declared.protected}
    ignored = {name.casefold() for name in declared.ignore}
    features = named or [name for name in frame.names if name.casefold() not in protected]
    return study(
        frame,
        version=version,
        protected=declared.protected,
        features=[name for name in features if name.casefold() not in ignored],
        earlier=earlier,
        reference=declared.reference,
        progress=lambda done, total: log.info("Measuring %s for proxies: %d of %d.", version, done, total),
    )
