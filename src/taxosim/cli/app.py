"""The ``taxosim`` command."""

import sys

import typer

from taxosim.cli.results import compare, export, report, table
from taxosim.cli.running import resume, run
from taxosim.cli.status import status
from taxosim.errors import TaxosimError

app = typer.Typer(
    help="Simulation studies and data analysis for taxometrics.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _options() -> None:
    pass


app.command()(run)
app.command()(resume)
app.command()(status)
app.command()(table)
app.command()(compare)
app.command()(report)
app.command()(export)


def main() -> None:
    """Run a command, and turn an expected error into one line and its exit code."""
    try:
        app()
    except TaxosimError as error:
        print(f"taxosim: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
