"""The command ``reference``."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from taxosim.cli.options import Json, with_options
from taxosim.reference_standard.options import ReferenceOptions


@with_options(ReferenceOptions)
def reference(
    options: dict[str, Any],
    as_json: Json = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write an HTML report, its figures and the JSON here."),
    ] = None,
) -> None:
    """Is the reference test of these diagnostic studies a gold standard?"""
    from taxosim.reference_standard import api, summary
    from taxosim.text import one_line

    result: Any = api.reference(**options)
    if out is not None:
        print(f"Wrote {result.save(out)}", file=sys.stderr)
    text = summary.of_subgroups if isinstance(result, Mapping) else summary.summary
    print(json.dumps(result.to_dict(), indent=2) if as_json else text(result))
    sys.stdout.flush()
    for warning in result.warnings:
        print(f"Warning: {one_line(warning)}", file=sys.stderr)
