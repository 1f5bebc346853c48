"""`headwater audit`: the release gate."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from analysis.catalog.assets import Ref
from analysis.errors import HeadwaterError
from analysis.graph.names import Names
from analysis.leakage import Rebuild, words
from analysis.leakage.verdicts import Audit, LeakageCheck, unreachable
from headwater.cli.commands.catalogs import CatalogSource
from headwater.cli.commands.output import emit, say, working
from headwater.configuration import Configuration, load
from headwater.scenarios import scenario_of
from queries.leakage import AuditQuery
from queries.query import QueryContext


def run(model: str, files: Sequence[Path], technical: bool, config: Path | None, as_json: bool) -> int:
    with CatalogSource(load(config), files) as source:
        audit = _audit(source, model)
    if as_json:
        emit(to_json(audit))
    else:
        say(f"{words.headline(audit)}.")
        say(f"Verdict: {audit.standing}, settled by {words.ROUTES[audit.route]}.")
        for check in audit.checks:
            plain = filter(None, (words.plain(check), words.fix(check)))
            say("", *(words.technical(check) if technical else plain))
        if audit.remarks:
            say("", *audit.remarks)
    return audit.standing.gate.value


def examine(
    source: CatalogSource, view: QueryContext, name: str, rebuild: Callable[[Names, str], Rebuild | None]
) -> Audit:
    """Audits the named model. It stores nothing, so no card follows."""
    uses_records = not source.files and source.configuration.has_database
    query = AuditQuery(view.names.one(name).urn, source.configuration.leakage, rebuild, uses_records)
    return query.answer(view)


def to_json(audit: Audit) -> dict[str, object]:
    verdict = {"verdict": audit.standing, "route": audit.route, "exit_code": audit.standing.gate.value}
    evidence = {"checks": list(map(_as_json, audit.checks)), "remarks": audit.remarks}
    return {"model": asdict(audit.model), **verdict, **evidence, "markdown": words.document(audit)}


def _as_json(check: LeakageCheck) -> dict[str, object]:
    fields = asdict(check)
    return {
        "verdict": fields.pop("standing"),
        **fields,
        "plain": words.plain(check),
        "technical": words.technical(check),
    }


def _audit(source: CatalogSource, name: str) -> Audit:
    """Audits against DataHub itself where it can, as a version is often registered just before its gate."""
    configuration = source.configuration
    if source.files:
        view = source.view()
    elif configuration.environment.datahub_gms_url or configuration.settings.datahub.url:
        from headwater.cli.commands.audit_reading import read_for_audit
        from headwater.clients import build_datahub

        datahub = build_datahub(configuration)
        try:
            with working("Reading DataHub"):
                names = read_for_audit(
                    datahub, name, configuration.leakage.post_outcome, configuration.serving
                )
        except HeadwaterError as error:
            return Audit(Ref("", name), (unreachable(str(error)),))
        view = source.context(names)
    else:
        view = source.mirrored()
    return examine(source, view, name, partial(_rebuild_here, configuration))


def _rebuild_here(configuration: Configuration, names: Names, model: str) -> Rebuild | None:
    if (scenario := scenario_of(configuration, names, model)) is None:
        return None
    from headwater.cli.commands.audit_features import rebuild_scenario

    return rebuild_scenario(scenario)
