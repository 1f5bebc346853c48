"""The commands that follow lineage."""

from typing import Annotated

import typer
from typer import Argument, Option

from headwater.cli.flags import AsJson, Catalogs, Config, Policies, Warehouse

lineage = typer.Typer()

_Subject = Annotated[str, Argument(help="A URN, a name such as orders or orders.amount, or a metric's name.")]
_Column = Annotated[str | None, Option(help="One column of the asset.")]


@lineage.command()
def reach(
    asset: Annotated[str, Argument(help="A URN, or a name such as orders or orders.amount.")],
    column: _Column = None,
    policy: Policies = None,
    catalog: Catalogs = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """List what a table or column reaches, serving models first."""
    from headwater.cli.commands import reach

    raise typer.Exit(reach.run(asset, column, policy or [], catalog or [], config, as_json))


@lineage.command()
def why(
    subject: Annotated[str, Argument(help="A model, a metric's name, or a table or column.")],
    catalog: Catalogs = None,
    warehouse: Warehouse = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Walk upstream from what moved, and rank the suspects."""
    from headwater.cli.commands import why

    why.run(subject, catalog or [], warehouse, config, as_json)


@lineage.command()
def upstream(
    asset: _Subject,
    column: _Column = None,
    catalog: Catalogs = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Say where an asset, a column or a metric comes from, and how it is computed."""
    from headwater.cli.commands import upstream

    upstream.run(asset, column, catalog or [], config, as_json)


@lineage.command()
def owners(
    asset: _Subject,
    column: _Column = None,
    catalog: Catalogs = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Say who owns an asset, and who owns what it reaches."""
    from headwater.cli.commands import owners

    owners.run(asset, column, catalog or [], config, as_json)


@lineage.command()
def path(
    source: Annotated[str, Argument(help="A URN, or a name such as orders or orders.amount.")],
    end: Annotated[str, Argument(help="The asset, column or metric that it may reach.")],
    catalog: Catalogs = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Say whether one asset or column reaches another: yes, possibly, no or unknown."""
    from headwater.cli.commands import path

    path.run(source, end, catalog or [], config, as_json)
