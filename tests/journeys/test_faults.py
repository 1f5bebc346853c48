"""Short runs of the fault harness: a release, then two web and two worker processes on PostgreSQL."""

import pytest

from bench.faults.drills import run_drill
from bench.faults.trial import Plan, Trial

SHORT = Plan(approvals=8, kills=2, replicas=2, quick=True, patience=90)


def test_nothing_is_lost_or_doubled_when_processes_and_the_database_die(tmp_path):
    report = Trial(SHORT, tmp_path).run()
    assert {name: found for name, found in report.violations.items() if found} == {}
    assert (report.counts["approvals"], report.counts["duplicate posts"]) == (8, 0)
    assert (report.faults["kill -9"], report.faults["database crash and restart"]) == (2, 1)
    assert report.faults["DataHub: 503 after commit"] and report.faults["human edit of the same aspect"]


@pytest.mark.parametrize("drill", ["empty-catalog", "deleted-cards"])
def test_replicas_pass_the_drill(tmp_path, drill):
    assert run_drill(drill, SHORT, tmp_path / drill).violations == []
