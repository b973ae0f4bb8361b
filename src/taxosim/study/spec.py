"""Finding a spec, reading it, and checking its outline."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from taxosim.errors import InputError
from taxosim.study.bundled import bundled_specs
from taxosim.study.validation import unknown

MAX_SAMPLES = 100_000_000
MAX_SPEC_BYTES = 1_000_000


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
    parameters: dict[str, Any] = {}
    data: dict[str, Any]
    analysis: list[dict[str, Any]] = []
    tables: dict[str, Any] = {}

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


def find_spec(source: str | Path) -> Path:
    """The file of a spec that is given by its path, or by the name of a bundled study."""
    path, bundled = Path(source), bundled_specs()
    if path.is_file():
        return path.absolute()
    if str(source) in bundled:
        return bundled[str(source)]
    raise InputError(f"{source} is no spec file, and an {unknown('study', str(source), bundled)}")


def read_spec(path: Path) -> dict[str, Any]:
    """The contents of a spec file. Its name is the file's, unless it says otherwise."""
    try:
        if path.stat().st_size > MAX_SPEC_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_SPEC_BYTES:,} bytes for a spec")
        return {"name": path.stem, **tomllib.loads(path.read_text(encoding="utf-8-sig"))}
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"cannot read {path} as TOML: {error}") from None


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
