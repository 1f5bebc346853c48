"""How often a useless column alarms, and how often a real proxy is found, on samples of the census records.

Run as `python -m bench.proxies FILE [TRIALS]`.
"""

import sys
from pathlib import Path

import numpy as np

from analysis.frames import Frame, NumericColumn
from analysis.proxies.study import study
from connectors.tables.frames import read_frame

FEATURES = ["AGEP", "SCHL", "MAR", "SEX", "CIT", "MIG", "MIL"]
SIZES = (1000, 3000, 10_000)
PROTECTED = ["DIS", "RAC1P"]


def sample(census, rows, random):
    columns = {name: census.column(name).values[rows] for name in (*FEATURES, *PROTECTED, "PUBCOV")}
    kinds = (random.random(len(rows)), random.integers(0, 2, len(rows)), random.integers(0, 200, len(rows)))
    columns["noise"] = kinds[random.integers(3)].astype(float)
    return Frame({name: NumericColumn(values) for name, values in columns.items()})


def rises(frame, features, first):
    found = study(frame, version="2", protected=PROTECTED, features=features, earlier=[first])
    return {proxy.group.attribute for proxy in found.proxies if proxy.since}


def main(path, trials):
    census = read_frame(path, [*FEATURES, *PROTECTED, "PUBCOV"])
    print("rows | groups | random column, same rows | random column, new rows | PUBCOV found, new rows")
    for size in SIZES:
        same = fresh = found = groups = 0
        for seed in range(trials):
            random = np.random.default_rng([size, seed])
            rows = random.permutation(len(census.column("DIS").values))
            then, now = sample(census, rows[:size], random), sample(census, rows[-size:], random)
            first = study(then, version="1", protected=PROTECTED, features=FEATURES).recording
            groups = max(groups, len(first.measurements))
            same += bool(rises(then, [*FEATURES, "noise"], first))
            fresh += bool(rises(now, [*FEATURES, "noise"], first))
            found += "DIS" in rises(now, [*FEATURES, "PUBCOV"], first)
        print(f"{size} | {groups} | {same}/{trials} | {fresh}/{trials} | {found}/{trials}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 30)
