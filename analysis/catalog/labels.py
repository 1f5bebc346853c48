"""What a tag or a glossary term says, whatever its spelling."""

import re

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.wording import plain_words


def spellings(catalog: Catalog, label: str) -> set[str]:
    """Of its id and its name, whole and by the last segment: `Demographics.Race` and `dbt:race` say race."""
    names = (urns.qualified_name(label), catalog.name(label))
    return {plain_words(part) for name in names for part in (name, re.split(r"[.:/=]", name)[-1])} - {""}
