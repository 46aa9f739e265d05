"""Keeps cltrace's own trouble from the application, and the application's exceptions from us."""

from types import TracebackType

from cltrace.attach import stderr
from cltrace.text import printable

# Python code that cltrace runs. A traceback through any other began in a signal handler.
_OUR_PACKAGES = {"cltrace", "pyopencl", "opentelemetry", "importlib", "ctypes", "functools", "os"}
_OUR_PACKAGES |= {"selectors", "json"}  # under `why`
_OUR_EXCEPTIONS = {"builtins", "struct", "ctypes", "pyopencl._cl", "json.decoder"}
_said: set[str] = set()


def is_applications(error: BaseException) -> bool:
    if not isinstance(error, Exception) or type(error).__module__ not in _OUR_EXCEPTIONS:
        return True
    step = error.__traceback__
    while step is not None:
        if str(step.tb_frame.f_globals.get("__name__")).partition(".")[0] not in _OUR_PACKAGES:
            return True
        step = step.tb_next
    return False


def say(message: str, once_for: str | None = None) -> None:
    """One line on the real stderr: `sys.stderr` may be the application's own object."""
    topic = once_for or message
    if topic not in _said:
        _said.add(topic)
        try:
            stderr.write(f"cltrace: {printable(message)}\n")
        except OSError as error:
            if is_applications(error):
                raise


class contained:
    """A block of cltrace's work, whose failure is reported once and goes no further."""

    def __init__(self, what: str, consequence: str = "tracing goes on without it") -> None:
        self._what = what
        self._consequence = consequence

    def __enter__(self) -> None:
        return None

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        if error is None or is_applications(error):
            return False
        # Near the recursion limit there is no room to report, and the next call may well work.
        if not isinstance(error, RecursionError):
            cause = f"{type(error).__name__}: {str(error)[:300]}"
            say(f"{self._what} ({cause}); {self._consequence}", self._what)
        return True
