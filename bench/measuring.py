"""Checks measurements and proofs against real `dbt build`s of generated shops, and times a measurement.

`check` measures each deploy from dbt's manifests before it is built, `changes` from DataHub's files after.
`why` explains incidents in which five models were edited. It needs dbt, from `make dbt`.

Run as `python -m bench.measuring [--seed S] [--deploys N] [--incidents N] [--rows N] [--show]`.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from bench.measuring_builds import Database
from bench.measuring_cases import Scratch, deploy, incident, run_cases
from bench.measuring_cost import report_cost
from bench.measuring_scores import is_first, score_deploys, standings, wrongly_ruled_out


def report_deploys(cases, scratch):
    """Prints each command's figures, and says whether all that it reported is exact."""
    errors = []
    for command in ("check", "changes"):
        score = score_deploys(cases, command, scratch)
        print(f"\n`{command}`, on {len(cases)} deploys")
        for kind, reported in score.reported.items():
            print(f"  Reported {kind}s that are exact: {_share(score.exact[kind], reported)}")
        print(f"  Edits to tables and views that are measured: {_share(score.with_figures, score.edits)}")
        for (kind, reason), times in sorted(score.refusals.items()):
            print(f"  Not measured, {times} × {kind}: {reason}")
        print(*(f"  WRONG {error}\n" for error in score.errors), sep="", end="")
        errors += score.errors
    return not errors


def report_incidents(cases, shows_misses):
    """Prints how the culprits are ranked, and says whether none is ruled out."""
    listed = fmean(len(standings(case, True) | standings(case, False)) for case in cases)
    print(f"\n`why`, on {len(cases)} incidents, with {listed:.1f} of five edited models listed as suspects")
    print(f"  {'Culprit first':<24}{'by reverting':<22}by the rule of thumb")
    groups = {"all": cases, "all with a whole chain": [case for case in cases if not case.without_sql]}
    for case in cases:
        groups.setdefault(case.after.increment or "restated", []).append(case)
    for case in cases:
        groups.setdefault(case.scenario, []).append(case)
    for name, some in groups.items():
        firsts = (sum(is_first(case, command) for case in some) for command in ("why", "rule of thumb"))
        print("  {:<24}{:<22}{}".format(name, *(_share(first, len(some)) for first in firsts)))
    for title, of_culprits in (("Culprits", True), ("Innocents", False)):
        found = Counter(each["standing"] for case in cases for each in standings(case, of_culprits).values())
        print(f"  {title}: {', '.join(f'{times} {name}' for name, times in found.most_common())}")
    cleared = [case.after.prefix + name for case in cases for name in wrongly_ruled_out(case)]
    print(f"  Culprits wrongly ruled out: {len(cleared)}", *cleared)
    for case in cases if shows_misses else ():
        if not is_first(case, "why") or any(
            s["standing"] == "unknown" for s in standings(case, True).values()
        ):
            print(f"== {case.after.prefix} {case.scenario}, {case.after.increment}: {sorted(case.culprits)}")
            print(*case.answers["why"]["moved"])
            for each in case.answers["why"]["suspects"]:
                print(
                    f"  {each['summary'][:80]}: {each['standing']} {each['restores']} {each['reason'] or ''}"
                )
    return not cleared


def _share(part, whole):
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deploys", type=int, default=15)
    parser.add_argument("--incidents", type=int, default=9)
    parser.add_argument("--rows", type=int, default=1_000_000, help="payments for the timing, or 0 for none")
    parser.add_argument("--show", action="store_true", help="print the incidents whose cause is not proved")
    options, started = parser.parse_args(), time.monotonic()
    scratch, is_right = Scratch(options.seed), True
    deploys = [deploy(options.seed, n, scratch, "duckdb") for n in range(options.deploys)]
    incidents = [incident(options.seed, n, scratch, "duckdb") for n in range(options.incidents)]
    if deploys or incidents:
        with TemporaryDirectory() as folder:
            run_cases(deploys + incidents, Database(Path(folder)), options.seed)
    if deploys:
        is_right &= report_deploys(deploys, scratch)
    if incidents:
        is_right &= report_incidents(incidents, options.show)
    if options.rows:
        report_cost(options.seed, options.rows)
    print(f"\nSeed {options.seed}, {time.monotonic() - started:.0f} s")
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
