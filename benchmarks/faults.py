"""A seeded fault campaign: every disturbed run must end in the bytes of the undisturbed one.

    python -m benchmarks.faults --faults 200

Each round starts a run, an amendment or a merge, meets one to three faults, and is then resumed to
its end. After each fault, whatever counts must be right. Drivers are real processes and get a real
SIGKILL. To save processor time they are forked with their imports done, and share one cluster.
"""

import argparse
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

import taxosim
from taxosim.errors import TaxosimError
from taxosim.simulation.store.chunks import MAX_LENGTH
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.incidents import LOST
from tests.simulation.support import (
    assert_counted_equal,
    counts,
    cube_files,
    cut,
    delete,
    flip,
    mix,
    own_cluster,
    toy,
)

SAMPLES, CHUNK = 70_000, MAX_LENGTH
SPEC = toy(fault="raise", below=0.002)
SPEC["analysis"].append({**toy()["analysis"][0], "prefix": "second_"})
# What an amendment starts from: the second analysis alone, in one of the two cells.
EARLIER = SPEC | {"analysis": SPEC["analysis"][1:], "design": {"group": ["b"]}, "tables": {}}
CHUNKS = ("cube.zarr/*/c.*", "seals/c.*")
KILLED, STOPPED = -signal.SIGKILL, 3
MOST_SECONDS_LOST = 10
PRELOADED = [
    "taxosim.simulation.launch",
    "taxosim.simulation.running",
    "taxosim.simulation.driver.cluster",
    "zarr",
    "taxosim.simulation.changes.merging",
    "taxosim.simulation.tables.spec",
    "__main__",
]


def drive(call, out, step, action):
    """A driver, in its own process. It calls ``action`` before its ``step``-th rename."""
    renames = 0

    def watch(event, arguments):
        nonlocal renames
        if event == "os.rename" and Path(arguments[0]).is_relative_to(out):
            renames += 1
            if renames == step:
                action[0](*action[1:])

    sys.addaudithook(watch)
    try:
        call(out=out)
    except TaxosimError as error:
        if "File too large" not in str(error):
            raise
        sys.exit(error.exit_code)


def run(spec, scheduler, out):
    taxosim.run(spec, samples=SAMPLES, out=out, scheduler=scheduler, progress=False)


def merge(shards, out):
    taxosim.merge(shards, out)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk(size):
    """From now on the kernel refuses to let a file grow beyond ``size``."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def kill_worker(pid, mark):
    os.kill(pid, signal.SIGKILL)
    mark.touch()


def damage(out, harm, seed, mark):
    rng = random.Random(seed)
    if chunks := sorted(path for path in chain(*map(out.glob, CHUNKS)) if path.stat().st_size):
        harm(rng.choice(chunks), rng)
        mark.touch()


class Campaign:
    """Each fault is a method, which returns whether it struck."""

    def __init__(self, client, folder, seed):
        self.client, self.rng = client, random.Random(seed)
        self.out, self.mark = folder / "run", folder / "mark"
        self.processes = multiprocessing.get_context("forkserver")
        self.processes.set_forkserver_preload([*PRELOADED, "tests.simulation.support"])
        self.undisturbed = self.finish(folder / "undisturbed")
        self.cube, self.files = self.undisturbed.cube.load(), cube_files(self.undisturbed.path)
        # The manifest comes first, then the metadata and the coordinates.
        frame = [n for n in self.files if n.endswith(".json") or n.split("/")[0] in self.cube.dims]
        self.creation_steps, self.steps = len(frame) + 2, len(self.files) + 14
        self.earlier = self.finish(folder / "earlier", SAMPLES // 2, EARLIER).path
        self.younger = self.finish(folder / "younger", CHUNK + 500).path
        self.shards = [self.finish(folder / f"shard{i}", shard=f"{i}/3").path for i in (1, 2, 3)]
        start = time.monotonic()
        self.drive()
        self.seconds = time.monotonic() - start

    def finish(self, out, samples=SAMPLES, spec=SPEC, **options):
        options |= {"client": self.client, "progress": False}
        return taxosim.run(spec, samples=samples, out=out, **options)

    @contextmanager
    def driver(self, step=0, action=None, spec=SPEC, call=None):
        arguments = (
            call or partial(run, spec, self.client.scheduler.address),
            self.out,
            step,
            action,
        )
        self.mark.unlink(missing_ok=True)
        process = self.processes.Process(target=drive, args=arguments)
        process.start()
        try:
            yield process
        finally:
            process.kill()
            process.join()

    def drive(self, step=0, *action, ends=(0,), call=None):
        with self.driver(step, action, call=call) as process:
            process.join(300)
        assert process.exitcode in ends, f"the driver ended with {process.exitcode}"
        return process.exitcode

    def any_step(self):
        return self.rng.randint(1, self.steps)

    def kill_during_creation(self):
        shutil.rmtree(self.out, ignore_errors=True)
        return self.drive(self.rng.randint(1, self.creation_steps), die, ends=[KILLED])

    def kill_during_extension(self):
        shutil.rmtree(self.out, ignore_errors=True)
        self.finish(self.out, self.rng.randrange(1, CHUNK + 500))
        return self.drive(self.rng.randint(2, self.creation_steps - 5), die, ends=[KILLED])

    def kill_during_an_amendment(self):
        shutil.copytree(self.earlier, self.out)
        struck = self.drive(self.rebuilding_step(), die, ends=[KILLED])
        status = taxosim.open(self.out).status()
        assert status["analyses"]["second_describe"]["done"] >= SAMPLES // 2, "results were lost"
        return struck

    def kill_during_a_merge(self):
        call = partial(merge, self.shards)
        struck = self.drive(self.rebuilding_step(), die, ends=[0, KILLED], call=call)
        if self.rng.random() < 0.5:
            call(out=self.out)
            assert cube_files(self.out) == self.files, "another cube after a merge"
        return struck

    def rebuilding_step(self):
        """As often near the end, where the new files take the place of the old, as before it."""
        end = len(self.files) + 8
        return self.rng.choice([self.rng.randint(1, end), self.rng.randint(end - 3, end + 10)])

    def mix_ages(self):
        """Half a sync, either way, with a finished run, a shorter one or one not yet amended."""
        old, new = self.rng.sample([self.undisturbed.path, self.younger, self.earlier], 2)
        if not Folder(self.out).manifest.exists():
            shutil.rmtree(self.out, ignore_errors=True)
            shutil.copytree(old, self.out)
        mix(new, self.out, self.rng)
        return True

    def kill_during_a_write(self):
        return self.drive(self.any_step(), die, ends=[0, KILLED])

    def kill_at_any_time(self):
        with self.driver() as process:
            process.join(self.rng.uniform(0, self.seconds))
        assert process.exitcode in (0, KILLED), f"the driver ended with {process.exitcode}"
        return process.exitcode

    def kill_a_worker(self):
        """Just as the first results come in, with the window full."""
        shutil.rmtree(self.out, ignore_errors=True)
        try:
            self.client.wait_for_workers(2, timeout=20)
        except TimeoutError:  # Now and then Dask's nanny does not restart the last one killed.
            self.client.cluster.scale(len(self.client.cluster.worker_spec) + 1)
            self.client.wait_for_workers(2, timeout=120)
        pid = self.rng.choice(list(self.client.run(os.getpid).values()))
        self.drive(self.creation_steps + self.rng.randint(1, 5), kill_worker, pid, self.mark)
        return self.mark.exists()

    def full_disk(self):
        size = self.rng.choice([0, 100, 3000, 20_000])
        return self.drive(self.any_step(), fill_disk, size, ends=[0, STOPPED])

    def delete_a_chunk(self):
        return self._damage(delete)

    def cut_a_chunk(self):
        return self._damage(cut)

    def flip_a_bit(self):
        return self._damage(flip)

    def damage_during_the_run(self):
        harm = self.rng.choice([delete, cut, flip])
        self.drive(self.any_step(), damage, self.out, harm, self.rng.random(), self.mark)
        return self.mark.exists()

    def _damage(self, harm):
        if not self.out.exists():
            shutil.copytree(self.undisturbed.path, self.out)
        self.mark.unlink(missing_ok=True)
        damage(self.out, harm, self.rng.random(), self.mark)
        return self.mark.exists()

    def round(self, faults):
        """Returns the names of the faults that struck."""
        shutil.rmtree(self.out, ignore_errors=True)
        struck = []
        for fault in faults:
            if fault(self):
                struck.append(fault.__name__)
            if Folder(self.out).manifest.exists():
                cube = taxosim.open(self.out).cube
                amended = cube.sizes["analysis"] > 1
                assert_counted_equal(
                    cube, self.cube if amended else taxosim.open(self.earlier).cube
                )
        status = self.finish(self.out).status()
        assert cube_files(self.out) == self.files, f"another cube after {struck}"
        expected = self.undisturbed.status()
        assert status["failed"] == expected["failed"], struck
        # An older file of incidents beside a newer seal loses causes, though no failure.
        lost = "mix_ages" in struck and any(x["cause"] == LOST.cause for x in status["failures"])
        assert lost or status["failures"] == expected["failures"], struck
        return struck

    def seconds_lost(self):
        """Kill a slow run. How long ago was the oldest sample finished that is not stored?"""
        shutil.rmtree(self.out, ignore_errors=True)
        # Tasks of the last driver that was killed may still be running, and writing to its journal.
        journal = self.out.with_name(f"journal-{time.monotonic_ns()}")
        journal.write_text("")
        with self.driver(spec=toy(pause=0.05, journal=str(journal))) as process:
            while not journal.stat().st_size and process.is_alive():
                time.sleep(0.1)
            # Longer than the limit, or a driver that stored nothing would pass.
            process.join(self.rng.uniform(MOST_SECONDS_LOST + 2, MOST_SECONDS_LOST + 5))
            killed = time.time()
        assert process.exitcode == KILLED
        assert counts(self.out)[0] > 0
        cube = taxosim.open(self.out).cube.load()
        stored = set(cube.u.values[cube.status == 1].tolist())
        finished = [tuple(map(float, line.split())) for line in journal.read_text().splitlines()]
        return killed - min((when for u, when in finished if u not in stored), default=killed)


FAULTS = [
    Campaign.kill_during_creation,
    Campaign.kill_during_extension,
    Campaign.kill_a_worker,
    Campaign.kill_during_an_amendment,
    Campaign.kill_during_a_merge,
    Campaign.mix_ages,
    Campaign.kill_during_a_write,
    Campaign.kill_at_any_time,
    Campaign.full_disk,
    Campaign.delete_a_chunk,
    Campaign.cut_a_chunk,
    Campaign.flip_a_bit,
    Campaign.damage_during_the_run,
]
# These need an empty folder, so they come first in a round.
OPENERS = FAULTS[:5]


def run_campaign(faults, *, seed, timed_kills):
    """The faults that struck, by kind, and the seconds of work that each timed kill lost."""
    with tempfile.TemporaryDirectory() as folder, own_cluster(2) as client:
        campaign, struck = Campaign(client, Path(folder), seed), Counter()
        rng = campaign.rng
        while struck.total() < faults or len(struck) < len(FAULTS):
            rarest = min(FAULTS, key=lambda fault: struck[fault.__name__])
            more = rng.sample(FAULTS[len(OPENERS) :], rng.choice([0, 0, 1, 2]))
            struck.update(campaign.round([rarest, *more][: max(faults - struck.total(), 1)]))
            print(f"{struck.total()} faults so far", file=sys.stderr, flush=True)
        return struck, [campaign.seconds_lost() for _ in range(timed_kills)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--timed-kills", type=int, default=5)
    options = parser.parse_args()
    struck, lost = run_campaign(options.faults, seed=options.seed, timed_kills=options.timed_kills)
    for name, count in sorted(struck.items()):
        print(f"{count:5}  {name.replace('_', ' ')}")
    print(f"{struck.total():5}  faults; every run ended in the undisturbed cube, byte for byte")
    if lost:
        print(f"Finished work lost by a kill: {', '.join(f'{s:.1f} s' for s in lost)}")
        sys.exit(max(lost) > MOST_SECONDS_LOST)


if __name__ == "__main__":
    main()
