import heapq

import numpy as np
import pytest

from taxosim.simulation.blocks.tiling import Tiling
from taxosim.simulation.driver.scheduling import Backlog, Pacer


def simulate(samples, cost, slots):
    """The seconds of each task and of the whole, if each slot takes a new task when it is free."""
    pacer, left, tasks = Pacer(10**9), samples, []
    running = [(0.0, 0)] * slots
    while left:
        now, finished = heapq.heappop(running)
        if finished:
            pacer.observe(finished, finished * cost)
        size = min(pacer.size(left, slots), left)
        left -= size
        tasks.append(size * cost)
        heapq.heappush(running, (now + size * cost, size))
    return tasks, max(running)[0]


@pytest.mark.parametrize("cost", [1e-5, 0.002, 0.05])
@pytest.mark.parametrize("slots", [1, 2, 64])
def test_tasks_last_a_second_and_the_slots_finish_together(cost, slots):
    tasks, seconds = simulate(round(100 * slots / cost), cost, slots)
    assert np.median(tasks) == pytest.approx(1, rel=0.05)
    assert seconds < 100.15


def test_a_slow_sample_goes_alone():
    assert set(simulate(20, 30, 2)[0]) == {30}


def test_a_cheap_first_sample_does_not_start_a_huge_task():
    pacer = Pacer(10**9)
    pacer.observe(1, 1e-6)
    assert pacer.size(10**6, 2) <= 8


def test_the_backlog_hands_out_each_sample_once_and_reads_no_further_than_it_must():
    source = iter([np.array([0, 1, 5]), np.array([], dtype=int), np.array([8, 9]), np.array([12])])
    backlog = Backlog(source, 6, Tiling())
    assert backlog.take(4).tolist() == [0, 1, 5, 8]
    assert next(source).tolist() == [12]
    backlog.put_back(np.array([1]))
    assert backlog.take(9).tolist() == [1, 9]
    assert backlog.take(9).tolist() == []
