"""How well the evidence model ranks changes and models in simulated organisations, after a year."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

import numpy as np
from scipy.stats import rankdata

from analysis.evidence import EvidenceOptions
from analysis.evidence.risk import chance
from analysis.evidence.tiers import ChangeHistory
from bench.organisations import DAY, START, Organisation, simulate
from bench.rivals import Regression, Varve, provisional

# Changes a year, and how many organisations of that size. The weights were chosen on seeds under 100.
SIZES = {300: 40, 800: 16, 2000: 8}
FIRST_SEED = 1000
FORTNIGHTS = 13
METHODS = ("Severity alone", "Varve's rule", "Headwater", "Regression", "True rates")
RATES = METHODS[2:]

Columns = dict[str, list[float]]


def replay(organisation: Organisation) -> Columns:
    """Score each fortnight's changes on what was known when it began, and the models every four weeks."""
    columns: Columns = defaultdict(list)
    for fortnight in range(FORTNIGHTS):
        now = START + (365 + 14 * fortnight) * DAY
        known = organisation.known(now)
        history, varve = ChangeHistory(known, now, EvidenceOptions()), Varve(known)
        regression = Regression(known, now)
        for planted in organisation.changes:
            if now < (change := planted.change).at <= now + 14 * DAY:
                scores = provisional(change), varve.score(change), history.weigh(change).rate
                for method, score in zip(
                    METHODS, (*scores, regression.score(change), planted.rate), strict=True
                ):
                    columns[method].append(score)
                columns["harmed"].append(planted.incident_at is not None)
        for assets in organisation.models if fortnight % 2 == 0 else ():
            reaching = [change for change in known if change.asset in assets]
            incidents = [organisation.changes[change.id].incident_at for change in reaching]
            columns["chance"].append(chance(history, reaching).chance)
            columns["model harmed"].append(any(at and now < at <= now + 30 * DAY for at in incidents))
    return columns


def auc(scores: Sequence[float], outcomes: Sequence[float]) -> float:
    harmed = np.array(outcomes, dtype=bool)
    return float((rankdata(scores)[harmed].mean() - (harmed.sum() + 1) / 2) / (~harmed).sum())


def calibration_error(rates: Sequence[float], outcomes: Sequence[float]) -> float:
    """The mean distance between predicted and observed rates, over ten bins of equal size."""
    misses = (np.array(rates) - np.array(outcomes))[np.argsort(rates, kind="stable")]
    return float(sum(abs(part.sum()) for part in np.array_split(misses, 10)) / len(misses))


def pooled(runs: Iterable[Columns], name: str) -> list[float]:
    return [value for run in runs for value in run[name]]


def report(size: int, runs: Sequence[Columns]) -> None:
    """AUC is taken within each organisation, since nobody ranks one team's changes against another's."""
    harmed = pooled(runs, "harmed")
    ranked = [run for run in runs if any(run["harmed"])]
    aucs = {method: [auc(run[method], run["harmed"]) for run in ranked] for method in METHODS}
    floor, ceiling = fmean(aucs[METHODS[0]]), fmean(aucs[METHODS[-1]])
    print(f"\n{size:,} changes a year: {len(runs)} organisations, {len(harmed):,} changes scored, ", end="")
    print(f"{fmean(harmed):.1%} harmful\n{'':16}{'AUC':>6}{'± s.e.':>8}{'gap closed':>12}{'calibration':>13}")
    for method, values in aucs.items():
        rates = pooled(runs, method) if method in RATES else _as_rates(runs, method)
        spread, closed = stdev(values) / len(values) ** 0.5, (fmean(values) - floor) / (ceiling - floor)
        error = calibration_error(rates, harmed)
        print(f"{method:16}{fmean(values):6.3f}{spread:8.3f}{closed:12.0%}{error:13.3f}")
    chances, outcomes = pooled(runs, "chance"), pooled(runs, "model harmed")
    print(
        f"30-day chance, {len(chances):,} model checks: mean {fmean(chances):.1%}, "
        f"observed {fmean(outcomes):.1%}, "
        f"AUC {auc(chances, outcomes):.3f}, calibration {calibration_error(chances, outcomes):.3f}"
    )


def _as_rates(runs: Sequence[Columns], method: str) -> list[float]:
    """Gives each level, which is no probability, the rate that it had in the other organisations."""
    rates = []
    for run in runs:
        others = [other for other in runs if other is not run]
        levels, harmed = np.array(pooled(others, method)), np.array(pooled(others, "harmed"))
        seen = {level: harmed[levels == level].mean() for level in np.unique(levels)}
        rates += [seen.get(level, harmed.mean()) for level in run[method]]
    return rates


def main() -> None:
    print("Simulated organisations with planted failure rates; no figure here comes from a real team.")
    for size, number in SIZES.items():
        report(size, [replay(simulate(FIRST_SEED + seed, size)) for seed in range(number)])


if __name__ == "__main__":
    main()
