"""Handing samples to workers, and booking what they return."""
