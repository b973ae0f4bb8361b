"""Finding a spec, reading it, and checking its outline."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from taxosim.errors import InputError, unknown
from taxosim.options import named
from taxosim.pages.words import Labels
from taxosim.simulation.variables import MAX_SAMPLES
from taxosim.validation import read_toml


class Outline(BaseModel):
    """The top level of a spec. Each part is checked by the module that gives it meaning."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    title: str = ""
    seed: int = Field(ge=0, lt=2**63)
    samples: int | None = Field(default=None, ge=1)
    replications: int | None = Field(default=None, ge=1)
    design: dict[str, Any] = {}
    exclude: list[dict[str, Any]] = []
    rows: list[dict[str, Any]] = []
    paired: list[str] = []
    was_constant: dict[str, Any] = {}
    parameters: dict[str, Any] = {}
    setup: dict[str, Any] | None = None
    data: dict[str, Any]
    analysis: list[dict[str, Any]] = []
    tables: dict[str, Any] = {}
    labels: Labels = {}
    files: list[str] = []
    timeout: str | float | None = None

    @field_validator("name")
    @classmethod
    def _fit_for_a_folder(cls, name: str) -> str:
        plain = all(letter.isalnum() or letter in "_-. " for letter in name)
        if not (plain and name[:1].isalnum() and len(name) <= 100):
            raise ValueError(
                f"{name!r} names the run's folder, so it must start with a letter or digit and "
                "hold at most 100 letters, digits, spaces, '_', '-' and '.'"
            )
        return name

    def size(self, cells: int) -> int:
        """The number of samples in a design of so many cells."""
        if (self.samples is None) == (self.replications is None):
            raise InputError("samples: give either samples, or replications for each cell")
        size = self.samples or cells * (self.replications or 0)
        if size > MAX_SAMPLES:
            key = "samples" if self.samples else "replications"
            raise InputError(f"{key}: {size:,} samples are more than the limit of {MAX_SAMPLES:,}")
        return size


def find_spec(source: str | PathLike[str]) -> Path:
    """The file of a spec that is given by its path, or by the name of a bundled study."""
    path, bundled = Path(source), bundled_specs()
    if path.is_file():
        return path.absolute()
    if str(source) in bundled:
        return bundled[str(source)]
    if path.is_dir():
        raise InputError(f"{source} is a folder, not a spec file. `taxosim resume` continues a run")
    raise InputError(f"no such file, and {unknown('bundled study', str(source), bundled)}")


def read_spec(path: Path) -> dict[str, Any]:
    """The contents of a spec file. Its name is the file's, unless it says otherwise."""
    return {"name": re.sub(r"[^\w. -]", "_", path.stem).lstrip("_.- "), **read_toml(path, "spec")}


def check_overrides(spec: Mapping[str, Any], keys: Iterable[str]) -> None:
    """Answer ``n=500`` with the dotted key that was meant."""
    entries = spec.get("analysis")
    parts = {part: spec.get(part) for part in ("design", "parameters", "setup", "data")}
    parts |= {f"analysis.{at}": x for at, x in enumerate(entries if type(entries) is list else [])}
    for key in (key for key in keys if key not in Outline.model_fields):
        if meant := [f"{at}.{key}" for at, x in parts.items() if isinstance(x, dict) and key in x]:
            raise InputError(
                f"{named('overrides')} {key}: give the whole key, {' or '.join(meant)}"
            )


def plain(value: Any, key: str = "") -> Any:
    """A value from TOML or Python as JSON would hold it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        texts = [str(name).lower() if isinstance(name, bool) else str(name) for name in value]
        return {
            text: plain(item, f"{key}.{text}".lstrip("."))
            for text, item in zip(texts, value.values(), strict=True)
        }
    if isinstance(value, list | tuple | range):
        return [plain(item, f"{key}.{index}") for index, item in enumerate(value)]
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"{key}: a spec holds text, numbers, lists and tables, not {value!r:.80}")


def bundled_specs() -> dict[str, Path]:
    """Each bundled spec by name: from inside the wheel, or from ``studies/`` in a checkout."""
    package = Path(__file__).resolve().parents[2]
    folder = package / "studies"
    if not folder.is_dir():
        folder = package.parents[1] / "studies"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}
