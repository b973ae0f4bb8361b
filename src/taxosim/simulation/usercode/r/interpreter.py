"""An R process, which serves the blocks of one file. If it ends, so does the runner."""

import os
import secrets
import shutil
import socket
import struct
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path
from typing import Any

from taxosim.errors import InputError
from taxosim.simulation.usercode.r import wire
from taxosim.simulation.usercode.r.values import to_r

_INSTALLED = (
    "C:/Program Files/R/R-*/bin",
    "~/AppData/Local/Programs/R/R-*/bin",
    "/Library/Frameworks/R.framework/Resources/bin",
    "/opt/R/*/bin",
)
_HEAD, _SIZE = struct.Struct("=3i24s"), struct.Struct("=i")


class RError(Exception):
    """R has stopped with an error."""


class RWarning(UserWarning):
    """One of R's warnings."""


def find_rscript() -> str:
    """On the path, or else the latest where R's installers put it."""
    folders = [f for place in _INSTALLED for f in sorted(glob(os.path.expanduser(place)))[::-1]]
    if found := shutil.which("Rscript") or shutil.which("Rscript", path=os.pathsep.join(folders)):
        return found
    raise InputError(
        f"R is not installed on {socket.gethostname()}, or its program Rscript is not on the path"
    )


def count_as_read(name: str) -> None:
    """The runner notes each file that Python opens."""
    with suppress(OSError, ValueError):
        if os.path.isfile(name):
            open(name, "rb").close()


class Interpreter:
    """What R prints goes where the runner's output does. Requests and replies have a socket."""

    def __init__(self) -> None:
        word = secrets.token_hex(16)
        command = [find_rscript(), str(Path(__file__).with_name("serve.R"))]
        with socket.create_server(("127.0.0.1", 0)) as server:
            environment = {**os.environ, "TAXOSIM_R": f"{server.getsockname()[1]} {word}"}
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment)
            self._link = self._accept(server, word.encode())
        self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._link.makefile("rb")

    def command(self, name: str, *arguments: Any) -> Any:
        """One of those in ``serve.R``."""
        return self.request(0, 0, b"", wire.Vector(wire.LIST, [*map(to_r, (name, *arguments))], {}))

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """A reply that takes longer ends the runner."""
        self._link.settimeout(seconds)
        try:
            yield
        finally:
            self._link.settimeout(None)

    def request(self, step: int, row: int, seed: bytes, more: wire.Vector | None) -> Any:
        """The reply's value. R's warnings and errors become Python's."""
        rest = wire.dumps(more) if more else b""
        try:
            self._link.sendall(_HEAD.pack(step, row, len(rest), seed) + rest)
            content = self._replies.read(*_SIZE.unpack(self._replies.read(4)))
            value, warned, error, calls, read = wire.loads(content).values
        except TimeoutError:
            os._exit(1)
        except (OSError, struct.error):
            self._end_alike()
        for path in read.values if read else ():
            count_as_read(path)
        for message in warned.values if warned and step else ():
            warnings.warn(message, RWarning, stacklevel=1)
        if error:
            failure = RError(error.values[0])
            failure.add_note("\n  ".join(["R's calls:", *(calls.values if calls else ())]))
            raise failure
        return value

    def _accept(self, server: socket.socket, word: bytes) -> socket.socket:
        """Other users of the machine can connect too, but do not know the word."""
        server.settimeout(0.5)
        while self._process.poll() is None:
            with suppress(OSError):
                link = server.accept()[0]
                link.settimeout(10)
                if secrets.compare_digest(link.recv(len(word)), word):
                    link.settimeout(None)
                    return link
                link.close()
        raise InputError(f"R ended with code {self._process.returncode} as it started")

    def _end_alike(self) -> None:
        """The runner's supervisor then blames the step, as for any crash."""
        with suppress(subprocess.TimeoutExpired):
            if (code := self._process.wait(10)) < 0:
                os.kill(os.getpid(), -code)
        os._exit(self._process.returncode or 0)
