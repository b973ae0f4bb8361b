"""Under Wine, which keeps Windows' rules for open files, pipes, code pages and cmd's quotes."""

import json

import pytest

import taxosim
from tests.clusters.studies import assert_same_cube, write_study
from tests.clusters.watching import until
from tests.platforms.comparing import (
    HERE,
    MAIN,
    assert_same_analysis,
    assert_same_report,
    assert_same_study,
)
from tests.platforms.wine import PROGRAMS, windows_in
from tests.systems import require, short_folder

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def windows():
    require(*PROGRAMS)
    with short_folder() as folder, windows_in(folder) as windows:
        system = windows.python("import sys; print(sys.platform, sys.stdout.encoding)")
        assert system == "win32 cp1252\n"
        yield windows


def test_analyze(windows, tmp_path):
    assert_same_analysis(windows, tmp_path)


def test_reference(windows, tmp_path):
    assert_same_report(windows, tmp_path, "reference", "mmse")


# As a virus scanner does, it has the run's files open nearly all the time.
READER = """
import contextlib, pathlib, sys, time, taxosim
while True:
    with contextlib.ExitStack() as stack:
        for file in pathlib.Path(sys.argv[1]).rglob("*"):
            with contextlib.suppress(OSError):
                stack.enter_context(file.open("rb"))
        time.sleep(0.3)
    status = taxosim.open(sys.argv[1]).status()
    print(status["done"], flush=True)
"""


def test_a_study_that_is_read_while_it_runs_killed_and_resumed(windows, tmp_path):
    out = "R&D (μ)"
    command = "run", "study1a", "--samples", 20_000, "--workers", 1, "--out", out
    with windows.start(MAIN, *command) as driver:
        until(lambda: (tmp_path / out / "run.json").exists() or driver.poll() is not None, 600)
        with windows.start(READER, out) as reader:
            counts = {0}
            while len(counts) < 3:  # The second write replaces files that the first has made.
                assert driver.poll() is None, driver.stderr.read()
                counts.add(int(reader.stdout.readline() or pytest.fail(reader.stderr.read())))
        driver.kill()
    samples = taxosim.open(out).status()["done"] + 20
    windows.taxosim("resume", out, "--samples", samples, "--workers", 1)
    assert_same_study(out, samples)


def test_a_users_own_study_with_a_timeout(windows, tmp_path):
    """Users' blocks are tried, and kept to their time, in processes of their own."""
    spec = write_study(tmp_path)
    spec.write_text(f'timeout = "10m"\n{spec.read_text()}')
    for installation, out in (HERE, "here"), (windows, "there"):
        installation.taxosim("run", spec.name, "--workers", 1, "--out", out)
    assert_same_cube(tmp_path / "there", taxosim.open("here").cube.load())


ECHO = """
import subprocess, sys
from taxosim.options import shell_line
line = shell_line([sys.executable, "echo.py", *sys.argv[1:]])
subprocess.run(line, shell=True, check=True)
"""


def test_printed_commands_can_be_pasted_into_cmd(windows, tmp_path):
    (tmp_path / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    words = ["C:\\runs\\a", "My Documents\\", "R&D", "it's", "(1);a,b", "a^b|c>d", "μ"]
    assert json.loads(windows.python(ECHO, *words)) == words


DEAD = """
from taxosim.clusters.local.processes import WorkerProcesses
from taxosim.clusters.pool import Invitation
workers = WorkerProcesses(1, print)
workers._workers[0]._process.kill()
workers._workers[0]._process.wait()
workers.invite(Invitation(scheduler="", certificate="", key=""))
workers.close()
print(workers.alive())
"""


def test_orders_to_a_dead_worker_are_dropped(windows):
    assert windows.python(DEAD) == "0\n"
