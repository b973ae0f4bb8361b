import subprocess
import sys

import pytest

from taxosim import Output
from taxosim.errors import InputError
from taxosim.simulation.tables.spec import check_tables

PROCEDURES = {"procedure": ["a", "b"]}
VARIABLES = [
    Output("structure", "", dtype="str"),
    Output("k", ""),
    Output("ccfi", "", PROCEDURES),
    Output("trimmed", "", PROCEDURES | {"trim": [0.0, 0.5]}),
]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"use": "acuracy"}, "use: .*did you mean 'accuracy'"),
        ({"treshold": 1}, "treshold: .*did you mean 'threshold'"),
        ({"threshold": "high"}, "threshold: "),
        ({"of": "cfi"}, "of: .*Valid: structure, k, ccfi, trimmed"),
        ({"of": []}, "of: "),
        ({"of": "structure"}, "of: structure holds text"),
        ({"above": 1}, "above: must be text"),
        ({"select": {"trim": 0}}, "select: unknown dimension 'trim'"),
        ({"select": {"procedure": "c"}}, r"select\.procedure: .*Valid: a, b"),
        ({"against": {"procedure": "c"}}, r"against\.procedure: .*Valid: a, b"),
        ({"of": ["ccfi", "trimmed"], "against": {"result": "trimmed"}}, "against: needs .* trim"),
        ({"by": "trimmed"}, "by: unknown variable"),
        ({"where": "structure == categorical"}, "where: .*Labels need quotes"),
        ({"use": "ambiguity", "thresholds": [0.6, 0.4]}, "thresholds: must be the lower"),
        ({"use": "tradeoff", "se": "trimmed"}, "se: trimmed varies by trim"),
        ({"use": "performance", "lower": "ccfi"}, ": an interval needs both"),
        ({"use": "performance", "se": ["k", "k"]}, ": se must name one variable for each"),
        ({"use": "performance", "measures": "bias"}, ": .*do not allow .*'bias'.* empirical_se"),
        ({"use": "shares", "truth": "structure"}, "of: must be text"),
    ],
)
def test_a_bad_table_is_refused_by_its_key(changes, message):
    with pytest.raises(InputError, match=rf"^tables\.t\.?{message}"):
        check_tables({"t": {"use": "accuracy", "of": "ccfi"} | changes}, VARIABLES, {})


def test_checking_imports_neither_pandas_nor_xarray():
    code = (
        "import sys, taxosim.simulation.tables.spec; print({'pandas', 'xarray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
