"""python -m bench.faults --approvals 1000 --kills 100 --seed 1"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path


def _log(text: str) -> None:
    print(time.strftime("%X"), text, file=sys.stderr, flush=True)


def main() -> int:
    os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
    from bench.faults.trial import Plan, Trial
    from headwater.commands.output import show_status

    parser = argparse.ArgumentParser(prog="python -m bench.faults")
    for name in ("approvals", "kills", "seed", "replicas", "patience"):
        parser.add_argument(f"--{name}", type=int, default=getattr(Plan, name))
    parser.add_argument("--quick", action="store_true", help="leave out the faults that take long to heal")
    parser.add_argument("--logs", type=Path, help="a new folder in which to keep each process's log")
    options = vars(parser.parse_args())
    logs, plan = options.pop("logs"), Plan(**options)
    if min(plan.approvals, plan.replicas) < 2:
        parser.error("--approvals and --replicas must be at least 2")
    if logs:
        logs.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="headwater-faults-") as folder:
        report = Trial(
            plan, (logs or Path(folder)).resolve(), show_status if sys.stderr.isatty() else _log
        ).run()
    show_status("")
    broken = {name: len(found) for name, found in report.violations.items()}
    for title, rows in (("Run", report.counts), ("Faults", report.faults), ("Must be zero", broken)):
        print(title, *(f"{number:>9,}  {name}" for name, number in rows.items()), sep="\n")
    for name, found in report.violations.items():
        if found:
            print(f"{name}: {'; '.join(found[:5])}")
    return any(broken.values())


sys.exit(main())
