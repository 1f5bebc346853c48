import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from analysis.proxies import Measurement, ProtectedGroup, Recording
from analysis.proxies.auc import placements
from analysis.proxies.compare import baselines, risen, strong, worst_first

GROUP = ProtectedGroup("disability", "yes", "no")


def history(*aucs, reported=()):
    return [
        Recording(str(n), (), (Measurement(GROUP, 9000, auc, 0.002, n in reported),))
        for n, auc in enumerate(aucs, 1)
    ]


def since(recordings):
    *earlier, latest = recordings
    found = (
        risen(before, past.version, *latest.measurements, 1) for past, before in baselines(GROUP, earlier)
    )
    return [proxy.since for proxy in found if proxy]


def rises(old, new):
    among = len(new.measurements)
    pairs = [(before, now) for now in new.measurements for _, before in baselines(now.group, [old])]
    return worst_first([proxy for before, now in pairs if (proxy := risen(before, old.version, now, among))])


def test_ariadnes_recordings_give_its_moves_and_no_others_and_nothing_in_reverse(shared):
    def recording(raw):
        measurements = (
            Measurement(
                ProtectedGroup(m["attribute"], m["group"], m["against"]), m["rows"], m["auc"], m["auc_stdev"]
            )
            for m in raw["measurements"]
        )
        return Recording(raw["version"], tuple(raw["features"]), tuple(measurements))

    moves = {}
    for old, new in pairwise(json.loads((shared / "data/ariadne/exposure.json").read_text())["recordings"]):
        if old["model"] == new["model"]:
            moves[new["model"], new["version"]] = [
                (p.group.name, round(p.auc - p.auc_before, 4)) for p in rises(recording(old), recording(new))
            ]
            assert not rises(recording(new), recording(old))
    assert moves == {
        ("income-classifier", "3"): [
            ("Black alone", 0.0888),
            ("Asian alone", 0.0758),
            ("Some other race", 0.038),
        ],
        ("workforce-classifier", "2"): [
            ("Separated", 0.0337),
            ("Black alone", 0.0254),
            ("Not a citizen", 0.0219),
        ],
        ("workforce-classifier", "3"): [("With a disability", 0.0394)],
    }


def test_slow_growth_shows_against_the_first_recording_and_is_told_once():
    assert since(history(0.70, 0.712)) == []
    assert since(history(0.70, 0.712, 0.724)) == ["1"]
    assert since(history(0.70, 0.712, 0.724, 0.736, reported={3})) == []
    assert since(history(0.70, 0.712, 0.724, 0.736, 0.748, reported={3})) == ["3"]


def test_a_proxy_that_was_removed_and_comes_back_is_told_again():
    assert since(history(0.70, 0.78, 0.70, 0.78, reported={2})) == ["3"]


def test_a_rise_towards_chance_is_quiet():
    assert since(history(0.4, 0.5)) == []


def test_strong_is_told_only_beyond_doubt():
    assert strong(Measurement(GROUP, 9000, 0.9, 0.002), 1).since is None
    assert strong(Measurement(GROUP, 9000, 0.75, 0.002), 1) is None
    assert strong(Measurement(GROUP, 9000, 0.85, 0.05), 1) is None


def test_comparing_loads_no_heavy_library():
    code = "import sys, analysis.proxies.compare; assert not {'numpy', 'scipy', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_auc_counts_ties_as_half_and_its_spread_is_twice_the_sampling_variance():
    random, is_member, folds = np.random.default_rng(0), np.arange(500) < 100, np.zeros(500, dtype=int)
    samples = [np.round(random.normal(size=500) + is_member) for _ in range(500)]
    measured = [placements(scores, is_member, folds) for scores in samples]
    assert measured[0].auc == pytest.approx(roc_auc_score(is_member, samples[0]))
    variance = np.var([each.auc for each in measured])
    assert np.mean([each.spread**2 for each in measured]) == pytest.approx(2 * variance, rel=0.15)


def test_slow_growth_shows_again_after_a_reported_rise_was_repaired():
    assert since(history(0.70, 0.80, 0.70, 0.715, 0.73, reported=[2])) == ["3"]
