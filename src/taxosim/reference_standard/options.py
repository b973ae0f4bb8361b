"""The options of ``taxosim.reference`` and its command."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Union

from taxosim.files.options import FileOptions
from taxosim.options import Option

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ReferenceOptions(FileOptions):
    """The studies, and how to read them."""

    data: Annotated[
        Union[str, os.PathLike[str], "pd.DataFrame"],
        Option(
            "A file with a row for each study, and columns TP, FN, FP, TN and optionally study. "
            "Or an example: audit, mmse.",
            "FILE",
            python="A DataFrame can stand for the file.",
        ),
    ]
    _: KW_ONLY
    columns: Annotated[
        str | Mapping[str, str] | None,
        Option(
            "Columns with other names, for TP, FN, FP, TN and study. The totals diseased and "
            "healthy can each stand for one of their two counts.",
            "TP=A,FN=B",
            python="Or a mapping, as in ``{'TP': 'hits', 'diseased': 'n1'}``.",
        ),
    ] = None
    where: Annotated[
        str | None, Option("Keep these rows, as in: year >= 2000 and test == 'HC2'.", "EXPR")
    ] = None
    by: Annotated[str | None, Option("One analysis for each value of this column.", "COLUMN")] = (
        None
    )
    pool: Annotated[
        bool, Option("Take all rows for separate studies of one test, whatever their labels.")
    ] = False
