"""The exception that commands turn into one line and an exit status."""


class CltraceError(Exception):
    """Bad input or a missing precondition; the message names the cause."""
