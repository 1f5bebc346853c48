"""Finds a policy pack by name or path, and reads it."""

from functools import cache
from pathlib import Path

import yaml

from analysis.errors import HeadwaterError
from analysis.policy import Pack
from connectors.packs.document import fold
from connectors.packs.reader import closest, read_pack

_HERE = Path(__file__).parent


def shipped() -> tuple[str, ...]:
    return tuple(_synonyms("shipped.yaml"))


def load_pack(name: str, folder: Path) -> Pack:
    """Loads a shipped pack, or a YAML file relative to `folder`. Either way the pack's id loads it again."""
    name = name.strip()
    if name.lower().endswith((".yaml", ".yml")):
        return read_pack(folder / name, Path(name).as_posix(), _synonyms("vocabulary.yaml"))
    ids = {spelling: pack for pack, spellings in _synonyms("shipped.yaml").items() for spelling in spellings}
    for spelling, pack in ids.items():
        if fold(spelling) == fold(name):
            return _shipped_pack(pack)
    close = closest(name, ids)
    raise HeadwaterError(
        f"There is no policy pack '{name[:60]}'{f'; did you mean {ids[close]}?' if close else '.'} "
        f"The packs are {', '.join(shipped())}, or give the path of your own .yaml file."
    )


@cache
def _shipped_pack(pack: str) -> Pack:
    return read_pack(_HERE / "laws" / f"{pack}.yaml", pack, _synonyms("vocabulary.yaml"))


@cache
def _synonyms(file: str) -> dict[str, tuple[str, ...]]:
    """Reads a shipped file of synonyms. Returns each key with all its names, itself first."""
    return {key: (key, *names) for key, names in yaml.safe_load((_HERE / file).read_bytes()).items()}
