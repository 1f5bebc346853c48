"""`headwater audit`: the release gate."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from analysis.assets import Ref
from analysis.catalog import Catalog
from analysis.errors import HeadwaterError
from analysis.graph import Graph
from analysis.leakage import words
from analysis.leakage.audit import Auditor
from analysis.leakage.verdicts import Audit, Check, doubted, unreachable
from analysis.models import version_of
from analysis.names import Names
from connectors.dbt.variants import variants
from headwater.commands import catalogs
from headwater.commands.output import emit, say
from headwater.configuration import Configuration, load
from headwater.scenarios import scenario_of


def run(model: str, files: Sequence[Path], technical: bool, config: Path | None, as_json: bool) -> int:
    audit = _audit(model, files, load(config))
    if as_json:
        verdict = {"verdict": audit.standing, "route": audit.route, "exit_code": audit.standing.gate.value}
        evidence = {"checks": list(map(_as_json, audit.checks)), "remarks": audit.remarks}
        emit({"model": asdict(audit.model), **verdict, **evidence, "markdown": words.document(audit)})
    else:
        say(
            f"{words.headline(audit)}.", f"Verdict: {audit.standing}, settled by {words.ROUTES[audit.route]}."
        )
        for check in audit.checks:
            say(
                "",
                *(
                    words.technical(check)
                    if technical
                    else filter(None, (words.plain(check), words.fix(check)))
                ),
            )
        if audit.remarks:
            say("", *audit.remarks)
    return audit.standing.gate.value


def _as_json(check: Check) -> dict[str, object]:
    fields = asdict(check)
    return {
        "verdict": fields.pop("standing"),
        **fields,
        "plain": words.plain(check),
        "technical": words.technical(check),
    }


def _audit(name: str, files: Sequence[Path], configuration: Configuration) -> Audit:
    """A version is often registered just before its gate, so DataHub itself is read where it can be."""
    stale = None
    if files:
        names = Names(Graph(catalogs.from_files(files, configuration)))
    elif configuration.environment.datahub_gms_url or configuration.settings.datahub.url:
        from connectors.datahub.sweep import sweep
        from headwater.clients import build_datahub

        datahub = build_datahub(configuration)
        try:
            assets = sweep(datahub, {}).changed.values()
        except HeadwaterError as error:
            return Audit(Ref("", name), (unreachable(str(error)),))
        names = Names(Graph(Catalog(assets, configuration.serving)))
    else:
        snapshot = catalogs.snapshot(configuration)
        names, stale = snapshot.names, snapshot.error
    model, rebuild, leaked = version_of(names.graph.catalog, names.one(name).urn), None, None
    if not files and configuration.has_database:
        from headwater.engines import own_database
        from ledger import audits

        with own_database(configuration) as database, database.read() as connection:
            _, leaked = audits.known(connection, audits.of_model(connection, model))
    if scenario := scenario_of(configuration, names, model):
        from headwater.commands.audit_features import rebuild_scenario

        rebuild = rebuild_scenario(scenario)
    return doubted(Auditor(names.graph, configuration.leakage, variants).audit(model, rebuild, leaked), stale)
