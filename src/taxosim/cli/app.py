"""The ``taxosim`` command."""

import atexit
import gc
import io
import sys
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from taxosim.cli.analyze import analyze
from taxosim.cli.generate import generate
from taxosim.cli.reference import reference
from taxosim.cli.replay import replay
from taxosim.cli.results import compare, plot, report, table
from taxosim.cli.running import merge, resume, run, status
from taxosim.cli.sharing import archive, describe, export
from taxosim.cli.specs import plan, studies
from taxosim.cli.verdict import power, train
from taxosim.errors import TaxosimError, printable
from taxosim.options import on_command_line


class _PlainHelp:
    """Typer would show a Python type, such as <bool> or <list[Path]>, by flags and arguments."""

    def format_help(self: Any, ctx: Any, formatter: Any) -> None:
        for parameter in self.get_params(ctx):
            if parameter.param_type_name == "argument" or parameter.is_flag:
                parameter.display_type = lambda *_, **__: ""
        super().format_help(ctx, formatter)  # type: ignore[misc]


class _Command(_PlainHelp, TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        options = [each for each in self.params if each.param_type_name == "option"]
        with on_command_line({str(each.name): each.opts[0] for each in options}):
            return super().invoke(ctx)


class _Group(_PlainHelp, TyperGroup):
    pass


app = typer.Typer(
    cls=_Group,
    help="Simulation studies and data analysis for taxometrics.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_RUNNING = (run, resume, merge, status, plan, studies, replay)
_RESULTS = (table, plot, compare, report, describe, export, archive)
_OWN_DATA = (analyze, power, generate)
for command in (*_RUNNING, *_RESULTS, *_OWN_DATA, train, reference):
    app.command(cls=_Command)(command)


def main() -> None:
    """Run a command, and turn an expected error into one line and its exit code."""
    # Collecting the garbage of numba, Dask and pandas at exit would take most of a second.
    atexit.register(gc.freeze)
    # Redirected, Windows would write its own code page, which lacks most of the world's letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app()
    except TaxosimError as error:
        print(printable(f"taxosim: {error}"), file=sys.stderr)
        sys.exit(error.exit_code)
