"""Which release of DataHub a server is, and what Headwater has to do without on it."""

import re
from dataclasses import dataclass

from analysis.wording import shortened

Number = tuple[int, ...]

MINIMUM: Number = (0, 15, 0)  # The first with POST /openapi/v3/entity/scroll.
EVENTS_SINCE: Number = (1, 3, 0)
DOCUMENTS_SINCE: Number = (1, 4, 0)
# Below this are DataHub Cloud's 0.2 and 0.3, from before it named itself in /config, and placeholders.
_FIRST_OPEN_SOURCE: Number = (0, 8, 0)
_RELEASED = re.compile(r"v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})(?:\.\d+)?(?:rc\d+)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Release:
    name: str = ""  # Empty if the server does not say.
    number: Number | None = None  # None for DataHub Cloud and development builds, which number differently.

    @classmethod
    def from_config(cls, config: object) -> "Release":
        """Reads the answer of /config."""
        match config:
            case {"versions": {"acryldata/datahub": {"version": str(name)}}} if name not in ("", "null"):
                name = shortened(name, 80)
            case _:
                return cls()
        match config:
            case {"datahub": {"serverEnv": str(environment)}} if environment not in ("", "core"):
                return cls(name)
        found = _RELEASED.fullmatch(name)
        number = tuple(map(int, found.groups())) if found else ()
        return cls(name, number if number >= _FIRST_OPEN_SOURCE else None)

    def is_before(self, number: Number) -> bool:
        """Tell whether this release is known to be older than `number`."""
        return self.number is not None and self.number < number


def dotted(number: Number) -> str:
    return ".".join(map(str, number))
