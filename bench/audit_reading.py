"""What `headwater audit` reads of DataHub for one model, beside a sweep.

    python -m bench.audit_reading [TABLES]

The local DataHub holds the demo's credit model and generated tables that have nothing to do with it.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from analysis.catalog.catalog import Catalog, ServingRules
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions
from analysis.leakage.verdicts import Audit
from bench.file_memory import records
from connectors.datahub.client import DataHub, DataHubOptions
from connectors.datahub.sweep import sweep
from connectors.dbt.variants import variants
from headwater.cli.commands.audit_reading import read_for_audit
from sandbox.datahub import LocalDataHub
from sandbox.serving import serve
from sandbox.story.lending import Lending
from sandbox.story.records import model, save

TABLES, MODEL = 3000, "credit_2"


def audited(options: DataHubOptions, read: Callable[[DataHub], Names]) -> tuple[Audit, Counter[str]]:
    """Audits the model, and counts what that takes. The CPU time is the client's alone."""
    replies: list[requests.Response] = []
    with requests.Session() as session:
        session.hooks["response"].append(lambda reply, **_: replies.append(reply))
        start = time.thread_time()
        graph = read(DataHub(options, session)).graph
        audit = Auditor(graph, LeakageOptions(), variants).audit(model(MODEL))
        spent = time.thread_time() - start
    assets = graph.catalog.assets.values()
    return audit, Counter(
        {
            "Requests": len(replies),
            "Entities": len(assets),
            "Entities with columns or lineage": sum(bool(each.columns or each.edges) for each in assets),
            "Kilobytes": sum(reply.raw.tell() for reply in replies) // 1000,
            "CPU milliseconds": round(1000 * spent),
        }
    )


def main(tables: int) -> None:
    hub = LocalDataHub()
    with TemporaryDirectory() as folder:
        hub.load([save([*records(tables), *Lending(False, versions=2).catalog()], Path(folder, "all.json"))])
    hub.settle()
    with serve(hub.app) as url:
        options = DataHubOptions(url, hub.token)
        audit, part = audited(options, lambda datahub: read_for_audit(datahub, MODEL, (), ServingRules()))
        same, whole = audited(options, lambda d: Names(Graph(Catalog(sweep(d, {}).changed.values()))))
    print(
        f"The verdict is {audit.standing}, and the audits are {'equal' if audit == same else 'NOT equal'}.\n"
    )
    print("| | Sweep | Audit | Ratio |\n|---|---|---|---|")
    for name, swept in whole.items():
        print(f"| {name} | {swept:,} | {part[name]:,} | {part[name] / max(swept, 1):.3f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else TABLES)
