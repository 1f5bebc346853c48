"""A column's expression as text. Kept apart from `column_sql`, so that drawing one does not load sqlglot."""

from typing import NamedTuple


class Formula(NamedTuple):
    expressions: tuple[str, ...] = ()  # Several, if the branches of a union differ.
    terms: tuple[tuple[str, str], ...] = ()  # Each name in them that the query itself defines, and as what.
    unlinked: tuple[str, ...] = ()  # The tables that it is computed from, and the schemas lack.
