"""The installed packages that users' code imports, for a run to record their versions."""

import base64
import pickletools
import sys
from collections.abc import Iterator, Mapping
from importlib.metadata import packages_distributions, version

from taxosim import environment
from taxosim.simulation.usercode.python.statements import imported_names


def library_versions(sources: Mapping[str, str]) -> dict[str, str]:
    """By their names for pip. What the sources hold themselves needs no installing."""
    own = {part.removesuffix(".py") for path in sources for part in path.split("/")}
    tops = {name.partition(".")[0] for each in sources.items() for name in _named(*each)}
    if not (tops := tops - own - sys.stdlib_module_names - environment.versions().keys()):
        return {}
    packages = packages_distributions()
    return {name: version(name) for top in sorted(tops) for name in packages.get(top, ())}


def _named(path: str, text: str) -> Iterator[str]:
    if path.endswith(".py"):
        yield from imported_names(text, path)
    elif path.endswith(".pickle.txt"):
        values = (value for _, value, _ in pickletools.genops(base64.b64decode(text)))
        yield from (value for value in values if isinstance(value, str) and value in sys.modules)
