"""A command's options, made from the dataclass that declares them for Python too."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, get_args

import typer

from taxosim.options import Option, declared

RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The run folder, or its archive.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Command = Callable[..., None]


def with_options(options: Any) -> Callable[[Command], Command]:
    """Give a command these options beside its own. Its first argument gets them as keywords."""
    shown = {each.name: (each, option) for each, option in declared(options) if option.command_line}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def call(**given: Any) -> None:
            keywords = {}
            for name, (_, option) in shown.items():
                if (value := given.pop(name)) is not None:
                    keywords[name] = option.repeated(value) if option.repeated else value
            command(keywords, **given)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [*(_for_typer(*each) for each in shown.values()), *own]
        by_name = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
        vars(call)["__signature__"] = inspect.Signature(by_name)
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return call

    return decorate


def _for_typer(parameter: inspect.Parameter, option: Option) -> inspect.Parameter:
    """Numbers and flags keep their type. Whatever else Python takes, a command takes text."""
    kinds = set(get_args(parameter.annotation) or [parameter.annotation]) - {NoneType}
    kind: Any = kinds.pop() if kinds in ({int}, {float}, {bool}) else str
    if parameter.kind is not parameter.KEYWORD_ONLY:
        argument = typer.Argument(metavar=option.metavar, help=option.help)
        return parameter.replace(annotation=Annotated[kind, argument])
    flag = option.flag or f"--{parameter.name.replace('_', '-')}"
    default = None if option.repeated else parameter.default
    if default is True:
        flag += flag.replace("--", "/--no-", 1)
    look = typer.Option(
        flag,
        metavar=option.metavar,
        help=f"{option.help} Repeatable." if option.repeated else option.help,
        show_default=default is not False,
        rich_help_panel=option.panel,
    )
    kind = list[str] if option.repeated else kind
    return parameter.replace(annotation=Annotated[kind | None, look], default=default)
