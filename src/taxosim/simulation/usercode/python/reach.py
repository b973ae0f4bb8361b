"""Which edits of a user's modules are known to be local.

A plain function or constant counts for the blocks that can name it. A statement that runs on
import could do anything, so it counts for every block, with all that it can name.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from taxosim.simulation.usercode.code import Fingerprint
from taxosim.simulation.usercode.python.statements import (
    Statement,
    formula_words,
    module_of,
    statements,
)

_LOOKUPS = re.compile(
    r"(globals|locals|vars|eval|exec|__import__|sys\.(modules|_getframe)|importlib|inspect"
    r"|pkgutil|runpy)\b|.*\.__globals__"
)
"""Ways to find a name that the source does not spell out."""
Name = tuple[str | None, str | None]
"""A file and a name in it. None stands for any."""


def fingerprint(
    files: Mapping[str, str], module: str, name: str, texts: Sequence[str]
) -> Fingerprint:
    """For the function of this name. ``texts`` may be formulas."""
    modules = _modules(tuple(files.items()))
    path = modules.paths[module]
    words = [(None, word) for text in texts for word in formula_words(text)]
    own = modules.reached([(path, name), *words]), tuple(modules.run_by(module, set()))
    return Fingerprint(own, modules.common, frozenset(files))


class _Modules:
    def __init__(self, files: Iterable[tuple[str, str]]) -> None:
        self.statements = {path: statements(text, path) for path, text in files}
        self.paths = {module_of(path): path for path in self.statements}
        self._own = {each for module in self.paths for each in _with_packages(module)}
        imports = [pair for own in self.statements.values() for s in own for pair in s.imports]
        self._module_names = {name for name, full in imports if full in self._own}
        self._module_names |= {
            n for n, full in imports if full.split(".")[-1] in self._module_names
        }
        self._plain: dict[Name, list[tuple[str, str, Statement]]] = defaultdict(list)
        self._running: dict[str, list[Statement]] = defaultdict(list)
        for path, own in self.statements.items():
            self._sort(path, own)
        running = [(path, s) for path, own in self._running.items() for s in own]
        texts = {(path, *(s.text for s in own)) for path, own in self._running.items() if own}
        self.common = self.reached(n for path, s in running for n in self._names(path, s)) | texts

    def _sort(self, path: str, own: list[Statement]) -> None:
        meanings = defaultdict(set)
        for statement in own:
            for name in statement.binds:
                meanings[name].add(statement.text)
        for statement in own:
            if not statement.plain or any(len(meanings[name]) > 1 for name in statement.binds):
                self._running[path].append(statement)
                continue
            place = len(self._running[path])  # Moving it past one of those may change a value.
            for name in statement.binds:
                for key in ((path, name), (None, name), (None, None)):
                    self._plain[key].append((path, f"{statement.text} #{place}", statement))

    def reached(self, names: Iterable[Name]) -> frozenset[tuple[str, ...]]:
        """The plain statements that define these names, and all that those name."""
        waiting, seen, found = list(names), set(), set()
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                for path, text, statement in self._plain.get(name, ()):
                    found.add((path, text))
                    waiting += self._names(path, statement)
        return frozenset(found)

    def _names(self, path: str, statement: Statement) -> Iterator[Name]:
        aliases = {
            name: full for s in (*self._imports(path), statement) for name, full in s.imports
        }
        stars = (full for s in self._imports(path) for name, full in s.imports if name == "*")
        starred = any(full.partition(".")[0] in self._own for full in stars)
        for _, full in statement.imports:
            if full.partition(".")[0] in self._own:
                yield None, full.rpartition(".")[2]
        for chain in statement.chains:
            first, *rest = chain.split(".")
            yield None if starred else path, first
            if first in self._module_names:
                yield from ((None, part) for part in rest)
                if chain.split(".")[-1] in self._module_names or "__" in chain:
                    yield None, None  # The module itself is passed around.
            if _LOOKUPS.match(".".join([aliases.get(first, first), *rest])):
                yield None, None

    def _imports(self, path: str) -> list[Statement]:
        return [statement for statement in self.statements[path] if statement.imports]

    def run_by(self, module: str, seen: set[str]) -> Iterator[str]:
        """The file of each running statement, in the order in which importing it runs them."""
        for each in _with_packages(module):
            if (path := self.paths.get(each)) and path not in seen:
                seen.add(path)
                for statement in self.statements[path]:
                    for name in sorted(statement.at_once):
                        yield from self.run_by(name, seen)
                    if statement in self._running[path]:
                        yield path


def _with_packages(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: at + 1]) for at in range(len(parts))]


_modules = lru_cache(maxsize=64)(_Modules)
