"""The commands that say how things stand now."""

from typing import Annotated, Literal

import typer
from typer import Argument

from headwater.cli.flags import AsJson, Catalogs, Config

standing = typer.Typer()


@standing.command()
def status(
    name: Annotated[str, Argument(help="A dashboard, table, column, model or metric: a URN or a name.")],
    catalog: Catalogs = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Say whether an asset can be trusted right now, or how a metric is doing."""
    from headwater.cli.commands import status

    status.status(name, catalog or [], config, as_json)


@standing.command("list")
def listing(
    topic: Annotated[Literal["leaking", "restricted", "recalled", "late"], Argument(help="What to list.")],
    asset: Annotated[str | None, Argument(help="Narrow the list to this asset: a URN or a name.")] = None,
    catalog: Catalogs = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """List the models that leak, use a restricted attribute or are recalled, or the tables that are late."""
    from analysis.status.listing import Topic
    from headwater.cli.commands import status

    status.listing(Topic(topic), asset, catalog or [], config, as_json)
