"""The figures of a study's report, chosen from its tables and variables."""
