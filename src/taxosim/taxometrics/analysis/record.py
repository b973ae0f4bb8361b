"""An analysis as plain values, fit for JSON."""

import math
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import pandas as pd

from taxosim.taxometrics.analysis import reasons, wording
from taxosim.taxometrics.analysis.outcome import Outcome

_PLAIN = (
    *("taxon_probability", "power", "ccfi_definition"),
    *(
        f"{index}{end}"
        for index in ("ccfi", "skew_adjusted_ccfi")
        for end in ("", "_mcse", "_se", "_interval")
    ),
    *("base_rate", "base_rate_source", "base_rate_estimates", "base_rate_interval"),
    *("peakless", "group_base_rate", "n", "k", "dropped"),
)
"""The attributes that go into the record as they are."""


def as_dict(result: Outcome) -> dict[str, Any]:
    """What is undefined is None."""
    check, profile = result.check, result.profile
    found: dict[str, Any] = {"verdict": result.verdict, "reason": reasons.reason(result)}
    found |= {name: getattr(result, name) for name in _PLAIN}
    found["flow"] = result.flow.to_dict("records")
    found["fit"] = result.fit.reset_index().to_dict("records")
    found["descriptives"] = result.descriptives.to_dict("index")
    found["sensitivity"] = result.other_choices
    found["profile"] = None
    if profile is not None:
        found["profile"] = {"base_rates": profile.index.tolist()} | {
            name: {"at_peak": index.at_peak, **pd.DataFrame(profile[name]).to_dict("list")}
            for name, index in result.indices().items()
        }
    found["data_check"] = {
        **{f"{group}_size": size for group, size in check.sizes.items()},
        "indicators": check.indicators.to_dict("index"),
        "correlations": {name: r.to_numpy().tolist() for name, r in check.correlations.items()},
        "concerns": check.concerns(),
    }
    found |= {"warnings": wording.warnings(result), "settings": result.settings}
    plain: dict[str, Any] = _plain(found | {"version": version("taxosim")})
    return plain


def subgroups_as_dict(results: Mapping[str, Outcome], left_out: list[str]) -> dict[str, Any]:
    """Each result's warnings name any subgroup that is absent."""
    found = {name: as_dict(result) for name, result in results.items()}
    for result in found.values():
        result["warnings"] += left_out
    return {"subgroups": found}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
