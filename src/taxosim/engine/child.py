"""A function in a child process, where a crash is a result.

Not ``multiprocessing``, which runs the user's script again and is barred to Dask's workers.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

# Our import path comes first: taxosim itself may be found only there.
_PROGRAM = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from taxosim.engine.child import _serve; _serve()"
)


@contextmanager
def child(
    function: Callable[..., Iterator[Any]], *arguments: Any, output: IO[bytes] | None = None
) -> Iterator[tuple["subprocess.Popen[bytes]", Iterator[Any]]]:
    """The process, and what ``function`` yields in it until it ends or dies.

    What the child prints goes to ``output``, or else to our standard error.
    """
    with tempfile.TemporaryFile() as orders:
        pickle.dump(sys.path, orders)
        pickle.dump((function, arguments), orders)
        orders.seek(0)
        command = [sys.executable, "-P", "-c", _PROGRAM]
        process = subprocess.Popen(command, stdin=orders, stdout=subprocess.PIPE, stderr=output)
    with process:
        try:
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
