"""Distributed simulation studies and data analysis for taxometrics."""

from importlib import import_module
from typing import Any

# Each public name and its module. They are imported on first use, so that commands start fast.
_PUBLIC = {
    "Analysis": "taxosim.analysis.result",
    "InputError": "taxosim.errors",
    "Output": "taxosim.study.output",
    "Run": "taxosim.runs",
    "Stopped": "taxosim.errors",
    "TaxosimError": "taxosim.errors",
    "analyze": "taxosim.analysis.api",
    "block": "taxosim.study.declaration",
    "compare": "taxosim.published.comparison",
    "export": "taxosim.tables.export",
    "generate": "taxosim.analysis.artificial",
    "graph": "taxosim.engine.graph",
    "load_study": "taxosim.study.study",
    "open": "taxosim.runs",
    "report": "taxosim.reporting.study_report",
    "reference": "taxosim.reference_standard.assess",
    "resume": "taxosim.engine.launch",
    "run": "taxosim.engine.launch",
    "unstack": "taxosim.study.design",
}

__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'taxosim' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)


def __dir__() -> list[str]:
    return __all__
