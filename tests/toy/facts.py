"""A kind of finding that Headwater does not have, to show what adding one takes: a table with no owner."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from analysis.catalog.assets import Ref
from analysis.findings import APPROVE_OR_DISMISS
from analysis.findings.facts import Facts


@dataclass(frozen=True)
class OrphanFacts(Facts):
    table: Ref
    kind: Literal["orphan"] = "orphan"

    feature = "ownership"
    outcomes = APPROVE_OR_DISMISS

    @property
    def subject(self) -> Ref:
        return self.table

    @property
    def is_alarm(self) -> bool:
        return True

    def briefing(self, title: str) -> Iterator[str]:
        yield title
