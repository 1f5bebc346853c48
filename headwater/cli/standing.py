"""The commands that say how things stand now."""

import typer

standing = typer.Typer()
