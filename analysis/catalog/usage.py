"""How much an asset is used, where DataHub records that."""

from dataclasses import dataclass

USAGE_DAYS = 30


@dataclass(frozen=True, slots=True)
class Usage:
    """The use of a table, chart or dashboard in the last `USAGE_DAYS`. Unknown use has no such record."""

    uses: int  # Queries of a table, or views of a chart or dashboard.
    users: int | None = None  # A lower bound on the people behind them.
