"""Reads the catalog once, into memory, from DataHub or from metadata files."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import SecretStr, ValidationError

from analysis.catalog.catalog import Catalog
from analysis.errors import HeadwaterError
from analysis.wording import listed
from connectors.datahub.client import DataHub
from connectors.datahub.login import find_login
from connectors.datahub.sweep import sweep
from headwater.cli.commands.catalogs import CatalogSource
from headwater.cli.commands.output import working
from headwater.clients import build_datahub
from headwater.configuration import Configuration, Environment, load
from headwater.settings import Settings

_READ_ONLY = "`headwater init` only reads DataHub."


@dataclass(frozen=True)
class CatalogReading:
    catalog: Catalog
    source: str  # DataHub's address, or the files' names.
    datahub: DataHub | None = None
    ui_url: str = ""  # Where cards would link to.
    earlier: Sequence[Catalog] = ()  # As it was after each file but the last.
    files: Sequence[Path] = ()


def starting_point(path: Path, is_new: bool) -> Configuration:
    """Returns the settings in the file, or if it is yet to be written, the defaults."""
    if not is_new:
        return load(path)
    try:
        return Configuration(Settings(), Environment(), path.resolve().parent)
    except ValidationError as error:
        raise HeadwaterError(
            f"{str(error.errors()[0]['loc'][0]).upper()} in the environment is wrong."
        ) from None


def read_files(configuration: Configuration, files: Sequence[Path]) -> CatalogReading:
    *earlier, latest = CatalogSource(configuration, files).states
    return CatalogReading(latest, listed([path.name for path in files]), earlier=earlier, files=files)


def read_datahub(configuration: Configuration, url: str | None) -> CatalogReading:
    """Reads the DataHub at `url`, or else the configured one. Raises HeadwaterError if it cannot."""
    if url:
        try:
            return read_datahub(_with_address(configuration, url), None)
        except HeadwaterError as error:
            raise HeadwaterError(str(error).replace("DATAHUB_GMS_URL", "--datahub")) from None
    datahub = build_datahub(replace(configuration, read_only=_READ_ONLY))
    with working("Reading DataHub"):
        datahub.check()
        found = sweep(datahub, {})
    catalog = Catalog(found.changed.values(), configuration.serving)
    return CatalogReading(catalog, configuration.datahub_url, datahub, configuration.datahub_ui_url)


def checked_address(flag: str) -> str:
    try:
        return find_login(flag.strip() or "none", "", "").url
    except HeadwaterError:
        raise HeadwaterError(
            "--datahub must be a plain http(s) address, with no password. "
            "It is DataHub's metadata service, such as http://localhost:8080."
        ) from None


def _with_address(configuration: Configuration, url: str) -> Configuration:
    """Puts this address before any other. A token that is meant for another server is not sent to it."""
    environment, settings = configuration.environment, configuration.settings
    usual = environment.datahub_gms_url or settings.datahub.url or url
    token = SecretStr("")
    with suppress(HeadwaterError):
        token = environment.datahub_gms_token if checked_address(usual) == url else token
    datahub = settings.datahub.model_copy(update={"url": url})
    return replace(
        configuration,
        environment=environment.model_copy(update={"datahub_gms_url": "", "datahub_gms_token": token}),
        settings=settings.model_copy(update={"datahub": datahub}),
    )
