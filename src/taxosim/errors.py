"""The errors that users are meant to meet: each is one message and one exit code."""


class TaxosimError(Exception):
    """An expected failure. The command line prints its message without a traceback."""

    exit_code = 1


class InputError(TaxosimError, ValueError):
    """Refused before any work: bad input, bad usage, or a run that must not be touched."""

    exit_code = 2


class Stopped(TaxosimError):
    """Stopped early by a time limit, a signal or a full disk. What was finished is stored."""

    exit_code = 3
