"""A linear classifier over named features, read from a text file so that it needs no library to start."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

WEIGHTS = Path(__file__).with_name("weights")
BIAS = "<intercept>"


@dataclass(frozen=True)
class LinearModel:
    weights: Mapping[str, Mapping[str, float]]  # For each feature, what it adds to each label's score.

    def scores(self, features: Iterable[str]) -> dict[str, float]:
        scores = dict(self.weights[BIAS])
        for feature in sorted(features):
            for label, weight in self.weights.get(feature, {}).items():
                scores[label] += weight
        return scores

    def chances(self, features: Iterable[str]) -> dict[str, float]:
        """Returns each label's probability, the likeliest first."""
        scores = sorted(self.scores(features).items(), key=lambda item: -item[1])
        odds = {label: math.exp(score - scores[0][1]) for label, score in scores}
        return {label: odd / sum(odds.values()) for label, odd in odds.items()}

    def save(self, name: str) -> None:
        lines = (
            "\t".join([feature, *(f"{label} {weight:g}" for label, weight in weights.items())])
            for feature, weights in sorted(self.weights.items())
        )
        (WEIGHTS / f"{name}.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")


@cache
def load(name: str) -> LinearModel:
    rows = (line.split("\t") for line in (WEIGHTS / f"{name}.tsv").read_text(encoding="utf-8").splitlines())
    return LinearModel(
        {
            feature: {label: float(weight) for label, weight in map(str.split, cells)}
            for feature, *cells in rows
        }
    )
