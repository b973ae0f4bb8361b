"""A function in a file or module, as source text that travels with the study.

The text is what the run keeps, so the text is what runs, whatever becomes of the file meanwhile.
"""

import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from taxosim.errors import InputError, unknown
from taxosim.simulation.usercode.code import Description, Fingerprint, Session, Workplace
from taxosim.simulation.usercode.declaration import declaration_of
from taxosim.simulation.usercode.python import modules, reach
from taxosim.simulation.usercode.python.session import PythonSession, describe, note_markers
from taxosim.simulation.usercode.python.statements import imported_names
from taxosim.simulation.usercode.warning_rules import WarningRules
from taxosim.simulation.variables import Output


@dataclass(frozen=True)
class FileFunction:
    """A function, with the text of its module and of the user's modules that this imports."""

    root: str
    files: dict[str, str]
    module: str
    name: str
    folder: str | None = None
    """The way to ``root`` from the spec's folder, if it lies within."""

    @property
    def unit(self) -> str:
        return f"{self.root}:{self.module}"

    def fingerprint(self, texts: Sequence[str]) -> Fingerprint:
        return reach.fingerprint(self.files, self.module, self.name, texts)

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, str(self.fingerprint([]))))

    def install(self, workplace: Workplace) -> None:
        listed = workplace.home and self.folder is not None
        shown = Path(str(workplace.home), str(self.folder)) if listed else Path(self.root)
        modules.install(self.root, self.files, shown, workplace.private)

    def describe(self, *, generator: bool) -> Description:
        try:
            names, rules = _imported(self.root, self.module)
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot load {self.module}: {_with_its_line(error)}") from None
        if self.name not in names:
            blocks = [name for name, value in names.items() if declaration_of(value)]
            raise InputError(f"in {self.module}, {unknown('function', self.name, blocks)}")
        return describe(names[self.name], self.name, rules, generator=generator)

    def start(self, key: str, outputs: Sequence[Output]) -> Session:
        return PythonSession(_imported(self.root, self.module)[0][self.name], key)


@cache
def _imported(root: str, module: str) -> tuple[dict[str, Any], WarningRules]:
    """The module's names, and the rules that importing it has left."""
    WarningRules().install()
    names = vars(modules.import_from(root, module))
    for each in modules.imported_modules():
        note_markers(vars(each))
    return names, WarningRules.current()


def _with_its_line(error: BaseException) -> str:
    """The error, with the line of the user's module that raised it."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
    where = f" ({Path(frames[0].filename).name}, line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"


def gather(module: str, read: Callable[[str], str | None]) -> dict[str, str]:
    """The files of a module, of its packages and of all that they import and ``read`` finds."""
    files: dict[str, str] = {}
    waiting, seen = [module], {""}
    while waiting:
        name = waiting.pop()
        if name in seen:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        stem = name.replace(".", "/")
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if (text := read(path)) is not None:
                files[path] = text
                waiting += imported_names(text, path)
                break
    return dict(sorted(files.items()))
