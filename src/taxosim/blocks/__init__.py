"""The building blocks that ship with taxosim."""
