"""A picture of the paths from a source to what it reaches."""

from analysis.catalog import Catalog
from analysis.reach import Reach


def paths_png(catalog: Catalog, reach: Reach) -> bytes:
    return b""
