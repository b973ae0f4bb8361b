"""The studies that ship with taxosim."""

from pathlib import Path


def bundled_specs() -> dict[str, Path]:
    """Each bundled spec by name: from inside the wheel, or from ``studies/`` in a checkout."""
    package = Path(__file__).resolve().parents[1]
    folder = package / "studies"
    if not folder.is_dir():
        folder = package.parents[1] / "studies"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}
