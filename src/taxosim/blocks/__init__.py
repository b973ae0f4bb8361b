"""The building blocks that ship with taxosim."""

BLOCKS: dict[str, str] = {
    "base_rate_formula": "taxosim.blocks.profile:BaseRateFormula",
    "bootstrap_se": "taxosim.blocks.ccfi:BootstrapSE",
    "ccfi": "taxosim.blocks.ccfi:CCFI",
    "diagnostic_studies": "taxosim.blocks.reference:DiagnosticStudies",
    "g_and_h": "taxosim.blocks.generators:GAndH",
    "partitioned_study": "taxosim.blocks.reference:PartitionedStudy",
    "profile": "taxosim.blocks.profile:Profile",
    "reference_models": "taxosim.blocks.reference:ReferenceModels",
    "verdict": "taxosim.blocks.profile:Verdict",
    "weak_indicators": "taxosim.blocks.ccfi:WeakIndicators",
}
"""Each block's name in a spec, and its class. A module is imported only when a spec needs it."""
