"""The commands that audit a model, its SQL or its data, and their flags."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from headwater.cli.flags import AsJson, Catalogs, Config

audits = typer.Typer()


@audits.command()
def proxies(
    protected: Annotated[list[str], Option(help="Protected columns, with commas or repeated.")],
    features: Annotated[list[str], Option(help="The model's features, likewise.")],
    file: Annotated[Path | None, Argument(help="A CSV, TSV or Parquet file with one row per person.")] = None,
    added: Annotated[list[str] | None, Option(help="Features to try on top, likewise.")] = None,
    reference: Annotated[
        list[str] | None, Option(help="COL=VALUE: the group to compare with.", show_default="the largest")
    ] = None,
    label: Annotated[str | None, Option(help="The two-valued column that the model predicts.")] = None,
    sql: Annotated[str | None, Option(help="A query, in place of the file.")] = None,
    url_env: Annotated[str | None, Option(help="The variable that holds the warehouse's URL.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure how well a model's features give away each protected group."""
    from headwater.cli.commands import proxies

    source = proxies.RowSource(file, sql, url_env)
    proxies.run(source, protected, features, added or [], reference or [], label, as_json)


@audits.command()
def scan_sql(
    path: Annotated[Path, Argument(help="A SQL file, a folder of them, or a dbt project.")],
    post_outcome_table: Annotated[
        list[str],
        Option(help="A table whose rows can arrive after the decision, or TABLE:COLUMN. Repeatable."),
    ],
    available_column: Annotated[str, Option(help="When one of its rows became known.")] = "available_at",
    prediction_column: Annotated[
        list[str] | None,
        Option(help="When the decision is made. Repeatable.", show_default="prediction_time"),
    ] = None,
    label_column: Annotated[
        list[str] | None, Option(help="An output that is meant to hold the outcome. Repeatable.")
    ] = None,
    key: Annotated[
        list[str] | None, Option(help="TABLE:COLUMN[,COLUMN]: no two rows agree on these. Repeatable.")
    ] = None,
    not_null: Annotated[
        list[str] | None, Option(help="TABLE:COLUMN[,COLUMN]: these are never null. Repeatable.")
    ] = None,
    append_only: Annotated[
        list[str] | None, Option(help="A merged table in which no row is ever replaced. Repeatable.")
    ] = None,
    dialect: Annotated[str | None, Option(help="Such as duckdb, postgres, snowflake or bigquery.")] = None,
    as_json: AsJson = False,
) -> None:
    """Prove that no row from after the decision reaches the output. Exits 0, 2 (unchecked) or 3 (leak)."""
    from headwater.cli.commands import scan_sql

    decisions, labels = prediction_column or ["prediction_time"], label_column or []
    declared = (key or [], not_null or [], append_only or [])
    raise typer.Exit(
        scan_sql.run(
            path, post_outcome_table, available_column, decisions, labels, dialect, as_json, *declared
        )
    )


@audits.command()
def audit_features(
    scenario: Annotated[
        Path, Argument(help="A JSON file that names the decisions and the features' history.")
    ],
    as_json: AsJson = False,
) -> None:
    """Rebuild each feature as of each decision, retrain, and rank by advantage lost. Exits 0, 2 or 3."""
    from headwater.cli.commands import audit_features

    raise typer.Exit(audit_features.run(scenario, as_json))


@audits.command()
def audit(
    model: Annotated[str, Argument(help="A model version, or a group for its newest.")],
    catalog: Catalogs = None,
    technical: Annotated[bool, Option("--technical", help="Give the evidence in technical words.")] = False,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Trace a model's features back and look for target leakage. Exits 0, 2 or 3."""
    from headwater.cli.commands import audit

    raise typer.Exit(audit.run(model, catalog or [], technical, config, as_json))


@audits.command()
def recall(
    asset: Annotated[str, Argument(help="The source that was bad: a URN or a name.")],
    start: Annotated[str, Option("--from", help="The first bad day or time, in ISO 8601.")],
    end: Annotated[str | None, Option("--to", help="The last one.", show_default="still bad")] = None,
    catalog: Catalogs = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Say which deployments learned from a source while it was bad. Writes nothing."""
    from headwater.cli.commands import recall

    recall.run(asset, start, end, catalog or [], config, as_json)


@audits.command()
def interlock(
    deployment: Annotated[str, Argument(help="Its URN or its name.")],
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Ask whether a unit may arm. Exits 0 if so, and 3 if it is recalled or that cannot be told."""
    from headwater.cli.commands import interlock

    raise typer.Exit(interlock.run(deployment, config, as_json))
