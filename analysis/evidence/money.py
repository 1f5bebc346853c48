"""The money that passes through an asset, and how much of it a finding puts at risk."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import product

from analysis.catalog.catalog import Catalog
from analysis.wording import CURRENCY_SIGNS, period_name

PROPERTIES = ("monthly_financial_volume", "monthly_arr", "monthly_arr_usd", "revenue_scope")
_CODES = frozenset(
    {"USD", "EUR", "GBP", "JPY", "INR", "CAD", "AUD", "CHF", "SEK", "NOK", "DKK", "PLN", "BRL", "CNY"}
)
_MEDIAN_OF, MEASURED_ON = "the median of ", "measured on "


@dataclass(frozen=True, slots=True)
class MoneyBaseline:
    amount: float
    currency: str
    period: str  # Such as "a month".
    source: str

    @property
    def metric(self) -> str | None:
        """Return the name of the metric that it comes from, if it comes from one."""
        prefix = next(filter(self.source.startswith, (_MEDIAN_OF, MEASURED_ON)), None)
        return prefix and self.source.removeprefix(prefix)


@dataclass(frozen=True, slots=True)
class AtRisk:
    amount: float
    baseline: MoneyBaseline


@dataclass(frozen=True)
class Baselines:
    """The baselines that come from metrics and settings rather than the catalog, by node."""

    of_metrics: Mapping[str, MoneyBaseline]
    of_settings: Mapping[str, MoneyBaseline]
    currency: str = "$"

    def find(self, nodes: Sequence[str], catalog: Catalog) -> MoneyBaseline | None:
        """Find a baseline in the catalog, else in metrics, else in settings. Earlier `nodes` win."""
        nodes = [catalog.node(node) for node in nodes]
        for node, name in product(nodes, PROPERTIES):
            if found := self._parse_amount(catalog.property(node, name), name):
                return MoneyBaseline(*found, "a month", f"DataHub’s {name} on {catalog.name(node)}")
        others = product((self.of_metrics, self.of_settings), nodes)
        return next((known[node] for known, node in others if node in known), None)

    def _parse_amount(self, text: str, name: str) -> tuple[float, str] | None:
        """Parse a property into an amount and a currency. None if it is ambiguous, as `1.200,50` is."""
        text = text.strip()
        sign = text[0] if text[:1] in CURRENCY_SIGNS else "$" if name.endswith("usd") else self.currency
        whole, _, cents = text.removeprefix(sign).partition(".")
        first, *groups = whole.split(",")
        if not (first.isdecimal() and all(len(g) == 3 and g.isdecimal() for g in groups) and len(text) < 20):
            return None
        amount = float(whole.replace(",", "")) if not cents or (cents.isdecimal() and len(cents) < 3) else 0
        return (amount, sign) if amount else None


def is_money(unit: str) -> bool:
    return unit in CURRENCY_SIGNS or unit in _CODES


def of_metric(name: str, unit: str, median: float, step: timedelta) -> MoneyBaseline:
    return MoneyBaseline(_rounded(median), unit, period_words(step), _MEDIAN_OF + name)


def period_words(step: timedelta) -> str:
    return {"hour": "an hour", "period": "a reading"}.get(name := period_name(step), f"a {name}")


def at_risk(amount: float, baseline: MoneyBaseline) -> AtRisk:
    return AtRisk(min(_rounded(amount), baseline.amount), baseline)


def _rounded(amount: float) -> float:
    """Round to two significant digits, so that the estimate does not move with each new reading."""
    return round(amount, 1 - math.floor(math.log10(amount))) if amount > 0 else 0
