"""python -m bench.faults --approvals 1000 --kills 100 --seed 1"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"

from bench.faults.drills import DRILLS, run_drill
from bench.faults.trial import Plan, Trial
from headwater.cli.commands.output import working

_STORM = "storm"


def _log(text: str) -> None:
    print(time.strftime("%X"), text, file=sys.stderr, flush=True)


def _storm(plan: Plan, folder: Path) -> bool:
    """Runs the storm and prints its report. Returns whether it passed."""
    folder.mkdir()
    with working("Starting") as activity:
        report = Trial(plan, folder, activity.tell if sys.stderr.isatty() else _log).run()
    broken = {name: len(found) for name, found in report.violations.items()}
    for title, rows in (("Run", report.counts), ("Faults", report.faults), ("Must be zero", broken)):
        print(title, *(f"{number:>9,}  {name}" for name, number in rows.items()), sep="\n")
    for name, found in report.violations.items():
        if found:
            print(f"{name}: {'; '.join(found[:5])}")
    return not any(broken.values())


def _drills(names: list[str], plan: Plan, folder: Path, at_once: int) -> bool:
    """Runs the drills and prints each verdict as it comes. Returns whether all passed."""
    began, passed = time.monotonic(), 0
    with ExitStack() as stack:
        pool = ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn"))
        stack.callback(pool.shutdown, cancel_futures=True)
        running = {pool.submit(run_drill, name, plan, folder / name): name for name in names}
        for future in as_completed(running):
            verdict = future.result()
            passed += not verdict.violations
            figures = ", ".join(f"{number} {name}" for name, number in verdict.figures.items())
            line = f"{'FAILED' if verdict.violations else 'ok':>9}  {running[future]:<27}{figures}"
            print(line.rstrip(), *verdict.violations, sep="\n" + " " * 13, flush=True)
    print(f"{passed} of {len(names)} drills passed, in {time.monotonic() - began:.0f} seconds", flush=True)
    return passed == len(names)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.faults")
    for name in ("approvals", "kills", "seed", "replicas", "patience"):
        parser.add_argument(f"--{name}", type=int, default=getattr(Plan, name))
    parser.add_argument(
        "--quick", action="store_true", help="a storm without slow faults, and shorter drills"
    )
    parser.add_argument("--logs", type=Path, help="a new folder in which to keep each process's log")
    parts = [*DRILLS, _STORM]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, metavar="NAME", help="%(choices)s")
    parser.add_argument("--at-once", type=int, default=2, help="how many drills run at the same time")
    options = vars(parser.parse_args())
    logs, only, at_once = (options.pop(name) for name in ("logs", "only", "at_once"))
    plan = Plan(**options)
    if min(plan.approvals, plan.replicas) < 2 or at_once < 1:
        parser.error("--approvals and --replicas must be at least 2, and --at-once at least 1")
    if logs:
        logs.mkdir(parents=True)
    passed = True
    with tempfile.TemporaryDirectory(prefix="headwater-faults-") as temporary:
        folder = (logs or Path(temporary)).resolve()
        if drills := [name for name in DRILLS if name in only]:
            passed &= _drills(drills, plan, folder, at_once)
        if _STORM in only:
            passed &= _storm(plan, folder / _STORM)
    return not passed


if __name__ == "__main__":
    sys.exit(main())
