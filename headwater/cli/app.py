"""The commands and their flags. Each loads its code, and any heavy library, only when it runs."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from analysis.errors import HeadwaterError
from headwater.cli.audits import audits
from headwater.cli.database import storage
from headwater.cli.flags import AsJson, Catalogs, Config, DateOrder, Policies, Warehouse
from headwater.cli.lineage import lineage
from headwater.cli.standing import standing
from headwater.signals import stoppable

app = typer.Typer(
    help="A Slack bot that watches DataHub lineage and business metrics. It writes only what people approve.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(lineage)
app.add_typer(standing)
app.add_typer(audits)
app.add_typer(storage)


@app.command()
def demo(
    port: Annotated[
        int | None, Option(help="The local Slack's port.", show_default="8765, or any free one")
    ] = None,
    catalog: Catalogs = None,
    as_json: AsJson = False,
) -> None:
    """Try the bot against a local Slack and a local DataHub. Needs no account."""
    with stoppable() as stop:
        from headwater.cli.commands import demo

        demo.run(port, catalog or [], as_json, stop)


@app.command()
def init(
    folder: Annotated[Path, Argument(help="Where to write the two files.")] = Path(),
    url: Annotated[
        str | None, Option(help="The bot's public https address, for HTTP instead of Socket Mode.")
    ] = None,
    command: Annotated[str, Option(help="The slash command's name.")] = "/headwater",
    datahub: Annotated[
        str | None,
        Option(metavar="URL", help="DataHub's metadata service, to read.", show_default="DATAHUB_GMS_URL"),
    ] = None,
    catalog: Catalogs = None,
    as_json: AsJson = False,
) -> None:
    """Write a settings file and a Slack app manifest. Given DataHub, propose settings and backtest them."""
    from headwater.cli.commands import init

    init.run(folder, url, command, as_json, datahub, catalog or [])


@app.command()
def run(
    role: Annotated[
        Literal["all", "web", "worker"],
        Option(help="web listens to Slack; worker watches, posts and writes."),
    ] = "all",
    host: Annotated[
        str, Option(help="The address that HTTP listens on. The port is PORT, or 3000.")
    ] = "127.0.0.1",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print what would be posted. Post, write and keep nothing.")
    ] = False,
    local_slack: Annotated[
        bool, Option("--local-slack", help="Try it on your DataHub, read-only, with a local Slack.")
    ] = False,
    log_format: Annotated[
        Literal["text", "json"], Option(envvar="HEADWATER_LOG_FORMAT", help="json is one object a line.")
    ] = "text",
    config: Config = None,
) -> None:
    """Run the bot."""
    if dry_run + local_slack + (role != "all") > 1:
        raise HeadwaterError("Give only one of --dry-run, --local-slack and --role.")
    # Entered first, since loading the libraries takes seconds and a signal may come meanwhile.
    with stoppable() as stop:
        from headwater.cli.commands import run

        trial: run.Trial | None = "dry run" if dry_run else "local Slack" if local_slack else None
        run.run(config, role, host, trial, log_format == "json", stop)


@app.command()
def doctor(config: Config = None, as_json: AsJson = False) -> None:
    """Check the setup and name each fix. Exits 0 (clear), 2 (could not tell) or 3 (something is wrong)."""
    from headwater.cli.commands import doctor

    raise typer.Exit(doctor.run(config, as_json))


@app.command()
def mcp(catalog: Catalogs = None, config: Config = None) -> None:
    """Offer an agent the questions as MCP tools, over standard input and output."""
    from headwater.mcp import server

    server.run(catalog or [], config)


@app.command()
def risk(config: Config = None, as_json: AsJson = False) -> None:
    """Rank the serving models by their chance of an incident in the next 30 days."""
    from headwater.cli.commands import records

    records.risk(config, as_json)


@app.command()
def health(
    asset: Annotated[
        str | None,
        Argument(
            help="A table, or a model or dashboard for those upstream.", show_default="all that are watched"
        ),
    ] = None,
    catalog: Catalogs = None,
    at: Annotated[
        str | None, Option(help="Judge as of this time, such as 2026-03-02T09:00.", show_default="now")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Say which tables are late, had a load of the wrong size, or have tests that started to fail."""
    from headwater.cli.commands import health

    health.run(asset, catalog or [], at, config, as_json)


@app.command()
def history(asset: str, config: Config = None, as_json: AsJson = False) -> None:
    """List an asset's changes, findings and incidents in time order."""
    from headwater.cli.commands import records

    records.show_history(asset, config, as_json)


@app.command()
def unposted(
    name: Annotated[str | None, Argument(help="An asset or a metric.", show_default="all")] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """List the findings that have no card, each with its reason."""
    from headwater.cli.commands import records

    records.unposted(name, config, as_json)


@app.command("import")
def import_file(
    file: Annotated[Path, Argument(help="A CSV file of past changes and incidents.")],
    date_order: DateOrder = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Propose a team's past as precedent, as one card for a person to approve."""
    from headwater.cli.commands import records

    records.import_file(file, date_order, config, as_json)


@app.command()
def changes(
    before: Annotated[list[Path], Option(help="A metadata file. Repeatable.")],
    after: Annotated[list[Path], Option(help="A metadata file to load on top. Repeatable.")],
    warehouse: Warehouse = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Say what differs between two states of a catalog."""
    from headwater.cli.commands import changes

    changes.run(before, after, warehouse, config, as_json)


@app.command()
def check(
    files: Annotated[
        list[Path] | None, Argument(help="BEFORE and AFTER: two dbt manifests, or two metadata files.")
    ] = None,
    before: Annotated[Path | None, Option(help="In place of the first argument.")] = None,
    after: Annotated[Path | None, Option(help="In place of the second argument.")] = None,
    before_project: Annotated[
        Path | None, Option(help="BEFORE's dbt project, if the manifest is not in its target folder.")
    ] = None,
    after_project: Annotated[Path | None, Option(help="The same for AFTER.")] = None,
    policy: Policies = None,
    catalog: Catalogs = None,
    warehouse: Warehouse = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Report on a pull request in Markdown. Exits 0 (clear), 2 (could not tell) or 3 (blocked)."""
    named = [path for path in (before, *(files or ()), after) if path]
    if len(named) != 2:
        raise HeadwaterError("Give two files: the one from before the change, and the one from after it.")
    from headwater.cli.commands import check

    projects = before_project, after_project
    raise typer.Exit(
        check.run(named[0], named[1], policy or [], catalog or [], config, as_json, projects, warehouse)
    )


@app.command()
def anomalies(
    sources: Annotated[
        list[str], Argument(help="CSV or TSV files, gzipped or not, or names of configured metrics.")
    ],
    plot: Annotated[
        bool, Option("--plot", help="Draw them, to the .png, .svg or .pdf named, or anomalies.png.")
    ] = False,
    season: Annotated[Literal["auto", "none", "daily", "weekly"] | None, Option(show_default="auto")] = None,
    direction: Annotated[Literal["both", "up", "down"] | None, Option(show_default="both")] = None,
    sensitivity: Annotated[Literal["low", "normal", "high"] | None, Option(show_default="normal")] = None,
    min_effect: Annotated[
        float | None, Option(min=0, help="The least move that alerts, in the metric's unit.")
    ] = None,
    min_effect_percent: Annotated[
        float | None, Option(min=0, help="The same, in percent of expected.")
    ] = None,
    time_column: Annotated[str | None, Option(help="The column that holds the time.")] = None,
    value_column: Annotated[list[str] | None, Option(help="A column to score. Repeatable.")] = None,
    segment_column: Annotated[str | None, Option(help="Score each of this column's values apart.")] = None,
    timezone: Annotated[
        str | None, Option(help="The zone of times that name none.", show_default="UTC")
    ] = None,
    holidays: Annotated[
        str | None,
        Option(metavar="REGION", help="Such as US or ES-MD, or none.", show_default="the time zone's"),
    ] = None,
    date_order: DateOrder = None,
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Replay a metric's past, to see how often it would have alerted."""
    from connectors.tables.series import SeriesLayout
    from headwater.cli.commands import anomalies
    from headwater.configuration import load

    configuration = load(config)
    zone = timezone or configuration.settings.timezone
    layout = SeriesLayout(time_column, tuple(value_column or ()), segment_column, zone, date_order, decimal)
    effects = {"min_effect": min_effect, "min_effect_percent": min_effect_percent}
    given = {"season": season, "direction": direction, "sensitivity": sensitivity, **effects}
    region = None if holidays is None else anomalies.checked_region(holidays)
    tuning = {name: value for name, value in {**given, "holidays": region}.items() if value is not None}
    anomalies.run(sources, configuration, layout, tuning, plot, as_json)


def main() -> None:
    # Exit 2 means "could not tell" to a script, so a mistyped flag exits 1 like any other error.
    try:
        sys.exit(app(args=sys.argv[1:] or ["--help"], standalone_mode=False))
    except HeadwaterError as error:
        sys.exit(f"Error: {error}")
    except typer.TyperException as error:
        sys.exit(f"Error: {error.format_message()} See --help.")
    except typer.Abort:
        sys.exit(130)
