"""The kinds of table, by their names in a spec. Each is a subclass of ``Table``."""

from taxosim.simulation.tables.kinds.classification import Accuracy, Ambiguity, Shares, Tradeoff
from taxosim.simulation.tables.kinds.description import Residuals, Summary
from taxosim.simulation.tables.kinds.effects import Effects
from taxosim.simulation.tables.kinds.performance import Performance
from taxosim.simulation.tables.table import Table

KINDS: dict[str, type[Table]] = {
    "accuracy": Accuracy,
    "ambiguity": Ambiguity,
    "tradeoff": Tradeoff,
    "residuals": Residuals,
    "summary": Summary,
    "shares": Shares,
    "performance": Performance,
    "effects": Effects,
}
