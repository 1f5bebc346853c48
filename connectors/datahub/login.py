"""Finds DataHub's address and token where its SDK and its `datahub` command find them."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from analysis.errors import HeadwaterError

FILE = "~/.datahubenv"

_PLAIN_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[^\s?#]*)?")
_CLOUD = re.compile(r"https?://([\w.-]+\.acryl\.io)(?::8080|(:\d+))?(/.*)?", re.IGNORECASE)


@dataclass(frozen=True)
class DataHubLogin:
    url: str
    token: str = field(default="", repr=False)
    url_source: str = "DATAHUB_GMS_URL"
    token_source: str = "DATAHUB_GMS_TOKEN"


def find_login(environment_url: str, environment_token: str, settings_url: str) -> DataHubLogin:
    """Finds the address and token in the environment, the settings, or the file that `datahub init` writes.

    They are tried in that order. As in the SDK, an address in the environment keeps the file from being read.
    The file's token goes only to the file's server.
    """
    if environment_url or (settings_url and environment_token):
        return DataHubLogin(_checked(environment_url or settings_url, "DATAHUB_GMS_URL"), environment_token)
    if settings_url:
        url = _checked(settings_url, "datahub.url")
        with suppress(HeadwaterError):  # Nothing says that the file is about this server.
            server, token = _read_file()
            if token and _normalised(server) == url:
                return DataHubLogin(url, token, token_source=f"gms.token in {FILE}")
        return DataHubLogin(url)
    server, token = _read_file()
    url_source = f"gms.server in {FILE}" if server else "DATAHUB_GMS_URL"
    url = _checked(server, url_source)
    if environment_token or not token:
        return DataHubLogin(url, environment_token, url_source)
    return DataHubLogin(url, token, url_source, f"gms.token in {FILE}")


def _checked(url: str, source: str) -> str:
    if not _PLAIN_URL.fullmatch(url):
        fault = "must be a plain http(s) address, with no password" if url else "is not set"
        raise HeadwaterError(
            f"{source} {fault}. It is DataHub's metadata service, such as http://localhost:8080."
        )
    return _normalised(url)


def _normalised(url: str) -> str:
    """Normalises an address. On DataHub Cloud the metadata service is at /gms, and only over HTTPS."""
    url = url.rstrip("/")
    if cloud := _CLOUD.fullmatch(url):
        host, port, path = cloud.groups("")
        return f"https://{host}{port}{'/gms' if path in ('', '/api/gms') else path}"
    return url


def _read_file() -> tuple[str, str]:
    """Reads the file's server and token. Both are empty if there is no file, or it is to be skipped."""
    if os.environ.get("DATAHUB_SKIP_CONFIG", "").lower() == "true":
        return "", ""
    import yaml

    try:
        content = yaml.safe_load(Path(FILE).expanduser().read_bytes())
    except (FileNotFoundError, NotADirectoryError, RuntimeError):  # The last: the user has no home.
        return "", ""
    except OSError as error:
        raise HeadwaterError(f"Cannot read {FILE} ({error.strerror}). Or set DATAHUB_GMS_URL.") from None
    except (yaml.YAMLError, ValueError):  # Its text would quote the line, which may hold the token.
        content = None
    match content:
        case {"gms": {"server": str(server)} as gms} if isinstance(gms.get("token"), str | None):
            return server.strip(), gms.get("token") or ""
    raise HeadwaterError(
        f"{FILE} is not YAML with gms.server and gms.token. Run `datahub init` again, or set DATAHUB_GMS_URL."
    )
