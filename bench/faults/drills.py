"""The list of drills, and what every one must end with. A drill injects one fault into a new installation."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from bench.faults import damage, hosts, outages
from bench.faults.installation import Installation
from bench.faults.trial import Plan, StuckError

# The longest come first, so that those that run at the same time end together.
DRILLS: dict[str, Callable[[Installation], None]] = {
    drill.__name__.replace("_", "-"): drill
    for drill in (
        outages.blocked_socket,
        outages.trickling_reply,
        outages.read_only_database,
        hosts.clock_a_year_ahead,
        outages.hung_metrics,
        outages.database_down,
        outages.empty_catalog,
        outages.shrunken_catalog,
        outages.cycling_cursor,
        hosts.clock_set_back,
        damage.truncated_mirror,
        damage.truncated_mirror_at_start,
        damage.deleted_cards,
        damage.refused_edit,
        damage.tag_added_again,
        hosts.oauth_variables,
        hosts.no_database_url,
    )
}


@dataclass(frozen=True)
class Verdict:
    violations: list[str]
    figures: dict[str, int]


def run_drill(name: str, plan: Plan, folder: Path) -> Verdict:
    """Runs a drill on a new installation. `folder` is made, and keeps each process's log."""
    folder.mkdir()
    site = Installation(plan, folder, Random(f"{plan.seed} {name}"))
    with site.deployment:
        site.start_servers()
        try:
            DRILLS[name](site)
            _require_normal_service(site)
        except StuckError as error:
            site.violations.append(str(error))
        site.deployment.revive()  # This notes the processes that have died by themselves.
        site.deployment.stop()
        violations = [*site.violations, *site.channel.violations(), *site.deployment.crashes]
    for process, lines in site.logs().items():
        if tracebacks := sum(line.startswith("Traceback") for line in lines):
            violations.append(f"{process} logged {tracebacks} tracebacks")
    return Verdict(violations, site.figures)


def _require_normal_service(site: Installation) -> None:
    """A new change gets its card and can be approved, all looks healthy, and the ledger verifies."""
    site.revive()
    site.approve_anywhere(site.change())
    site.require_health()
    site.linger(10)
    verified = json.loads(site.deployment.command("ledger", "verify", "--json"))
    site.require(verified["ok"], f"the ledger does not verify: {verified.get('problem')}")
