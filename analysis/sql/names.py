"""When two spellings of a name mean one table. Case and quoting are ignored, as catalogs do not keep them."""

import re
from collections.abc import Iterable

EPHEMERAL_PREFIX = "__dbt__cte__"  # dbt pastes an ephemeral model into its readers as a CTE of this name.


def name_parts(name: str) -> tuple[str, ...]:
    """Splits `Shop."Raw".orders` into `("shop", "raw", "orders")`."""
    return tuple(part.strip('"`[] ') for part in name.lower().split("."))


def bare_name(name: str) -> str:
    """Returns a name without its qualifiers or quotes, in lower case."""
    return name_parts(name)[-1]


def is_unnamed(column: str) -> bool:
    """Says whether a name only stands in, by its position, for a select item that has none."""
    return column[:1] == "_" and bool(re.fullmatch(r"_col_\d+", column, re.IGNORECASE))


def same_table(one: str, other: str) -> bool:
    """Says whether the shorter of two names is a tail of the longer."""
    return all(a == b for a, b in zip(name_parts(one)[::-1], name_parts(other)[::-1], strict=False))


class NameIndex:
    """Finds, among the names of many tables, those that a name in SQL can mean."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_bare_name: dict[str, list[str]] = {}
        for name in names:
            self._by_bare_name.setdefault(bare_name(name), []).append(name)

    def closest(self, name: str) -> list[str]:
        """Returns the names that share the longest tail with this one. An equal one beats a longer one."""
        wanted = name_parts(name)
        ranks = {
            key: (min(len(name_parts(key)), len(wanted)), name_parts(key) == wanted)
            for key in self._by_bare_name.get(wanted[-1], ())
            if same_table(key, name)
        }
        best = max(ranks.values(), default=None)
        return [key for key, rank in ranks.items() if rank == best]
