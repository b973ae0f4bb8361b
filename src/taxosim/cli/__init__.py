"""The commands. Each is a thin layer that imports its machinery only when it runs."""
