"""Windows' own Python and Windows' wheels, run by Debian's Wine 8."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from tests.platforms.comparing import Installation
from tests.platforms.packages import install, resolve

PROGRAMS = ["wine", "wineserver", "micromamba", "uv", "as", "objcopy", "ld"]

# Before Python 3.13, Dask waits to see a tick of Windows' coarse clock, and Wine's clock is fine.
COARSE_CLOCK = """
import time
time.time = lambda fine=time.time: fine() // 0.015625 * 0.015625
"""
# Wheels written in Rust take random bytes from a function that Wine 8 has under an older name.
FORWARDER = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"


@contextmanager
def windows_in(folder):
    home = folder / "python"
    drive = "Z:" + str(home).replace("/", "\\")
    variables = {
        "WINEPREFIX": str(folder / "prefix"),
        "WINEPATH": f"{drive};{drive}\\Library\\bin",
        "WINEDEBUG": "-all",
        # No .NET, browser or debugger. Wine's C runtime lacks what numpy needs, unlike Python's.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=;ucrtbase=n,b",
        # Linux's locale gives file names their letters, and Windows its code page: 1252.
        "LC_ALL": "C.UTF-8",
    }

    def call(*command, check=True, **options):
        subprocess.run(command, cwd=folder, env=os.environ | variables, check=check, **options)

    conda = ["--platform=win-64", "--override-channels", "--channel=conda-forge", "python=3.11"]
    create = "micromamba", "create", "--yes", "-r", folder / "mamba", "-p", home, *conda
    try:
        call(*create)
    except subprocess.CalledProcessError:  # A download may fail once.
        shutil.rmtree(home, ignore_errors=True)
        call(*create)
    target = "--python-platform=x86_64-pc-windows-msvc", "--python-version=3.11"
    resolve(folder / "pins.txt", *target)
    install(folder / "pins.txt", *target, f"--target={home}/Lib/site-packages")
    (home / "Lib/site-packages/sitecustomize.py").write_text(COARSE_CLOCK)
    (folder / "forwarder.def").write_text(FORWARDER)
    call("as", "-o", "empty.o", input=b"ret\n")
    call("objcopy", "-O", "pe-x86-64", "empty.o", "empty.obj")
    library = ["--shared", "-e", "0", "-o", home / "bcryptprimitives.dll"]
    call("ld", "-m", "i386pep", *library, "empty.obj", "forwarder.def")
    (folder / "prefix").mkdir()
    try:
        # Wine's own services start now, or they would hold on to the first command's pipes.
        call("wineserver", "--persistent")
        call("wine", "winecfg", "-v", "win10")
        yield Installation(["wine", home / "python.exe"], variables)
    finally:
        call("wineserver", "--kill", check=False)
