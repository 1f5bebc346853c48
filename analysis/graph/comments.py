"""Edges that dbt records for a `ref()` in a SQL comment, though the model never reads that table.

dbt renders Jinja before anything looks at the SQL, so `-- left join {{ ref('orders') }}` makes an edge.
People also write one on purpose, for a table that only a macro or another branch reads. That edge stays.
"""

import re
from functools import cache

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.sql.names import bare_name, same_table
from analysis.sql.results import Lineage

_MORE_COMMENTS = {"snowflake": "|//", "bigquery": "|#", "mysql": "|#"}
_JINJA = re.compile(r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.DOTALL)
_ARGUMENT = r"""(?:\w+\s*=\s*)?(?:'[^']*'|"[^"]*"|\d+)\s*"""
_ARGUMENTS = rf"\s*{_ARGUMENT}(?:,\s*{_ARGUMENT})*\)"
_REFERENCE = re.compile(rf"\{{\{{-?\s*(?:ref|source)\s*\({_ARGUMENTS}\s*-?\}}\}}")
_COMPUTED_REFERENCE = re.compile(rf"\b(?:ref|source)\s*\((?!{_ARGUMENTS})")
_SETTING = re.compile(r"\{\{-?\s*(?:this|(?:config|var)\s*\([^()]*\))\s*-?\}\}")
_HINT = re.compile(r"depends[ _-]?on", re.IGNORECASE)


def may_comment_out(catalog: Catalog, model: str) -> bool:
    """Says, without reading its SQL, whether an asset is a dbt model that has a comment."""
    statements = catalog.sql(model)
    is_sql = len(statements) == 1 and statements[0].language == "sql"
    is_dbt = is_sql and any(urns.platform(twin) == "dbt" for twin in catalog.twins(model))
    return is_dbt and any(mark in _template(catalog, model) for mark in ("--", "/*", "//", "#"))


def may_branch(catalog: Catalog, model: str) -> bool:
    """Says whether another run may compile a model's template to other SQL."""
    return catalog.property(model, "materialization") == "incremental" or "{%" in _template(catalog, model)


def only_in_comments(
    catalog: Catalog, model: str, dialect: str | None, tables: dict[str, str], reading: Lineage
) -> set[str]:
    """Returns the upstreams that a model has commented out. `tables` maps its inputs to their nodes."""
    unread = {table for name, table in tables.items() if name not in reading.read}
    # What the warehouse saw being read, as by a hook, is read.
    warehouse = (asset for asset in catalog.members(model) if urns.platform(asset.urn) != "dbt")
    unread -= {catalog.node(edge.source) for asset in warehouse for edge in asset.edges}
    unread.intersection_update(catalog.upstreams(model))
    # A name that resolves to no upstream may be another name for any of them, unless it is the model's.
    names = [urns.qualified_name(twin) for twin in catalog.twins(model)]
    if not unread or not all(any(same_table(a, b) for b in names) for a in reading.unknown_tables):
        return set()
    hooks = (catalog.property(model, name) for name in ("pre_hook", "post_hook"))
    template = _Template(_template(catalog, model), dialect, " ".join(hooks))
    return {table for table in unread if template.comments_out(_names(catalog, table))}


class _Template:
    def __init__(self, text: str, dialect: str | None, hooks: str) -> None:
        pieces = list(_pieces(dialect).finditer(text))
        self._comments = [piece[0] for piece in pieces if piece["comment"]]
        tags = [piece[0] for piece in pieces if piece["jinja"]]
        # Jinja runs inside a comment too, where anything but a reference may read a table.
        tags += [tag for comment in self._comments for tag in _JINJA.findall(_REFERENCE.sub("", comment))]
        self._live = "\n".join([hooks, *tags, *(piece[0] for piece in pieces if piece["text"])])
        has_branches = any(tag.startswith("{%") for tag in tags)
        self._branches = (
            _pieces(dialect).sub(lambda piece: piece["name"] or " ", text) if has_branches else ""
        )
        self._is_plain = bool(tags) and all(_REFERENCE.fullmatch(t) or _SETTING.fullmatch(t) for t in tags)

    def comments_out(self, name: str) -> bool:
        """Says whether a table, given as a pattern, is named in comments and cannot be read anywhere else."""
        named = re.compile(name, re.IGNORECASE).search
        as_table = re.compile(rf"\b(?:from|join)\s+(?:\{{\{{[^}}]*|\S*){name}", re.IGNORECASE).search
        comments = list(filter(named, self._comments))
        if named(self._live) or _COMPUTED_REFERENCE.search(self._live) or any(map(_HINT.search, comments)):
            return False
        if as_table(self._branches) or re.search(rf"\.\W?{name}", self._branches, re.IGNORECASE):
            return False
        # Where a macro or a branch could hide a read, any comment but dead SQL may be there to declare it.
        return bool(comments) if self._is_plain else any(map(as_table, comments))


@cache
def _pieces(dialect: str | None) -> re.Pattern[str]:
    return re.compile(
        rf"\{{#.*?(?:#\}}|\Z)|(?P<jinja>{_JINJA.pattern})|(?P<text>'[^']*')"
        r"""|(?P<name>"[^"\n{]*"|`[^`\n{]*`)"""
        rf"|(?P<comment>(?:--{_MORE_COMMENTS.get(dialect or '', '')})[^\n]*|/\*.*?(?:\*/|\Z))",
        re.DOTALL,
    )


def _template(catalog: Catalog, model: str) -> str:
    return catalog.property(model, "template") or "\n".join(
        [*(sql.written for sql in catalog.sql(model)), catalog.property(model, "incremental_template")]
    )


def _names(catalog: Catalog, table: str) -> str:
    """Returns a pattern for the table's name and its model's, which differ if it has an alias."""
    names = {catalog.name(table), *(bare_name(urns.qualified_name(twin)) for twin in catalog.twins(table))}
    names.add(re.sub(r"\.v\w+$", "", catalog.property(table, "dbt_unique_id")).rpartition(".")[2])
    names |= {re.sub(r"_v\d+$", "", name) for name in names}
    return rf"\b(?:{'|'.join(re.escape(name) for name in sorted(names) if name)})\b"
