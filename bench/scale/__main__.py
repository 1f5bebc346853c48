"""`python -m bench.scale [TABLES...]`: each figure, then its ratio to its peer or baseline."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from bench.scale.catalog import table
from bench.scale.load import acknowledgements
from bench.scale.probes import Figures

Run = dict[str, Figures]


def probe(*arguments: object) -> Figures:
    command = [sys.executable, "-m", "bench.scale.probes", *map(str, arguments)]
    figures: Figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    shown = ", ".join(f"{name} {value:,.4g}" for name, value in figures.items())
    print(f"  {arguments[0]}: {shown}", flush=True)
    return figures


def measure(tables: int, under_load: bool) -> Run:
    print(f"{tables:,} tables", flush=True)
    command = [sys.executable, "-m", "bench.scale.catalog", str(tables)]
    with (
        TemporaryDirectory() as folder,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            run = {"json": probe("download", url, "json"), "msgspec": probe("download", url, "msgspec")}
            run |= {"first": probe("sweep", url, folder), "same": probe("sweep", url, folder)}
            run["bot"] = probe("answers", url, folder, tables)
            run["networkx"] = probe("networkx", tables, run["bot"]["start"])
            assert run["networkx"]["reached"] == run["bot"]["reached"]
            requests.get(f"{url}/change", timeout=60)
            run["changed"] = probe("sweep", url, folder)
            requests.get(f"{url}/change", timeout=60)
            run["event"] = probe("sweep", url, folder, table(tables - 100))
            if under_load:
                print(f"  acknowledgements: {acknowledgements(url, Path(folder), tables)}", flush=True)
        finally:
            server.terminate()
    return run


def ratios(run: Run) -> dict[str, float]:
    bot, peer, first, same = run["bot"], run["networkx"], run["first"], run["same"]
    return {
        "networkx's walk / ours (at least 10)": peer["walk"] / bot["walk"],
        "the whole answer / networkx's walk (at most 1)": bot["answer"] / peer["walk"],
        "the same, from all the hub's columns": bot["whole_table"] / peer["whole_table"],
        "the bot's memory / networkx's graph (at most 0.5)": bot["memory"] / peer["memory"],
        "a sweep's peak / networkx's graph (under 1)": max(first["peak"], run["changed"]["peak"])
        / peer["memory"],
        "a sweep with no change / downloading, with json (at most 1.5)": same["seconds"]
        / run["json"]["seconds"],
        "the same, with msgspec": same["seconds"] / run["msgspec"]["seconds"],
        "the first sweep / downloading, with json (at most 4)": first["seconds"] / run["json"]["seconds"],
        "the first, with msgspec": first["seconds"] / run["msgspec"]["seconds"],
        "reading one table again after an event / the first sweep": run["event"]["seconds"]
        / first["seconds"],
        "a restart / the first sweep (under 0.1)": bot["restart"] / first["seconds"],
    }


def main(sizes: list[int]) -> None:
    runs = [measure(tables, tables == sizes[-1]) for tables in sizes]
    for name in ratios(runs[0]):
        print(f"{name:66}", *(f"{ratios(run)[name]:8.3g}" for run in runs))
    print(f"{sizes[-1]:,} tables / {sizes[0]:,}")
    for probe_name in ("first", "same", "bot"):
        for name in sorted(runs[0][probe_name].keys() - {"start"}):
            print(f"  {probe_name} {name}: {runs[-1][probe_name][name] / runs[0][probe_name][name]:.3g}")


if __name__ == "__main__":
    main([int(text) for text in sys.argv[1:]] or [10_000, 100_000])
