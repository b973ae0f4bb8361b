"""The ``taxosim`` command."""

import sys

import typer

from taxosim.cli.analyze import analyze
from taxosim.cli.generate import generate
from taxosim.cli.plan import plan
from taxosim.cli.reference import reference
from taxosim.cli.replay import replay
from taxosim.cli.results import compare, export, report, table
from taxosim.cli.running import resume, run
from taxosim.cli.status import status
from taxosim.cli.studies import studies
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
app.command()(plan)
app.command()(studies)
app.command()(replay)
app.command()(table)
app.command()(compare)
app.command()(report)
app.command()(export)
app.command()(analyze)
app.command()(generate)
app.command()(reference)


def main() -> None:
    """Run a command, and turn an expected error into one line and its exit code."""
    try:
        app()
    except TaxosimError as error:
        print(f"taxosim: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
