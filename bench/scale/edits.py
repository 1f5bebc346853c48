"""`python -m bench.scale.edits [TABLES...]`: what a change costs on a realistic catalog."""

import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from tempfile import TemporaryDirectory

import requests

from bench.scale.catalog import CHANGED
from bench.scale.probes import Figures, bot, download
from bench.scale.realistic import EDITS

_WATCHES = {"policy": {"packs": ["ecoa"]}}
_EVENTS = 3


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(url: str, folder: str) -> Figures:
    """Times sweeps and events as the bot does them, with their process and the bot's own reloading."""
    figures = {"download": download(url, "msgspec")["seconds"]}
    with bot(url, folder, settings=_WATCHES) as headwater:
        headwater.sweeps_in_subprocess = True

        def sweep(only: list[str] | None = None) -> None:
            headwater.sweep(only)
            assert headwater.mirror.snapshot().swept_at and not headwater.mirror.snapshot().error

        def after_edit(kind: str, count: int, is_event: bool) -> float:
            named = requests.get(f"{url}/edit/{kind}/{count}", timeout=600).json()
            before = headwater.mirror.snapshot().generation
            seconds = timed(lambda: sweep(named if is_event else None))
            assert headwater.mirror.snapshot().generation == before + 1
            return seconds

        figures["first"] = timed(sweep)
        sweep()
        figures["quiet"] = timed(sweep)
        for kind in EDITS:
            figures[f"event {kind}"] = median(after_edit(kind, 1, True) for _ in range(_EVENTS))
        for kind in EDITS:
            figures[f"sweep {kind}"] = after_edit(kind, CHANGED, False)
        headwater.stopping.set()
    return figures


def run(tables: int) -> Figures:
    command = [sys.executable, "-m", "bench.scale.realistic", str(tables)]
    with (
        TemporaryDirectory() as folder,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            assert server.stdout
            figures = measure(server.stdout.readline().strip(), folder)
        finally:
            server.terminate()
    print(
        f"{tables:,} tables, in seconds:",
        {name: round(each, 2) for name, each in figures.items()},
        flush=True,
    )
    return figures


def main(sizes: list[int]) -> None:
    runs = list(map(run, sizes))
    small, large = runs[0], runs[-1]
    print(f"The first sweep / download and decode (at most 2.5): {large['first'] / large['download']:.3g}")
    for kind in EDITS:
        event, sweep = large[f"event {kind}"], large[f"sweep {kind}"]
        print(f"An edit of a {kind}:")
        print(f"  one event, large / small (at most 2): {event / small[f'event {kind}']:.3g}")
        print(f"  one event / a quiet sweep (at most 0.1): {event / large['quiet']:.3g}")
        print(f"  a sweep with up to {CHANGED} / a quiet sweep (at most 1.3): {sweep / large['quiet']:.3g}")


if __name__ == "__main__":
    main([int(text) for text in sys.argv[1:]] or [10_000, 100_000])
