"""Edges that dbt records for a `ref()` in a SQL comment, though the model never reads that table.

dbt renders Jinja before anything looks at the SQL, so `-- left join {{ ref('orders') }}` makes an edge.
People also write one on purpose, for a table that only a macro or another branch reads. That edge stays.
"""

import re
from collections.abc import Iterable

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.sql.names import bare_name

_PIECE = re.compile(
    r"\{#.*?#\}|(?P<jinja>\{\{.*?\}\}|\{%.*?%\})|(?P<text>'(?:[^'\\]|\\.)*')|\"[^\"\n]*\"|`[^`\n]*`"
    r"|(?P<comment>(?:--|//|#\s)[^\n]*|/\*.*?\*/)",
    re.DOTALL,
)
_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_REFERENCE = re.compile(
    r"""\{\{-?\s*(?:ref|source)\s*\((?:\s*(?:\w+\s*=\s*)?(?:'[^']*'|"[^"]*"|\d+)\s*,?)+\)\s*-?\}\}"""
)
_SETTING = re.compile(r"\{\{-?\s*(?:this|(?:config|var)\s*\([^()]*\))\s*-?\}\}")
_COMPUTED_REFERENCE = re.compile(
    r"""\b(?:ref|source)\s*\((?!\s*(?:['"][\w .-]*['"]\s*,?\s*)+(?:\)|\w+\s*=))"""
)
_HINT = re.compile(r"depends[ _-]?on", re.IGNORECASE)


def only_in_comments(catalog: Catalog, model: str, unread: Iterable[str]) -> set[str]:
    """Returns those of the tables, which its compiled SQL does not read, that a model has commented out."""
    if not any(urns.platform(twin) == "dbt" for twin in catalog.twins(model)):
        return set()
    templates = [
        *(sql.written for sql in catalog.sql(model)),
        catalog.property(model, "incremental_template"),
    ]
    pieces = [piece for text in templates for piece in _PIECE.finditer(text)]
    comments = [piece[0] for piece in pieces if piece["comment"]]
    tags = [piece[0] for piece in pieces if piece["jinja"]]
    # Jinja runs inside a comment too, where anything but a reference may read a table.
    tags += [tag for comment in comments for tag in _JINJA.findall(_REFERENCE.sub("", comment))]
    if any(map(_COMPUTED_REFERENCE.search, tags)):
        return set()
    live = "\n".join([*tags, *(piece[0] for piece in pieces if piece["text"])])
    is_plain = bool(tags) and all(_REFERENCE.fullmatch(t) or _SETTING.fullmatch(t) for t in tags)
    # What the warehouse saw being read, as by a hook, is read.
    warehouse = (asset for asset in catalog.members(model) if urns.platform(asset.urn) != "dbt")
    seen = {catalog.node(edge.source) for asset in warehouse for edge in asset.edges}
    return {
        table
        for table in unread
        if table not in seen and _is_commented_out(_names(catalog, table), comments, live, is_plain)
    }


def _names(catalog: Catalog, table: str) -> str:
    """Returns a pattern for the table's name and its model's, which differ if it has an alias."""
    names = {catalog.name(table), *(bare_name(urns.qualified_name(twin)) for twin in catalog.twins(table))}
    names.add(re.sub(r"\.v\w+$", "", catalog.property(table, "dbt_unique_id")).rpartition(".")[2])
    names |= {re.sub(r"_v\d+$", "", name) for name in names}
    return rf"\b(?:{'|'.join(re.escape(name) for name in sorted(names) if name)})\b"


def _is_commented_out(name: str, comments: list[str], live: str, is_plain: bool) -> bool:
    naming = [comment for comment in comments if re.search(name, comment, re.IGNORECASE)]
    if not naming or re.search(name, live, re.IGNORECASE) or any(map(_HINT.search, naming)):
        return False
    # Where a macro or a branch could hide a read, a comment that is no dead SQL may be there to declare it.
    as_table = re.compile(rf"\b(?:from|join)\s+(?:\{{\{{[^}}]*|\S*){name}", re.IGNORECASE)
    return is_plain or any(map(as_table.search, naming))
