"""The command ``analyze``."""

import gc
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from taxosim.cli.options import Json, with_options
from taxosim.taxometrics.analysis.options import AnalyzeOptions


@with_options(AnalyzeOptions)
def analyze(
    options: dict[str, Any],
    check: Annotated[bool, typer.Option("--check", help="Print more tables of the data.")] = False,
    as_json: Json = False,
) -> None:
    """Is the latent structure of your data categorical or dimensional?"""
    from taxosim.stopping import stopping

    with stopping(None):
        # Searching the libraries for garbage as they load would take a sixth of a usual analysis.
        gc.disable()
        from taxosim.taxometrics.analysis import api, wording
        from taxosim.text import one_line

        gc.freeze()
        gc.enable()
        result: Any = api.analyze(**options)

    def text(one: Any) -> str:
        return wording.summary(one) + (f"\n\n{wording.check_text(one)}" if check else "")

    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        print(wording.subgroups_summary(result, text) if "by" in options else text(result))
    sys.stdout.flush()
    for warning in result.warnings:
        print(f"Warning: {one_line(warning)}", file=sys.stderr)
    if "out" in options:
        print(f"Wrote {Path(options['out'], 'report.html')}", file=sys.stderr)
