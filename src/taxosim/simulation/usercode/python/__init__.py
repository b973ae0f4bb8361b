"""Users' blocks in Python: functions in files, and frozen function objects."""
