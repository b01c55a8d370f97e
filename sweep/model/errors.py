"""The errors that are shown as a message, with no traceback."""


class SweepError(Exception):
    """Something failed through no fault of the input. Exit code 1."""


class InputError(SweepError, ValueError):
    """The input cannot be used. The message names the cause and the fix. Exit code 2."""
