"""Orders a catalog's SQL so that many texts can be parsed at once."""

from collections.abc import Iterator

import numpy as np

from analysis.catalog.catalog import Catalog
from analysis.graph.derived import SqlText, keyed_context, sql_text


def waves(catalog: Catalog) -> Iterator[list[SqlText]]:
    """Yields the texts that have no reading, upstream first. Each wave must be read before the next is made.

    A text is read with what its tables are unique on, which their own SQL says. What lies in or below a cycle
    is left for the graph's builder.
    """
    flows = catalog.flows
    waiting = np.bincount(flows.targets, minlength=len(catalog.nodes))
    ready = np.flatnonzero(waiting == 0)
    while ready.size:
        texts = {}
        for node in map(catalog.nodes.__getitem__, ready.tolist()):
            statements = [sql.text for sql in catalog.sql(node) if sql.language == "sql"]
            if statements and (context := keyed_context(catalog, node)).tables:
                each = (sql_text(catalog, node, text, context) for text in statements)
                texts.update({one.key: one for one in each if one.key not in catalog.sql_readings})
        yield list(texts.values())
        reached, times = np.unique(flows.targets[flows.leaving(ready)[0]], return_counts=True)
        waiting[reached] -= times
        ready = reached[waiting[reached] == 0]
