"""Ends a child process and all that it has started.

A child that is stuck in compiled code cannot notice that its parent is gone. So this file also
runs as a tiny program beside each child. It waits for a pipe from the parent to close, as it does
however the parent ends.
"""

import os
import sys


def end_tree(pid: int, mark: str) -> None:
    """Kill a process and its descendants.

    One that has left its parent and its group still has the variable ``mark`` in its environment.
    """
    from contextlib import suppress

    import psutil

    ended: set[psutil.Process] = set()
    while True:
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if mark in process.environ():
                    found |= {process, *process.children(recursive=True)}
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(pid, 9)
        if found <= ended:
            return
        for process in found - ended:
            with suppress(psutil.Error):
                process.kill()
        ended |= found


def main(pid: str, mark: str, folder: str, *path: str) -> None:
    """``folder`` is the parent's to remove, which it cannot do once it is killed."""
    import signal

    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A queue sends it to all processes of a job.
    sys.stdin.buffer.read()
    import shutil

    sys.path += path
    end_tree(int(pid), mark)
    if folder:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
