"""The program of a runner's process, and the calls that it serves."""

import mmap
import os
import pickle
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from taxosim.errors import InputError, TaxosimError
from taxosim.processes.child import Receive, Reply
from taxosim.simulation.batch import BEFORE_ANALYSES, Batch, Work
from taxosim.simulation.blocks.pipeline import Pipeline
from taxosim.simulation.usercode.code import Code, Description, Workplace
from taxosim.simulation.usercode.opened_files import OPENED
from taxosim.simulation.usercode.python import pickling
from taxosim.simulation.usercode.python.generators import KeptGenerators
from taxosim.simulation.usercode.python.modules import with_users_paths
from taxosim.simulation.usercode.turns import Sightings, Turns


class Server:
    """What a runner's process holds. Each call gets it as its first argument."""

    pipeline: Pipeline

    def __init__(self, workplace: Workplace, sightings: Sightings) -> None:
        self._workplace, self._kept = workplace, KeptGenerators()
        self._position = mapped(workplace.private / POSITION)
        if workplace.home:
            os.chdir(workplace.home)
        OPENED.watch(Turns(self._position, sightings))

    def describe(self, codes: Mapping[str, Code], keys: Sequence[str]) -> dict[str, Description]:
        """The blocks with these keys, each loaded in turn."""
        self._install(codes)
        found = {}
        for key in keys:
            try:
                found[key] = codes[key].describe(generator=key in BEFORE_ANALYSES)
            except InputError as error:
                raise InputError(f"{key}.use: {error}") from None
        return found

    def load(self, pickled: bytes) -> None:
        self.pipeline = pickle.loads(pickled)
        self.pipeline.position = self._position
        self._install(self.pipeline.codes)
        self.pipeline.prepare()
        OPENED.release()

    def wait(self) -> None:
        """Returns when all earlier calls have."""

    def sightings(self) -> Sightings:
        return dict(OPENED.turns.sightings)

    def compute(self, work: Work) -> Batch:
        watching = bool(self.pipeline.codes)
        if watching:
            self._kept.moved()
        batch = self.pipeline.compute(work)
        batch.strayed = watching and self._kept.moved()
        return batch

    def data(self, sample: int) -> bytes:
        """A pickle of the sample's data, and of the generator's exception or None."""
        found: tuple[Any, Exception | None]
        try:
            found = self.pipeline.data(sample), None
        except Exception as error:
            error.add_note(with_users_paths(traceback.format_exc()))
            found = None, error
        try:
            with pickling.by_value():
                return pickling.dumps(found, pickling.HomewardPickler)
        except Exception as error:
            raise TaxosimError(f"the data cannot leave the generator's process: {error}") from None

    def outputs_line(self, column: int) -> str:
        """What the spec should say of an analysis in R."""
        from taxosim.simulation.usercode.r.outputs import line_for

        result = self.pipeline.first_result(step := self.pipeline.steps[column])
        if not isinstance(result, Mapping):
            raise InputError(f"{step.key}: its function must return a named vector or list")
        return line_for(result)

    def _install(self, codes: Mapping[str, Code]) -> None:
        for code in codes.values():
            code.install(self._workplace)


POSITION = "position"


def mapped(path: Path) -> Any:
    """The four numbers of ``Pipeline.position``, in memory that two processes see."""
    with open(path, "r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")


def main(receive: Receive, reply: Reply) -> None:
    """Each reply has the call's result or error, and the files that blocks have read meanwhile."""
    server = Server(*receive())
    while True:
        function: Callable[..., Any]
        function, arguments = receive()
        try:
            result = function(server, *arguments)
        except TaxosimError as refusal:
            result = refusal
        except Exception:
            result = RuntimeError(traceback.format_exc())
        reply((result, OPENED.read))
        OPENED.read.clear()
