"""Two jobs that take turns, as the sweep and the follower of events do."""

import threading

from jobs import deadlines
from jobs.deadlines import Deadline, Turns
from tests.journeys.world import until


def test_a_job_that_waits_its_turn_has_the_progress_of_the_one_ahead_and_no_more():
    turns, release = Turns(), threading.Event()
    ahead, behind = Deadline(600, renewed_at=2), Deadline(600, renewed_at=1)
    order = []

    def run(deadline):
        deadlines.current.set(deadline)
        with turns.take():
            order.append(deadline)
            release.wait()

    threads = [threading.Thread(target=run, args=[deadline], daemon=True) for deadline in (ahead, behind)]
    threads[0].start()
    until(lambda: order)
    threads[1].start()
    until(lambda: behind.renewed_at == 2)
    ahead.renewed_at = 3
    until(lambda: behind.renewed_at == 3)
    assert len(order) == 1
    release.set()
    for thread in threads:
        thread.join()
    assert order[1] is behind
