"""The building blocks that ship with taxosim."""

BLOCKS: dict[str, str] = {}
"""The name that a spec uses, and where the block is: ``"module:Class"``, or ``"module:function"``
for a function under ``taxosim.block``. A module is imported only when a spec names its block."""
