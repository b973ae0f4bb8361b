"""How a study differs from a stored run, and what makes the run one of that study."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.options import named
from taxosim.simulation.batch import GENERATOR, step_name
from taxosim.simulation.blocks.streams import BY_NUMBER
from taxosim.simulation.spec.design import Design, label_of, name_of, parse_design
from taxosim.simulation.spec.parameters import parse_parameters
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import Manifest, amendment_record
from taxosim.simulation.store.rebuilding import Renumbering, Stored
from taxosim.simulation.study import Study
from taxosim.simulation.variables import MAX_SAMPLES, Label
from taxosim.text import counted, first_few

_NO_VALUE = ("absent", "a factor")
_SHOWN, _CELLS_SHOWN = 10, 3
Mismatch = tuple[str, str, str]
"""A key of the fingerprint, with its old and its new value."""


@dataclass(frozen=True)
class Amendment:
    """What a launch does to a stored run."""

    study: Study
    stored: Stored
    """The run as it is, without the steps that are redone or discarded."""
    lost: list[str]
    """In words, like the additions: what the spec no longer has."""
    added: list[str]
    notes: list[str] = field(default_factory=list)
    """How a doubt was settled."""

    @property
    def kept(self) -> list[str]:
        """The steps whose results stay."""
        return [key for key in self.stored.manifest.outputs if key not in self.stored.without]

    @property
    def redone(self) -> list[str]:
        return [key for key in self.study.pipeline.outputs if key in self.stored.without]

    @property
    def changes(self) -> list[str]:
        redone = [f"redo the analysis {step_name(key)}" for key in self.redone]
        redone = ["redo the data, and so all analyses"] if GENERATOR in self.redone else redone
        return [*self.added, *redone, *(f"discard {text}" for text in self.lost), *self.notes]

    def following(self, keys: Collection[str]) -> list[str]:
        """These of the kept steps, and all that depend on them."""
        found = set(keys)
        for step in self.study.pipeline.steps:
            if found & {GENERATOR, *step.needs}:
                found.add(step.key)
        return [key for key in self.kept if key in found]

    def redoing(self, keys: Collection[str]) -> "Amendment":
        without = [*self.stored.without, *self.following(keys)]
        return replace(self, stored=replace(self.stored, without=without))

    def manifest(self, new: Manifest, *, sized: bool) -> Manifest:
        """The run's next one. ``sized`` says that the size is the command's, and not the spec's."""
        old, changes = self.stored.manifest, self.changes
        size = max(new.size, _size_to_hold(old, self.stored.renumbering))
        # What is new gets all the replications that the run has, however it came by them.
        own = new.size > old.size or (changes and not sized)
        return replace(
            new,
            spec={**new.spec, "samples": size},
            requested=new.size if own else min(old.requested, size),
            versions=old.versions,
            legs=old.legs,
            redoing=[key for key in new.outputs if key in [*old.redoing, *self.redone]],
            amendments=old.amendments + ([amendment_record(changes)] if changes else []),
        )


def plan_amendment(
    folder: Folder, old: Manifest, study: Study, redo: Collection[str], *, discard: bool
) -> Amendment:
    """From all that the spec itself shows. Refuses to mix numbers, or to delete unasked.

    ``redo`` has the keys of steps. One that was being redone already goes on where it stopped.
    """
    design = parse_design(old.spec)
    # The old cells, with the levels that their constants have become.
    became = {n: x for n, x in study.design.was_constant.items() if n not in design.factors}
    before = [name_of(levels | became) for levels in design.levels()]
    after = list(map(name_of, study.design.levels()))
    positions = {name: position for position, name in enumerate(after)}
    cells = np.array([positions.get(name, -1) for name in before], dtype=np.int64)
    found = [x for x in old.differences(study.manifest()) if not _is_as_before(x, became)]
    _check_design(folder, old, study, found, design, cells)
    _check_parameters(folder, old, study, design, cells)

    steps, parameters, known = study.pipeline.outputs, old.spec.get("parameters", {}), set(before)
    gone = [key for key in old.outputs if key not in steps]
    lost = [
        *(f"the analysis {step_name(key)}" for key in gone),
        *(
            f"the parameter {name}"
            for name in parameters
            if name not in (*study.parameters, *became)
        ),
        *_describe_cells([name for name in before if name not in positions]),
    ]
    added = [
        *(f"add the analysis {step_name(key)}" for key in steps if key not in old.outputs),
        *(f"make {name} a factor" for name in became),
        *(f"add the parameter {name}" for name in study.parameters if name not in parameters),
        *(f"add {text}" for text in _describe_cells([name for name in after if name not in known])),
    ]
    if before != after and known == set(after):
        added.append("put the cells into the spec's new order")
    stored = Stored(folder, old, Renumbering(cells, len(after)), gone)
    amendment = Amendment(study, stored, lost, added)
    own = {key: [x for x in found if x[0].startswith(f"{key}.")] for key in amendment.kept}
    amendment = amendment.redoing(
        [k for k in own if k in redo and (own[k] or k not in old.redoing)]
    )
    _refuse_changed(folder, {key: own[key] for key in amendment.kept if own[key]})
    if lost and not discard:
        raise InputError(
            f"{folder.path} has results that the spec no longer has, and was left untouched:\n"
            + "".join(f"  {line}\n" for line in lost)
            + f"Put them back into the spec, or delete them with {named('discard', True)}."
        )
    return amendment


def describe_mismatches(found: list[Mismatch], before: str, after: str) -> str:
    lines = (f"{key}: {old} {before}, {new} {after}" for key, old, new in found)
    return "  " + first_few(lines, _SHOWN, "\n  ")


def redo_option(keys: Collection[str]) -> str:
    """What replaces the results of these steps, ready to paste."""
    return named("redo", *([GENERATOR] if GENERATOR in keys else map(step_name, keys)))


def _refusal(folder: Folder, found: list[Mismatch], advice: str) -> InputError:
    listed = describe_mismatches(found, "in the run", "now")
    return InputError(
        f"{folder.path} holds a run with other numbers, and was left untouched:\n{listed}\n{advice}"
    )


def _is_as_before(mismatch: Mismatch, became: Mapping[str, Label]) -> bool:
    """Whether a block merely gets from a factor what it had from a constant, option or default."""
    key, old, new = mismatch
    name = re.split(r"\.|setup ", key)[-1]
    if name == "parameters read":
        return {*old.split(", ")} - {*became, "none"} == {*new.split(", ")} - {"none"}
    of_a_step = key.startswith((f"{GENERATOR}.", "analysis.")) and name in became
    gone = of_a_step and old not in _NO_VALUE and new in _NO_VALUE
    return gone and label_of(json.loads(old)) == became[name]


def _check_design(
    folder: Folder,
    old: Manifest,
    study: Study,
    found: list[Mismatch],
    design: Design,
    cells: NDArray[np.int64],
) -> None:
    """Each stored sample must still get the random numbers that it had."""
    new, why = study.design, ""
    unexplained = new.factors.keys() - design.factors.keys() - new.was_constant.keys()
    if study.pipeline.addressing.version == BY_NUMBER:
        why = "The design of a run that was begun in format 1 cannot change."
    elif unexplained or design.factors.keys() - new.factors.keys():
        why = "A run can take new levels, but its factors cannot change: they decide its random "
        why += f"numbers.{_advice_on_constants(old, new, unexplained) if unexplained else ''}"
    elif old.shard.count > 1:
        why = "The design of a shard cannot change: merge the shards first."
    elif any(design.stream_name(a) != new.stream_name(b) for a, b in enumerate(cells) if b >= 0):
        why = "With this `paired` or `was_constant`, stored cells would get other random numbers."
    parts = ("design", "exclude", "paired", "was_constant") if why else ()
    of_design = [x for x in found if x[0].partition(".")[0] in parts]
    if refused := [x for x in found if x[0] in ("seed", "streams")] + of_design:
        raise _refusal(folder, refused, f"{why if of_design else ''}\n{_another_study()}".strip())


def _advice_on_constants(old: Manifest, new: Design, names: Collection[str]) -> str:
    """The line that keeps the stored cells, if each new factor was one of its levels before."""
    constants = dict(new.was_constant)
    for name in names:
        place = rf"(parameters|data|analysis\.[^.]+)\.(setup )?{name}"
        texts = (text for key, text in old.settings.items() if re.fullmatch(place, key))
        values = [label_of(json.loads(text)) for text in texts if text not in _NO_VALUE]
        if not values or values[0] not in new.factors[name]:
            return ""
        constants[name] = values[0]
    levels = (
        f"{n} = {json.dumps(new.value(n, x), ensure_ascii=False)}" for n, x in constants.items()
    )
    line = f"was_constant = {{ {', '.join(levels)} }}"
    return f" To keep the stored results, add this line at the top of the spec:\n  {line}"


def _check_parameters(
    folder: Folder, old: Manifest, study: Study, design: Design, cells: NDArray[np.int64]
) -> None:
    """Compared cell by cell, because a new level may need a case of its own."""
    found = []
    for name, parameter in parse_parameters(old.spec.get("parameters", {}), design).items():
        if name in study.factors and parameter.constant != study.design.was_constant.get(name):
            level = json.dumps(study.design.was_constant.get(name))
            found.append((f"was_constant.{name}", parameter.cases[0].describe(), level))
        elif name in study.parameters:
            cases = study.parameters[name].cases
            which = np.argmax([case.cells for case in cases], axis=0)
            for was in parameter.cases:
                now = (cases[at] for at in np.unique(which[cells[was.cells & (cells >= 0)]]))
                found += [
                    (x.key, was.distribution, x.distribution)
                    for x in now
                    if x.distribution != was.distribution
                ]
    if found:
        raise _refusal(folder, found, _another_study())


def _another_study() -> str:
    return f"Undo the change, or start a new run with {named('out')}."


def _refuse_changed(folder: Folder, changed: Mapping[str, list[Mismatch]]) -> None:
    if names := ["The generator" if key == GENERATOR else step_name(key) for key in changed]:
        raise _refusal(
            folder,
            [x for found in changed.values() for x in found],
            f"{', '.join(names)} {'have' if names[1:] else 'has'} changed. Undo the change, or "
            f"replace the stored results with {redo_option(changed)}.",
        )


def _size_to_hold(old: Manifest, renumbering: Renumbering) -> int:
    """The size at which each cell that stays has all the replications that it had."""
    last = np.arange(max(old.size - len(renumbering.cells), 0), old.size)
    size = int(renumbering.forward(last).max()) + 1
    if len(renumbering.cells) != renumbering.count:
        size = -(-size // renumbering.count) * renumbering.count
    if size > MAX_SAMPLES:
        raise InputError(
            f"design: the new cells make {size:,} samples, more than the limit of {MAX_SAMPLES:,}"
        )
    return size


def _describe_cells(names: list[str]) -> Iterator[str]:
    if names:
        cells = (", ".join(f"{f} = {x}" for f, x in json.loads(name).items()) for name in names)
        yield f"{counted(len(names), 'cell')} ({first_few(cells, _CELLS_SHOWN, '; ')})"
