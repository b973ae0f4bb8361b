"""The options of ``analyze`` and ``generate``. Those of the method itself are in its ``settings``.

``taxosim --help`` imports this module, so it imports no numpy.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, fields, make_dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from taxosim.clusters import Where
from taxosim.errors import InputError
from taxosim.files.options import FileOptions
from taxosim.options import Option, named
from taxosim.taxometrics.method.settings import (
    MOST_CASES,
    Checked,
    CurveOptions,
    ProfileOptions,
    SampleOptions,
    VariantOptions,
    check_values,
)

Names = str | Iterable[Any] | None
"""Column names: a list, or text with commas. ``first:last`` is a range, and ``*`` a wildcard."""
Codes = str | float | Iterable[str | float] | Mapping[str, Any] | None
"""Codes for missing values. ``column=code``, or a mapping, confines a code to one column."""
Scales = str | Iterable[str] | Iterable[Iterable[str]] | None
"""A scale's answers from lowest to highest, as a list or as text with commas; or several scales."""

_Seed = Annotated[int, Checked("The same seed, the same result.", "S")]
_Progress = Annotated[bool, Option("Show the progress of long work.", command_line=False)]

_MOST_RESAMPLES = 10_000
_OF_COLUMNS = ("columns", "sums", "scale", "reverse", "range", "missing", "covariates", "keep")
_data = partial(Option, panel="Indicators", repeated=list)
_rows = partial(Option, panel="Cases")
_groups = partial(Option, panel="Groups")
_procedures = partial(Option, panel="Procedures")


def _sums(definitions: list[str]) -> dict[str, str]:
    sums: dict[str, str] = {}
    for name, _, items in (definition.partition("=") for definition in definitions):
        if name in sums:
            raise InputError(f"{named('sums')} defines {name!r} twice")
        sums[name] = items
    return sums


def _rereadable(given: Any) -> Any:
    """With a list for each generator. Options are read more than once, and would then be empty."""
    if isinstance(given, Mapping):
        return {name: _rereadable(each) for name, each in given.items()}
    return list(map(_rereadable, given)) if isinstance(given, Iterator | list | tuple) else given


def _check_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"{named('seed')} must be a whole number, 0 or more, not {seed}")


@dataclass(frozen=True)
class DataOptions:
    """Which scores are analysed, and where their putative groups come from."""

    data: Annotated[
        Any,
        Option(
            "A row for each case: CSV, TSV, Excel, SPSS, Stata, SAS, R or Parquet.",
            "FILE",
            python="Give the file's path, a DataFrame, or an array of cases by indicators.",
        ),
    ]
    _: KW_ONLY
    columns: Annotated[
        Names,
        _data("The indicators; A:C is a range, Q* a wildcard. Default: all numeric.", "A,B,C"),
    ] = None
    sums: Annotated[
        Mapping[str, Names] | None,
        _data(
            "An indicator summed from items.",
            "NAME=A+B+C",
            flag="--sum",
            repeated=_sums,
            python="Each name maps to its items, as in ``{'worry': ['w1', 'w2', 'w3']}``.",
        ),
    ] = None
    scale: Annotated[
        Scales,
        _data(
            "Score these text answers 1, 2, 3, ...",
            "LOW,MID,HIGH",
            python="Give a list of answers, or a list of such lists.",
        ),
    ] = None
    prorate: Annotated[
        float | None,
        Checked(
            "A sum needs this share of its items; the rest count as their mean.",
            "P",
            panel="Indicators",
            limits=(0.01, 1),
        ),
    ] = None
    reverse: Annotated[Names, _data("Reverse these indicators or items.", "A,B")] = None
    range: Annotated[
        str | Iterable[float] | None,
        Option(
            "The ends of the answer scale on which to reverse. Default: as the items show.",
            "LOW,HIGH",
            panel="Indicators",
            python="Give a pair, such as ``(1, 5)``.",
        ),
    ] = None
    missing: Annotated[
        Codes,
        _data("Codes, words or labels for missing values; COLUMN=CODE for one column.", "99,-9"),
    ] = None
    covariates: Annotated[
        Names, _data("Analyse the indicators' residuals on these columns.", "A,B")
    ] = None
    keep: Annotated[Names, _data("Trust these columns though they look wrong.", "A,B")] = None
    no_header: Annotated[bool, Option("The file has no names: call them x1, x2, ...")] = False
    where: Annotated[
        str | None, _rows("Keep these rows, as in: age >= 18 and check == 'Agree'.", "EXPR")
    ] = None
    first_per: Annotated[
        str | None, _rows("Keep each person's first row, by the IDs in this column.", "COLUMN")
    ] = None
    frequency: Annotated[
        str | None, _rows("Each row stands for as many cases as this column says.", "COLUMN")
    ] = None
    by: Annotated[str | None, _rows("One analysis for each value of this column.", "COLUMN")] = None
    group: Annotated[
        Any,
        _groups(
            "Take the putative groups from this column.",
            "COLUMN",
            python="It may also be an array with a label for each row.",
        ),
    ] = None
    taxon: Annotated[
        Any, _groups("The taxon's label there. Default: the higher of two numbers.", "LABEL")
    ] = None
    base_rate: Annotated[
        float | None,
        Checked("Take this share of cases, the highest, as the taxon.", "P", panel="Groups"),
    ] = None
    profile: Annotated[bool, _groups("Try every base rate. The default without groups.")] = False


@dataclass(frozen=True, kw_only=True)
class AnalyzeOptions(Where, CurveOptions, VariantOptions, FileOptions, ProfileOptions, DataOptions):
    """All that ``analyze`` takes, checked as far as is possible without the data."""

    procedures: Annotated[
        str | Iterable[str] | None,
        _procedures(
            "The procedures. Default: mambac,maxeig,lmode; for two indicators mambac,maxslope.",
            "A,B",
        ),
    ] = None
    skew_adjust: Annotated[
        bool, _procedures("Add the probability of a taxon and the skew-adjusted CCFI.")
    ] = True
    bootstrap: Annotated[
        int | None, Checked("Resamples for standard errors and intervals.", "N", panel="Procedures")
    ] = None
    sensitivity: Annotated[bool, _procedures("Repeat the analysis under other choices.")] = False
    seed: _Seed = 1
    out: Annotated[
        str | os.PathLike[str] | None, Option("Write a report, figures and tables here.", "DIR")
    ] = None
    progress: _Progress = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_values(self)
        _check_seed(self.seed)
        for name in (*_OF_COLUMNS, "procedures"):
            object.__setattr__(self, name, _rereadable(getattr(self, name)))
        if self.prorate is not None and not self.sums:
            raise InputError(f"{named('prorate')} fills in items, so it goes with {named('sums')}")
        if self.range is not None and not self.reverse:
            raise InputError(f"{named('range')} goes with {named('reverse')}")
        if self.first_per is not None and self.frequency is not None:
            raise InputError(
                f"{named('first_per')} is for rows of persons, and {named('frequency')} for rows "
                "of answer patterns: use only one"
            )
        for name in ("where", "first_per", "frequency", "by"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"{named(name)} must be text, not a {type(value).__name__}")
        if self.taxon is not None and self.group is None:
            raise InputError(
                f"{named('taxon')} names a label of the group column, so it goes with "
                f"{named('group')}"
            )
        if self.base_rate is not None and self.group is not None:
            raise InputError(
                f"{named('group')} and {named('base_rate')} each give the groups: use only one"
            )
        if self.base_rate is not None and not 0 < self.base_rate < 1:
            raise InputError(
                f"{named('base_rate')} is a share between 0 and 1, such as 0.25, "
                f"not {self.base_rate}"
            )
        if not self.profiled and (idle := self.changed(f.name for f in fields(ProfileOptions))):
            raise InputError(f"{named(idle[0])} goes with {named('profile', True)}")
        if self.bootstrap and not 2 <= self.bootstrap <= _MOST_RESAMPLES:
            raise InputError(
                f"{named('bootstrap')} needs 2 to {_MOST_RESAMPLES:,} resamples, "
                f"not {self.bootstrap:,}"
            )

    @property
    def profiled(self) -> bool:
        """Whether the CCFIs come from a profile."""
        return bool(self.profile) or (self.group is None and self.base_rate is None)

    def changed(self, names: Iterable[str]) -> list[str]:
        """Those of these options that are not at their defaults."""
        return [name for name in names if getattr(self, name) != getattr(type(self), name)]


@dataclass(frozen=True, kw_only=True)
class GenerateOptions(SampleOptions):
    """All that ``generate`` takes. No option may be given in vain."""

    taxon_r: Annotated[
        float | None, Checked("Another correlation for the taxon.", "R", limits=(0, 0.99))
    ] = None
    r: Annotated[
        float | None,
        Checked(
            "A dimension's correlation. Default: as in categorical data.", "R", limits=(0, 0.99)
        ),
    ] = None
    quantiles: Annotated[bool, Option("Evenly spaced quantiles instead of random draws.")] = False
    seed: Annotated[int, Checked("The same seed, the same data.", "S")] = 1

    def __post_init__(self) -> None:
        check_values(self)
        _check_seed(self.seed)
        categorical = self.structure == "categorical"
        for names, unused, reason in (
            (
                ["r"],
                categorical,
                f"is for dimensional data; categorical data take {named('within_r')}",
            ),
            (["taxon_r", "variance_ratio"], not categorical, "is for categorical data"),
            (
                ["validity", "within_r"],
                self.r is not None,
                f"and {named('r')} each set the correlation: give only one",
            ),
            (["g", "h", "quantiles"], self.trait != "g_and_h", "needs the trait g_and_h"),
            (["rating_centre"], not self.categories, f"needs {named('categories')}"),
        ):
            for name in names:
                if unused and getattr(self, name) != getattr(type(self), name):
                    raise InputError(f"{named(name)} {reason}")
        if (self.rating_centre or 0) > max(self.categories - 1, 0):
            raise InputError(
                f"{named('rating_centre')} must lie on the scale, 0 to {self.categories - 1}"
            )


_OF_SAMPLES = (
    *("k", "base_rate", "validity", "within_r", "categories", "rating_centre"),
    *("trait", "g", "h", "variance_ratio"),
)
if TYPE_CHECKING:
    _Planned = object
else:
    _Planned = make_dataclass(
        "_Planned",
        [(f.name, f.type, f.default) for f in fields(SampleOptions) if f.name in _OF_SAMPLES],
        frozen=True,
        kw_only=True,
    )


@dataclass(frozen=True, kw_only=True)
class PowerOptions(_Planned):
    """All that ``power`` takes: the sizes, and what ``generate`` takes to describe the data."""

    n: Annotated[
        str | int | Iterable[int], Option("The numbers of cases to try.", "200,400,800")
    ] = "200,400,800"
    samples: Annotated[
        int, Checked("Data sets of each structure at each size.", "N", limits=(10, 100_000))
    ] = 200
    comparison_samples: Annotated[
        int, Checked("Comparison samples for each data set's CCFIs.", "N", limits=(1, 10_000))
    ] = 10
    seed: _Seed = 1
    out: Annotated[
        str | os.PathLike[str] | None, Option("Write the table and a figure here.", "DIR")
    ] = None
    workers: Annotated[int | None, Option("Cores to use. Default: all.", "N")] = None
    progress: _Progress = True

    def __post_init__(self) -> None:
        check_values(self)
        _check_seed(self.seed)
        if vars(self)["k"] < 3:
            raise InputError(f"{named('k')} must be 3 or more: two indicators get no firm verdict")
        for n in self.sizes:
            self.of("categorical", n), self.of("dimensional", n)

    @property
    def sizes(self) -> list[int]:
        """The numbers of cases, rising."""
        given = self.n.split(",") if isinstance(self.n, str) else self.n
        texts = [str(n).strip() for n in (given if isinstance(given, Iterable) else [given])]
        if not texts or not all(n.isdecimal() and 100 <= int(n) <= MOST_CASES for n in texts):
            raise InputError(
                f"{named('n')} takes whole numbers from 100 to {MOST_CASES:,}, such as "
                f"200,400,800, not {self.n!r}"
            )
        return sorted(set(map(int, texts)))

    def of(self, structure: str, n: int) -> GenerateOptions:
        """One kind of sample. The trait shapes dimensions only, and the variance ratio taxa."""
        own = {name: getattr(self, name) for name in _OF_SAMPLES}
        if structure == "categorical":
            del own["trait"]
        else:
            del own["variance_ratio"]
            if own["trait"] != "g_and_h":
                del own["g"], own["h"]
        return GenerateOptions(structure, n=n, **own)
