"""Distributed simulation studies and data analysis for taxometrics."""
