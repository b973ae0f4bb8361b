"""Measuring a child process must not fail the work that it does."""

from contextlib import ExitStack

import psutil

from taxosim.processes.child import Child


def test_a_process_that_cannot_be_measured_counts_nothing(monkeypatch):
    def ending(_):
        raise OSError(22, "Invalid parameter")

    with ExitStack() as cleanup:
        child = Child("taxosim.processes.helper", print)
        cleanup.callback(child.end)
        monkeypatch.setattr(psutil.Process, "memory_info", ending)
        assert child.usage()[1] == 0
