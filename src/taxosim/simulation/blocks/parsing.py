"""From a spec's ``setup``, ``data`` and ``analysis`` entries to steps."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel, ConfigDict

from taxosim.errors import InputError, unknown
from taxosim.expressions import Filter
from taxosim.simulation.batch import BEFORE_ANALYSES, GENERATOR, SETUP
from taxosim.simulation.blocks.bundled import BundledStep, variant
from taxosim.simulation.blocks.protocol import Block, GeneratorBlock
from taxosim.simulation.blocks.steps import SECONDS, Step, UserStep
from taxosim.simulation.extensions import BLOCKS, installed, location
from taxosim.simulation.spec.design import Design
from taxosim.simulation.spec.overrides import analysis_name
from taxosim.simulation.usercode.code import Code, Description, digest
from taxosim.simulation.usercode.declaration import MAX_TILE, Declaration, Vectorised
from taxosim.simulation.usercode.library import Library
from taxosim.simulation.usercode.r.functions import RFunction
from taxosim.simulation.usercode.r.outputs import Declared, declaration
from taxosim.simulation.variables import Output, check_name
from taxosim.validation import validated

UNDECLARED = "undeclared_"


@dataclass(frozen=True)
class Entry:
    """The generator's or one analysis's part of a spec."""

    key: str
    use: str
    prefix: str
    options: Mapping[str, Any]

    @property
    def place(self) -> str:
        """Where its code lies, as ``module:attribute`` or ``file.py:function``."""
        if ":" in self.use:
            return self.use
        if self.use not in installed(BLOCKS):
            missing = unknown("block", self.use, installed(BLOCKS))
            raise InputError(f"{missing}; or your own, as 'file.py:function'")
        return location(BLOCKS, self.use)

    @property
    def bundled(self) -> bool:
        """Whether it names a ``Block`` class. A package's functions are for runners to import."""
        named = ":" not in self.use and self.place.rpartition(":")[2][:1].isupper()
        return named and isinstance(resolve_name(self.place), type)


def entries_of(spec: Mapping[str, Any]) -> list[Entry]:
    """The setup's if there is one, the generator's, and then each analysis's."""
    analyses = spec.get("analysis", ())
    keys = [f"analysis.{analysis_name(entry)}".rstrip(".") for entry in analyses]
    for key in keys:
        if keys.count(key) > 1:  # Their random streams go by name.
            raise InputError(
                f"{key} is listed twice. Keep the two apart with a prefix for the outputs of "
                'one, such as prefix = "other_", or with a name for each'
            )
    setup = [] if spec.get(SETUP) is None else [_entry(SETUP, spec[SETUP])]
    return [*setup, _entry(GENERATOR, spec["data"]), *map(_entry, keys, analyses)]


def _entry(key: str, given: Mapping[str, Any]) -> Entry:
    own = ("use",) if key in BEFORE_ANALYSES else ("use", "name", "prefix")
    if "use" not in given:
        raise InputError(f"{key}.use is missing: it names the block or function")
    for name in own:
        if not isinstance(given.get(name, ""), str):
            raise InputError(f"{key}.{name}: must be text, but is {given[name]!r}")
    if "name" in own and "name" in given:
        check_name(given["name"], f"{key}.name")
    options = {name: value for name, value in given.items() if name not in own}
    return Entry(key, given["use"], given.get("prefix", "") if "prefix" in own else "", options)


def find_codes(entries: Sequence[Entry], library: Library) -> dict[str, Code]:
    """The code of each entry that is not bundled, by its key."""
    codes = {}
    for entry in entries:
        try:
            if not entry.bundled:
                codes[entry.key] = library.find(entry.place)
        except InputError as error:
            raise InputError(f"{entry.key}.use: {error}") from None
    return codes


def parse_steps(
    entries: Sequence[Entry],
    codes: Mapping[str, Code],
    descriptions: Mapping[str, Description],
    design: Design,
    conditions: Sequence[Output],
) -> tuple[UserStep | None, tuple[Step, ...]]:
    """The setup if there is one, and the steps, among these factors and parameters."""
    known, setup, steps = [each.name for each in conditions], None, list[Step]()
    of_the_data: Collection[str] = ()
    for entry in entries:
        code, description = codes.get(entry.key), descriptions.get(entry.key)
        own = description.arguments if description else resolve_name(entry.place).model_fields
        is_analysis = entry.key not in BEFORE_ANALYSES
        ours = _Keys.model_fields.keys() - own if is_analysis else ()
        keys = {name: value for name, value in entry.options.items() if name in ours}
        entry = replace(entry, options={n: x for n, x in entry.options.items() if n not in keys})
        if isinstance(code, RFunction) and description:
            entry, description = _declared_in_the_spec(entry, description)
        if entry.key == SETUP:
            if not (code and description) or SETUP in known:
                raise InputError(
                    "setup: it must be a function of your own, and no factor or parameter can have "
                    "its name"
                )
            # With **rest it gets the factors, and only those parameters that it names.
            named = [name for name in known if name in design.factors or name in own]
            setup = _user_step(entry, code, description, named)
            continue
        if code and description:
            step = _using_setup(_user_step(entry, code, description, known), setup)
            step = _using_outputs(step, known, steps)
        else:
            step = _bundled_step(entry, design, of_the_data)
        if not is_analysis:
            of_the_data = own if description else step.reads
        steps.append(_with_keys(step, validated(_Keys, keys, entry.key), conditions))
    if not any(step.outputs for step in steps):
        raise InputError("analysis is missing: the study would store no result")
    if setup and not any(step.takes_setup for step in steps):
        raise InputError("setup: no block takes it. Give one the argument setup")
    if steps[0].tile == 1 and math.lcm(*(step.tile for step in steps)) > MAX_TILE:
        raise InputError("analysis: the tiles do not fit each other. Give all the same size")
    return setup, tuple(steps)


def _declared_in_the_spec(entry: Entry, description: Description) -> tuple[Entry, Description]:
    """An analysis without outputs gets one that stands in until the study is refused."""
    keys = {name: x for name, x in entry.options.items() if name in Declared.model_fields}
    if entry.key not in BEFORE_ANALYSES and not keys.get("outputs"):
        keys["outputs"] = [f"{UNDECLARED}{digest(entry.key)}"]
    options = {name: x for name, x in entry.options.items() if name not in keys}
    declared = replace(description, declaration=declaration(keys, entry.key))
    return replace(entry, options=options), declared


class _Keys(BaseModel):
    """What any analysis can have, unless its block takes an argument of that name."""

    model_config = ConfigDict(extra="forbid")

    where: str = ""
    may_fail: bool = False
    timed: bool = False


def _with_keys(step: Step, keys: _Keys, conditions: Sequence[Output]) -> Step:
    step = replace(step, may_fail=keys.may_fail, timed=keys.timed)
    if keys.timed:
        step = replace(step, outputs=(*step.outputs, SECONDS))
    if not keys.where:
        return step
    is_text = {each.name: each.dtype == "str" for each in conditions}
    try:
        where = Filter(keys.where)
        if others := [name for name in where.names if name not in is_text]:
            problem = unknown("factor or parameter", others[0], is_text)
            raise InputError(f"{problem}. Labels need quotes.")
        where.check(is_text)
    except InputError as error:
        raise InputError(f"{step.key}.where: {error}") from None
    return replace(step, where=where, fingerprint={**step.fingerprint, "only where": where.plain})


def _using_setup(step: UserStep, setup: UserStep | None) -> Step:
    """All that decides the setup then decides the step."""
    if not (setup and SETUP in step.description.arguments and SETUP not in step.options):
        return step
    own = {key: text for key, text in step.fingerprint.items() if key != SETUP}
    return replace(
        step,
        takes_setup=True,
        reads={name: required for name, required in step.reads.items() if name != SETUP},
        fingerprint=own | {f"{SETUP} {key}": text for key, text in setup.fingerprint.items()},
    )


def _bundled_step(entry: Entry, design: Design, of_the_data: Collection[str]) -> Step:
    """What the generator takes describes the data, even if an option has the same name."""
    kind: type[Block] = resolve_name(entry.place)
    key, free = entry.key, kind.model_fields.keys() - {*entry.options, *of_the_data}
    if issubclass(kind, GeneratorBlock) != (key == GENERATOR):
        place = "[data]" if issubclass(kind, GeneratorBlock) else "[[analysis]]"
        raise InputError(f"{key}.use: {entry.use} belongs under {place}")
    varied, blocks = tuple(name for name in design.factors if name in free), {}
    for cell in design.levels() if varied else [{}]:
        if (name := variant([cell[name] for name in varied])) not in blocks:
            levels = {name: design.value(name, cell[name]) for name in varied}
            blocks[name] = validated(kind, {**entry.options, **levels}, key)
    block, *others = blocks.values()
    outputs = tuple(block.outputs())
    if any(tuple(other.outputs()) != outputs for other in others):
        raise InputError(
            f"{key}: its outputs or their labels change with {', '.join(varied)}, which so cannot "
            "be a factor. List the analysis once for each value, with a prefix"
        )
    fingerprint = {
        **_texts(block.model_dump(mode="json")),
        **dict.fromkeys(varied, "a factor"),
        "use": entry.use,
        "version": str(kind.version),
    }
    reads = {name: required for b in blocks.values() for name, required in b.parameters().items()}
    return BundledStep(
        key=key,
        prefix=entry.prefix,
        outputs=outputs,
        reads=reads | dict.fromkeys(varied, True),
        fingerprint=fingerprint,
        varied=varied,
        blocks=blocks,
    )


def _user_step(
    entry: Entry, code: Code, description: Description, known: Sequence[str]
) -> UserStep:
    key, options, named = entry.key, entry.options, description.arguments
    if description.declaration is None and key != SETUP:
        raise InputError(f"{key}.use: {code.name} must be decorated with @taxosim.block")
    declared = description.declaration or Declaration((), repeatable=True)
    if key not in BEFORE_ANALYSES and not declared.outputs:
        raise InputError(f"{key}: {code.name} must declare @taxosim.block(outputs=[...])")
    reads = {name: argument.required for name, argument in named.items()}
    if description.takes_any:
        reads = dict.fromkeys(known, False) | reads
    elif stray := [name for name in options if name not in named]:
        raise InputError(f"{key}.{stray[0]}: {unknown('key', stray[0], named)}")
    defaults = {
        name: argument.default
        for name, argument in named.items()
        if name not in known and argument.default is not None
    }
    tile = declared.tile if isinstance(declared, Vectorised) else 1
    if tile > 1 and key == SETUP:
        raise InputError("setup: it is made once for each cell, and so can have no tile")
    noted = {"tile size": str(tile)} if tile > 1 else {}
    return UserStep(
        key=key,
        prefix=entry.prefix,
        outputs=declared.outputs,
        reads={name: required for name, required in reads.items() if name not in options},
        fingerprint={**_texts({**defaults, **options}), "use": code.name, **noted},
        tile=tile,
        checked=isinstance(declared, Vectorised) and declared.checked and declared.repeatable,
        repeatable=declared.repeatable,
        rules=description.rules,
        code=code,
        description=description,
        options=options,
    )


def _using_outputs(step: Step, known: Sequence[str], earlier: Sequence[Step]) -> Step:
    """An argument that nothing else fills may name an output of an earlier step."""
    needs = {}
    for other in earlier:
        names = [other.prefix + output.name for output in other.outputs]
        if names := [name for name in names if name in step.reads and name not in known]:
            needs[other.key] = names
            if optional := [name for name in names if not step.reads[name]]:
                raise InputError(
                    f"{step.key}: its argument {optional[0]} has a default, and is also an output "
                    f"of {other.key}. Remove the default to get that output. To keep the default, "
                    "rename the argument or give its value in the spec"
                )
            if not other.repeatable and earlier[0].repeatable:
                raise InputError(
                    f"{step.key} cannot use {names[0]}, because {other.key} is declared with "
                    "repeatable=False. Compute both in one analysis"
                )
    used = {name for names in needs.values() for name in names}
    reads = {name: required for name, required in step.reads.items() if name not in used}
    noted = {f"outputs of {key}": ", ".join(sorted(names)) for key, names in needs.items()}
    return replace(step, needs=needs, reads=reads, fingerprint={**step.fingerprint, **noted})


def _texts(options: Mapping[str, Any]) -> dict[str, str]:
    return {name: json.dumps(value, sort_keys=True) for name, value in options.items()}
