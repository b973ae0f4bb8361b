"""The building blocks that ship with taxosim."""

BLOCKS: dict[str, str] = {
    "base_rate_formula": "taxosim.blocks.profile:BaseRateFormula",
    "bootstrap_se": "taxosim.blocks.ccfi:BootstrapSE",
    "ccfi": "taxosim.blocks.ccfi:CCFI",
    "g_and_h": "taxosim.blocks.generators:GAndH",
    "profile": "taxosim.blocks.profile:Profile",
    "verdict": "taxosim.blocks.profile:Verdict",
    "weak_indicators": "taxosim.blocks.ccfi:WeakIndicators",
}
"""The name that a spec uses, and where the block is: ``"module:Class"``, or ``"module:function"``
for a function under ``taxosim.block``. A module is imported only when a spec names its block."""
