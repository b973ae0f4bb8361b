"""A function in a child process, where a crash is a result.

Not ``multiprocessing``, which runs the user's script again and is barred to Dask's workers.
"""

import faulthandler
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from subprocess import PIPE, Popen
from typing import IO, Any, cast

# Our import path comes first: taxosim itself may be found only there.
_PROGRAM = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from taxosim.engine.child import _serve; _serve()"
)


@contextmanager
def child(
    function: Callable[..., Iterator[Any]], *arguments: Any, output: IO[bytes] | None = None
) -> Iterator[tuple[Popen[bytes], Iterator[Any]]]:
    """The process, and what ``function`` yields in it until it ends or dies.

    What the child prints goes to ``output``, or else to our standard error.
    """
    command = [sys.executable, "-P", "-c", _PROGRAM]
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=output) as process:
        try:
            with suppress(BrokenPipeError), cast(IO[bytes], process.stdin) as orders:
                pickle.dump(sys.path, orders)
                pickle.dump((function, arguments), orders)
            yield process, _receive(cast(IO[bytes], process.stdout))
        except BaseException:
            process.kill()
            raise


def _receive(pipe: IO[bytes]) -> Iterator[Any]:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback.
    faulthandler.enable()
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a block prints must not get among the reports.
    function, arguments = pickle.load(sys.stdin.buffer)
    for report in function(*arguments):
        pickle.dump(report, pipe)
        pipe.flush()
    sys.stdout.flush()
    os._exit(0)  # An ordinary exit would wait for any thread that a block has left running.
