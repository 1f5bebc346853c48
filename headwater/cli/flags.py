"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Config = Annotated[Path | None, Option("--config", help="The settings file.", show_default="headwater.toml")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, Option(help="How to read 01/02/2026.")]
Policies = Annotated[
    list[str] | None,
    Option("--policy", help="A policy pack's id or file, to apply to every model. Repeatable."),
]
Catalogs = Annotated[
    list[Path] | None,
    Option("--catalog", help="A DataHub metadata file to use. Repeat it to load several in order."),
]
Warehouse = Annotated[
    str | None,
    Option("--warehouse", metavar="URL", help="A warehouse in which to run the old and the new SQL."),
]
