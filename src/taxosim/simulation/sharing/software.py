"""What a colleague installs to repeat a run: taxosim itself, and the versions of all else."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import taxosim
from taxosim.simulation.spec.reading import bundled_specs


def python_files(used: Mapping[str, str]) -> dict[str, bytes]:
    """For pip. The run has recorded some versions; those of their dependencies are today's."""
    wheel = f"taxosim-{taxosim.__version__}-py3-none-any.whl"
    pins: dict[str, str] = {
        canonicalize_name(name): version
        for name, version in used.items()
        if name not in ("python", "taxosim") and name.partition(" ")[0] != "R"
    }
    present = _installed(["taxosim", *pins])
    # Today's dependencies need not suit another version of a recorded library.
    others = present if all(present.get(name) == x for name, x in pins.items()) else {}

    def lines(versions: Mapping[str, str]) -> str:
        return "".join(
            f"{name}=={x.partition('+')[0]}\n"
            for name, x in sorted(versions.items())
            if name != "taxosim"
        )

    requirements = f"-c software/constraints.txt\n./software/{wheel}\n{lines(pins)}"
    return {
        f"software/{wheel}": _wheel(),
        "software/constraints.txt": lines(others).encode(),
        "requirements.txt": requirements.encode(),
    }


def _installed(names: Iterable[str]) -> dict[str, str]:
    """The versions of these packages, and of all that they need."""
    found, waiting = dict[str, str](), [Requirement(name) for name in names]
    for wanted in waiting:
        if (name := canonicalize_name(wanted.name)) not in found:
            with suppress(PackageNotFoundError):
                found[name] = (package := distribution(name)).version
                needs = map(Requirement, package.requires or ())
                waiting += [x for x in needs if not x.marker or x.marker.evaluate({"extra": ""})]
    return found


def _wheel() -> bytes:
    """This very taxosim, so that an archive needs no other source of it."""
    root, info = Path(taxosim.__file__).parent, f"taxosim-{taxosim.__version__}.dist-info"
    studies = next(iter(bundled_specs().values())).parent
    files = {
        f"{within}/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for within, folder in {"taxosim": root, "taxosim/studies": studies}.items()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        files[f"{info}/{name}"] = (distribution("taxosim").read_text(name) or "").encode()
    digests = {
        name: base64.urlsafe_b64encode(hashlib.sha256(x).digest()) for name, x in files.items()
    }
    record = (
        f"{name},sha256={digests[name].decode().rstrip('=')},{len(x)}\n"
        for name, x in files.items()
    )
    files[f"{info}/RECORD"] = f"{''.join(record)}{info}/RECORD,,\n".encode()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, each in files.items():
            wheel.writestr(name, each)
    return content.getvalue()
