"""The commands ``power`` and ``train``."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from taxosim.cli.options import Json, RunFolder, with_options
from taxosim.taxometrics.analysis.options import PowerOptions


@with_options(PowerOptions)
def power(options: dict[str, Any], as_json: Json = False) -> None:
    """How often would the verdict be right, at the sample sizes that you plan?"""
    from taxosim.stopping import stopping

    with stopping(None):
        from taxosim.pages.formats import render
        from taxosim.taxometrics.analysis import planning

        table = planning.power(**options)
    print(json.dumps(table.to_dict("records"), indent=2) if as_json else render(table).rstrip())
    if "out" in options:
        print(f"Wrote {Path(options['out'], 'sample_size.pdf')}", file=sys.stderr)


def train(
    folder: RunFolder,
    out: Annotated[Path, Option(metavar="FILE.npz", help="The weights, as plain arrays.")],
) -> None:
    """Fit the verdict's classifier to a run of the study verdict_training."""
    from taxosim.taxometrics import training

    count = training.train(folder, out)
    print(f"Wrote {out}, fitted to {count:,} data sets", file=sys.stderr)
