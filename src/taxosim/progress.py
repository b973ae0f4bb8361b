"""Progress on standard error: a bar on a terminal, and plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from taxosim.durations import format_duration

_SHORTEST_GAP, _LONGEST_GAP = 5.0, 300.0


class Progress:
    """Shows the counts and the time left, once the work has lasted ``delay`` seconds."""

    def __init__(
        self, name: str, *, visible: bool, delay: float = 0.0, of: str = "samples"
    ) -> None:
        self._unit = of
        self._name, self._visible, self._delay = name, visible, delay
        self._start = self._next_line = time.monotonic()
        self._note: str | None = None
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(20),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            auto_refresh=False,
            speed_estimate_period=3600,
            get_time=time.monotonic,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def say(self, line: str) -> None:
        if self._visible and time.monotonic() - self._start >= self._delay:
            self.close()
            with _surviving_hangup():
                print(line, file=sys.stderr, flush=True)

    def update(
        self,
        done: int,
        total: int,
        failed: int = 0,
        note: str | None = None,
        *,
        stuck: bool = False,
    ) -> None:
        """``stuck`` says that some samples may never end, so that the time left is not known."""
        now, bar = time.monotonic(), self._bar
        if not self._visible or now - self._start < self._delay:
            return
        if not bar.tasks:
            bar.add_task("", completed=done + failed)
        (task,) = bar.tasks
        bar.update(task.id, completed=done + failed, total=total)
        parts = [self._counts(done, total, failed)]
        if rate := task.speed:
            left = format_duration((total - done - failed) / rate)
            parts += [f"{rate:,.{0 if rate >= 100 else 2}f}/s", "" if stuck else f"{left} left"]
        line = ", ".join(filter(None, [*parts, note]))
        if sys.stderr.isatty():
            with _surviving_hangup():
                bar.start()
                bar.update(task.id, description=line, refresh=True)
        elif now >= self._next_line or note != self._note:
            self.say(line)
            # Lines thin out, so that a week's log stays short.
            self._next_line = now + min(max((now - self._start) / 5, _SHORTEST_GAP), _LONGEST_GAP)
        self._note = note

    def finish(self, done: int, total: int, failed: int = 0) -> None:
        elapsed = format_duration(time.monotonic() - self._start)
        self.say(f"{self._counts(done, total, failed)}, in {elapsed}")

    def close(self) -> None:
        if self._bar.live.is_started:
            with _surviving_hangup():
                self._bar.stop()

    def _counts(self, done: int, total: int, failed: int) -> str:
        return f"{self._name}: {done + failed:,} of {total:,} {self._unit} done" + (
            f", {failed:,} with a failure" if failed else ""
        )


@contextmanager
def _surviving_hangup() -> Iterator[None]:
    """After a dropped connection nothing can be shown, but the run must still end in good order."""
    try:
        yield
    except OSError:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stderr.fileno())
