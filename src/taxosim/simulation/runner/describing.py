"""Learning what users' blocks take and give, without importing them into this process."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from taxosim.clusters import usable_cores
from taxosim.errors import InputError
from taxosim.simulation.runner.pool import borrowed
from taxosim.simulation.runner.process import Interrupted
from taxosim.simulation.runner.runner import PackedStudy, Runner
from taxosim.simulation.runner.serving import Server
from taxosim.simulation.usercode.code import Code, Description
from taxosim.simulation.usercode.warning_rules import WarningRules


def describe(codes: Mapping[str, Code], study: PackedStudy) -> dict[str, Description]:
    """By each step's key. The runner that has loaded them stays for the study's first samples."""
    if not codes:
        return {}
    units: dict[str | None, list[str]] = {}
    for key, code in codes.items():
        units.setdefault(code.unit, []).append(key)
    frozen = units.pop(None, [])
    in_files = [key for keys in units.values() for key in keys]

    def described(runner: Runner, keys: list[str]) -> dict[str, Description]:
        try:
            return runner.call(Server.describe, codes, keys)
        except Interrupted as ended:
            raise InputError(f"loading the blocks ended their process: {ended}") from None

    def alone(keys: list[str]) -> dict[str, Description]:
        with closing(Runner(study)) as runner:
            return described(runner, keys)

    with borrowed(study) as runner:
        found = described(runner, in_files + frozen)
    # A module sets its warning filters only for the first file that imports it.
    if len(units) > 1 and any(found[key].rules != WarningRules() for key in in_files):
        with ThreadPoolExecutor(usable_cores()) as threads:
            for more in threads.map(alone, list(units.values())[1:]):
                found |= more
    return found
