"""What is known around a finding at one moment."""

from dataclasses import dataclass, field

from analysis.graph import Graph
from analysis.money import Baselines
from analysis.names import Names
from analysis.precedent import Precedent


@dataclass(frozen=True)
class Surroundings:
    names: Names
    precedent: Precedent
    baselines: Baselines = field(default_factory=lambda: Baselines({}, {}))
    sweep_error: str | None = None

    @property
    def graph(self) -> Graph:
        return self.names.graph
