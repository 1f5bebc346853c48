"""What is known around a finding at one moment."""

from dataclasses import dataclass, field

from analysis.evidence.money import Baselines
from analysis.evidence.precedent import Precedent
from analysis.graph import Graph
from analysis.graph.names import Names


@dataclass(frozen=True)
class AssessmentContext:
    names: Names
    precedent: Precedent
    baselines: Baselines = field(default_factory=lambda: Baselines({}, {}))
    sweep_error: str | None = None

    @property
    def graph(self) -> Graph:
        return self.names.graph
