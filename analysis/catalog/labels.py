"""What a tag or a glossary term says, whatever its spelling."""

import re

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.wording import plain_words


def spellings(catalog: Catalog, label: str) -> set[str]:
    """Return the label's id and name in plain words, whole and by last segment (`dbt:race` is race)."""
    names = (urns.qualified_name(label), catalog.name(label))
    return {plain_words(part) for name in names for part in (name, re.split(r"[.:/=]", name)[-1])} - {""}
