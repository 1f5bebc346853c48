from datetime import UTC, datetime

from sqlalchemy import create_engine

from jobs.schedule import Job, Worker
from ledger import migrations
from ledger.database import Database
from tests.journeys.world import until


def test_each_job_runs_on_one_of_two_workers_and_survives_its_own_failure(tmp_path):
    database = Database(create_engine(f"sqlite:///{tmp_path}/headwater.db"))
    migrations.migrate(database)
    swept, answered = [], []

    def worker(name):
        def sweep():
            swept.append(name)
            raise RuntimeError

        jobs = [
            Job("sweep", 0.02, sweep),
            Job("answer", 0.02, lambda: answered.append(name), exclusive=False),
        ]
        return Worker(database, jobs, lambda: datetime.now(UTC)).running()

    with worker("one"), worker("two"):
        until(lambda: len(swept) > 3 and answered.count("two") > 3)
    assert set(swept) == {"one"}
    with worker("three"):
        until(lambda: "three" in swept)
