"""Ties an exception to the failed call behind it, so that `why` can find its incident."""

import ctypes
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from cltrace.attach import scopes
from cltrace.attach.environment import FAILURE_ATTRIBUTE
from cltrace.recording import codes

_LONGEST_CHAIN = 100

native: Any = None  # the recorder, while it is attached


class _Told(ctypes.Structure):
    """`struct told_failure` in cltrace/native/opencl/failures.h."""

    _fields_ = (
        ("call", ctypes.c_uint64),
        ("note", ctypes.c_uint32),
        ("code", ctypes.c_int32),
        ("is_refused", ctypes.c_bool),
        ("is_dead", ctypes.c_bool),
        ("has_bytes", ctypes.c_bool),
    )


class Failure(NamedTuple):
    recording: str
    call: int
    note: int  # which its repeats share; 0 if the recording had no room
    code: int
    is_refused: bool
    is_dead: bool
    has_bytes: bool
    job: str | None
    item: str | None


def tie(error: BaseException, code: int) -> None:
    """For an error of pyopencl's, as it is made."""
    failure = _latest(in_this_thread=True)
    # A pool raises a code of its own, once it has nothing more to free.
    if failure and (failure.code == code or {failure.code, code} <= {*codes.MEMORY_CODES}):
        vars(error)[FAILURE_ATTRIBUTE] = tuple(failure)


def pass_on(error: BaseException, to: BaseException) -> None:
    """For an exception that leaves its job or its process, and so what it is known by."""
    if failure := behind(error):
        vars(to)[FAILURE_ATTRIBUTE] = tuple(failure)


def behind(error: BaseException) -> Failure | None:
    """Also where a library has raised an exception of its own from it."""
    chain = list(_chain(error))
    for each in chain:
        if tied := vars(each).get(FAILURE_ATTRIBUTE):
            return Failure(*tied)
    # Another binding's exception is known only by the code in its message.
    for failure in filter(None, (_latest(in_this_thread=True), _latest(in_this_thread=False))):
        for each in chain:
            if any(type(said) is str and _names(said, failure.code) for said in each.args):
                vars(each)[FAILURE_ATTRIBUTE] = tuple(failure)
                return failure
    return None


def _latest(in_this_thread: bool) -> Failure | None:
    told = _Told()
    path = native and native.last_failure(in_this_thread, ctypes.byref(told))
    if not path:
        return None
    scope = next(scopes.enclosing())
    return Failure(
        recording=os.fsdecode(path),
        call=told.call,
        note=told.note,
        code=told.code,
        is_refused=told.is_refused,
        is_dead=told.is_dead,
        has_bytes=told.has_bytes,
        job=scope.job,
        item=scope.item.decode() or None,
    )


def _names(message: str, code: int) -> bool:
    """A bare number may be anything, so it counts only beside a word of OpenCL's."""
    name = codes.code_name(code)
    if name.startswith("CL_") and re.search(rf"\b{name}\b", message):
        return True
    is_of_opencl = re.search(r"(?i:opencl)|\bcl[A-Z]|\bCL_", message)
    return bool(is_of_opencl and re.search(rf"(?<![\w.]){code}(?!\w|\.\d)", message))


def _chain(error: BaseException) -> Iterator[BaseException]:
    chain = [error]
    for each in chain:
        yield each
        members = getattr(each, "exceptions", ()) if _is_group(each) else ()
        for inner in (each.__cause__, _quoted_context(each), *each.args, *members):
            is_new = all(inner is not known for known in chain)
            if isinstance(inner, BaseException) and is_new and len(chain) < _LONGEST_CHAIN:
                chain.append(inner)


def _quoted_context(error: BaseException) -> BaseException | None:
    """Any error at all may come while another is being handled, so it must quote that one."""
    context = error.__context__
    if context is None or FAILURE_ATTRIBUTE not in vars(context):
        return None
    message = str(context).partition("\n")[0]
    is_quoted = message and any(type(said) is str and message in said for said in error.args)
    return context if is_quoted else None


def _is_group(error: BaseException) -> bool:
    """By name, since Python 3.10 has the class only from a package."""
    return any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__)
