"""Which stored results an edit of users' code or files puts in doubt. Doubt counts as change.

The sources that a run has kept and the present ones are read by the same rule, so neither another
release nor another Python makes a difference.
"""

import ast
import difflib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from taxosim.environment import differences
from taxosim.errors import InputError
from taxosim.simulation.batch import SETUP
from taxosim.simulation.blocks.parsing import entries_of
from taxosim.simulation.runner.describing import describe
from taxosim.simulation.runner.runner import PackedStudy
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.usercode.code import Code, Fingerprint
from taxosim.simulation.usercode.data_files import DataFiles
from taxosim.simulation.usercode.library import Library
from taxosim.simulation.usercode.python.statements import parsed
from taxosim.simulation.usercode.unlisted_files import MISSING
from taxosim.text import first_few

_MOST_LINES = 12


@dataclass(frozen=True)
class Edits:
    steps: list[str]
    """Those in doubt, among the steps that both have."""
    lines: list[str]
    """What has changed, for a message."""
    certain: bool = True
    """False if the run has merely kept too little to compare."""


def find_edits(old: Manifest, new: Manifest, *, executing: bool = False) -> Edits:
    """With ``executing``, a function that was frozen by another release is loaded to compare it."""
    before, after = _codes(old), _codes(new)
    common = [key for key in after if key in before]
    lines = list(_changed_files(old, new))
    uses = [{entry.key: entry.use for entry in entries_of(each.spec)} for each in (old, new)]
    if not lines and (old.sources, uses[0]) == (new.sources, uses[1]) and all(before.values()):
        return Edits([], [])
    olds, news = _fingerprints(before, old), _fingerprints(after, new)
    kept = {file for key in common if key in news for file in news[key].files}
    everything = bool(lines) or _common(olds, kept) != _common(news, kept)
    edited = any(_differs(text, new.sources.get(name), name) for name, text in old.sources.items())
    steps = []
    for key in common:
        was, now = olds.get(key), news.get(key)
        if (
            not (was and now)
            or everything
            or (now.shares_modules and edited)
            or (was.own != now.own and not (executing and _digest_today(before, key) == now.own))
        ):
            steps.append(key)
    if SETUP in steps:
        steps += [
            key for key in common if f"{key}.setup use" in new.fingerprint and key not in steps
        ]
    if not (lines := [*lines, *_changed_lines(old.sources, new.sources)]):
        lines = [f"{key}: its function, or a helper or value that it uses" for key in steps]
    unkept = [f"{key}: the run has no copy of its code" for key in common if key not in olds]
    if old.format_version == 2 and not everything:
        frozen = (key for key in steps if (code := before[key]) and code.unit is None)
        unkept += [f"{key}: an earlier release froze its function in another way" for key in frozen]
    return Edits(
        steps, first_few(unkept or lines, _MOST_LINES, "\n").split("\n"), bool(steps) and not unkept
    )


def _codes(run: Manifest) -> dict[str, Code | None]:
    """The users' blocks as the run has kept them."""
    library, found = Library(None, run.sources), dict[str, Code | None]()
    for entry in entries_of(run.spec):
        if f"{entry.key}.version" not in run.fingerprint or ":" in entry.use:
            found[entry.key] = None
            with suppress(InputError):
                found[entry.key] = library.find(entry.place)
    return found


def _fingerprints(codes: Mapping[str, Code | None], run: Manifest) -> dict[str, Fingerprint]:
    return {key: code.fingerprint(_texts_for(key, run)) for key, code in codes.items() if code}


def _common(fingerprints: Mapping[str, Fingerprint], files: set[str]) -> set[Any]:
    """A block that comes or goes counts if it has a file in common with those that stay."""
    return {part for each in fingerprints.values() if each.files & files for part in each.common}


def _differs(before: str, after: str | None, name: str) -> bool:
    if after is None or not name.endswith(".py"):
        return False
    return [*map(ast.dump, parsed(before))] != [*map(ast.dump, parsed(after))]


def _texts_for(key: str, run: Manifest) -> list[str]:
    """What of the spec a block may be given."""
    (options,) = (entry.options for entry in entries_of(run.spec) if entry.key == key)
    return list(
        _texts([options, run.spec.get("rows"), run.spec.get("design"), run.spec.get("parameters")])
    )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)


def _digest_today(codes: Mapping[str, Code | None], key: str) -> str | None:
    code = codes[key]
    if code and code.unit is None:
        with suppress(InputError):
            return describe({key: code}, PackedStudy(DataFiles()))[key].digest
    return None


def _changed_files(old: Manifest, new: Manifest) -> Iterator[str]:
    # A run of format 2 has not noted the files that the spec does not list.
    unlisted = [(old.unlisted, new.unlisted)] if old.format_version > 2 else []
    for before, after in [(old.files, new.files), *unlisted]:
        for name, was, now in differences(before, after):
            if {was, now} == {"absent", MISSING}:
                continue
            what = "is gone" if now in ("absent", MISSING) else "has changed"
            what = "is new" if was in ("absent", MISSING) else what
            yield f"{name} {what}"


def _changed_lines(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name in (name for name in {**old, **new} if name.endswith((".py", ".R", ".r"))):
        before, after = (sources.get(name, "").splitlines() for sources in (old, new))
        shown = name.partition("/")[2] if name.startswith(("outside-", "installed-")) else name
        for tag, *places in difflib.SequenceMatcher(None, before, after).get_opcodes():
            for sign, lines, ends in (("-", before, places[:2]), ("+", after, places[2:])):
                for at in range(*ends) if tag != "equal" else ():
                    if lines[at].strip():
                        yield f"{shown}, line {at + 1}: {sign} {lines[at].strip():.200}"
