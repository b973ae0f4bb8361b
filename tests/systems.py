"""For tests that need programs of the system, such as a job queue or Wine."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


def unavailable(reason):
    """.ci/run installs everything, so there nothing may be skipped."""
    (pytest.fail if os.environ.get("TAXOSIM_REQUIRE_SYSTEMS") == "1" else pytest.skip)(reason)


def require(*programs, root=False):
    path = os.environ["PATH"] + ":/usr/sbin"
    if missing := [name for name in programs if shutil.which(name, path=path) is None]:
        unavailable(f"not installed: {', '.join(missing)}")
    if root and os.geteuid() != 0:
        unavailable("only root can start this")


def require_r(package):
    require("Rscript")
    if subprocess.run(["Rscript", "-e", f"library({package})"], capture_output=True).returncode:
        unavailable(f"R lacks the package {package}")


@contextmanager
def short_folder():
    """pytest's own folders have paths too long for the sockets in them."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        yield Path(name)
