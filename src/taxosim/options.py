"""Options that are declared once, as the fields of a dataclass.

A field's type, default and ``Option`` give the Python keyword, its entry in the docstring, and the
option of the command. A module that declares options imports nothing heavy, or ``--help`` waits.
"""

import inspect
import os
import re
import shlex
import subprocess
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_args

from taxosim.errors import InputError, unknown

Keywords = ParamSpec("Keywords")
Options = TypeVar("Options")
Result = TypeVar("Result")

_FLAGS: ContextVar[Mapping[str, str]] = ContextVar("flags")


@dataclass(frozen=True)
class Option:
    """What users are told of a field, as in ``seed: Annotated[int, Option("...", "S")] = 1``."""

    help: str
    metavar: str | None = None
    _: KW_ONLY
    panel: str | None = None
    """The heading under which ``--help`` lists it."""
    flag: str | None = None
    """Its name on the command line, where that is not the keyword with hyphens."""
    repeated: Callable[[list[str]], Any] | None = None
    """For an option that can be given several times: makes the field's value from those texts."""
    python: str = ""
    """What the docstring adds for Python alone."""
    command_line: bool = True


def declared(options: Any) -> Iterator[tuple[inspect.Parameter, Option]]:
    """Each field of the dataclass as a parameter with its plain type, and its ``Option``."""
    for parameter in inspect.signature(options).parameters.values():
        kind, *notes = get_args(parameter.annotation)
        yield parameter.replace(annotation=kind), next(n for n in notes if isinstance(n, Option))


def takes(
    options: Callable[Keywords, Options],
) -> Callable[[Callable[[Options], Result]], Callable[Keywords, Result]]:
    """Turn a function of one dataclass into a function of its fields, for editors and ``help``.

    The docstring needs a section "Returns", before which the parameters are listed.
    """
    parameters = {parameter.name: (parameter, option) for parameter, option in declared(options)}

    def decorate(function: Callable[[Options], Result]) -> Callable[Keywords, Result]:
        @wraps(function)
        def call(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            for name in keywords.keys() - parameters.keys():
                raise InputError(unknown("option", name, parameters))
            return function(options(*arguments, **keywords))

        plain = [parameter for parameter, _ in parameters.values()]
        vars(call)["__signature__"] = inspect.signature(function).replace(parameters=plain)
        listed = "".join(_documented(*each) for each in parameters.values())
        call.__doc__ = inspect.cleandoc(function.__doc__ or "").replace(
            "Returns\n---", f"Parameters\n----------\n{listed}\nReturns\n---", 1
        )
        return call

    return decorate


def _documented(parameter: inspect.Parameter, option: Option) -> str:
    kind = re.sub(
        r"\b(\w+\.)+|ForwardRef\('|'\)", "", inspect.formatannotation(parameter.annotation)
    )
    given = parameter.default not in (parameter.empty, None)
    text = textwrap.fill(f"{option.help} {option.python}".strip(), 92)
    default = f", default {parameter.default!r}" if given else ""
    return f"{parameter.name} : {kind}{default}\n{textwrap.indent(text, '    ')}\n"


def named(keyword: str, *values: Any) -> str:
    """An option for a message, as its user would type it, with any values ready to paste.

    That is ``--base-rate 0.3`` during a command that has this option, else ``base_rate=0.3``.
    """
    flag = _FLAGS.get({}).get(keyword)
    if flag is None:
        value = values[0] if len(values) == 1 else list(values)
        return f"`{keyword}={value!r}`" if values else f"`{keyword}`"
    if not values or values[0] is True:
        return flag
    if values[0] is False:
        return flag.replace("--", "--no-", 1)
    texts = list(map(str, values))
    words = texts if any("," in text for text in texts) else [",".join(texts)]
    return " ".join(f"{flag} {shell_line([word])}" for word in words)


def shell_line(words: Sequence[str]) -> str:
    """Words quoted for the user's shell, ready to paste."""
    return " ".join(map(_for_windows if os.name == "nt" else _for_posix, words))


def _for_posix(word: str) -> str:
    """An apostrophe reads better in double quotes, where nothing else in the word is special."""
    return f'"{word}"' if "'" in word and not re.search(r'["$`\\!]', word) else shlex.quote(word)


def _for_windows(word: str) -> str:
    """Double quotes are the only ones that cmd knows. PowerShell reads some signs within them.

    ``list2cmdline`` sets them for a space, but not for & ( ; ' or the shells' other signs.
    """
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    if re.search('[$`"“”„]', word) and _started_by_powershell():
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
    return '"' + subprocess.list2cmdline([f" {word}"])[2:]


def _started_by_powershell() -> bool:
    """Whether that, and not cmd, is the nearest shell. Launchers lie between it and us."""
    import psutil

    with suppress(psutil.Error):
        for parent in psutil.Process().parents():
            name: str = parent.name().lower().removesuffix(".exe")
            if name in ("cmd", "powershell", "pwsh"):
                return name != "cmd"
    return False


@contextmanager
def on_command_line(flags: Mapping[str, str]) -> Iterator[None]:
    """Have ``named`` spell these keywords as these flags."""
    token = _FLAGS.set(flags)
    try:
        yield
    finally:
        _FLAGS.reset(token)
