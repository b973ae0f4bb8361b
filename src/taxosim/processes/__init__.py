"""The processes that taxosim starts, and their temporary folder."""
