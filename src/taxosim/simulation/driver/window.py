"""The tasks in flight, wherever they are computed."""

import math
import time
from abc import ABC, abstractmethod
from concurrent import futures
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from taxosim.simulation.batch import Work
from taxosim.simulation.driver.task import Delivery

Flight = futures.Future[Delivery]


@dataclass(frozen=True)
class Task:
    samples: NDArray[np.int64]
    patience: float = math.inf
    """The seconds after which a step is set aside."""
    retry: bool = False
    """Whether its sample was set aside before."""


class Lost(Exception):
    """Several workers have died with a task."""


class Window(ABC):
    """Whoever opens one closes it, which abandons the tasks that are still in flight."""

    most_seconds = math.inf
    """Work that would take longer is left to the next window."""

    def __init__(self) -> None:
        self._flying: dict[Flight, Task] = {}

    def __len__(self) -> int:
        return len(self._flying)

    def only_retries(self) -> bool:
        return all(task.retry for task in self._flying.values())

    def submit(self, tasks: list[Task], wanted: list[NDArray[np.bool_]]) -> None:
        """``wanted`` says for each task which steps of its samples to compute."""
        works = [Work(task.samples, own) for task, own in zip(tasks, wanted, strict=True)]
        flights = self._launch(works, [task.patience for task in tasks])
        self._flying.update(zip(flights, tasks, strict=True))

    def collect(self, timeout: float) -> list[tuple[Task, Delivery | BaseException]]:
        """The tasks that have ended, after waiting up to ``timeout`` seconds for the first."""
        if not self._flying:
            time.sleep(timeout)
        done = futures.wait(self._flying, timeout, futures.FIRST_COMPLETED).done
        return [(self._flying.pop(flight), self._landed(flight)) for flight in done]

    def _landed(self, flight: Flight) -> Delivery | BaseException:
        if flight.cancelled():
            return futures.CancelledError()
        return flight.exception() or flight.result()

    def waiting(self) -> str | None:
        """A line for the progress display while workers are awaited."""
        return None

    @abstractmethod
    def slots(self) -> int:
        """How many tasks can run at a time."""

    @abstractmethod
    def room(self, slots: int, seconds: float) -> int:
        """How many tasks to submit now, where work of so many seconds is not yet handed out."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def explain(self, error: BaseException) -> BaseException:
        """What to raise for a task's error that the driver cannot put right."""

    @abstractmethod
    def _launch(self, works: list[Work], patiences: list[float]) -> list[Flight]: ...
