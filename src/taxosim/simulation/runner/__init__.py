"""The process in which blocks run, and its supervision."""
