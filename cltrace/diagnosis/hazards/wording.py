"""Each kind of hazard: its title, its words and its advice."""

from collections.abc import Callable
from typing import NamedTuple

from cltrace.detect.facts import HazardCall, HazardFacts, Line
from cltrace.diagnosis.incident import POSSIBLE
from cltrace.text import format_bytes, format_seconds, plural

_SILENCE = "If it is meant, make the call within cltrace.expected_errors()."
# Polling and the watchdog's own timer are each a little off.
_AT_THE_LIMIT = (0.93, 1.15)
_MAKE_ONCE = {
    "events": "Drop each event once it has been waited for, or keep only its times.",
    "queues": "Make one queue for each thread, and use it again.",
    "contexts": "Make one context and share it.",
    "programs": "Build each program once, and drop those that are no longer used.",
    "kernels": "Get each kernel once: every program.name makes a new one.",
}


class Words(NamedTuple):
    summary: str
    evidence: list[str]
    advice: list[str]


class Kind(NamedTuple):
    title: str
    calls: int  # that it needs
    words: Callable[[HazardFacts, float | None], Words | None]  # also given the watchdog's limit


def _at(line: Line | None) -> str:
    return f"at {line.where}" if line and line.where else "at an unknown line"


def _named(call: HazardCall) -> str:
    return f"{f'kernel {call.kernel}' if call.kernel else call.api} {_at(call.line)}"


def _buffer(hazard: HazardFacts) -> str:
    size = f" of {format_bytes(hazard.made.bytes)}" if hazard.made else ""
    return f"a buffer{size}, made {_at(hazard.made)}"


def _argument(call: HazardCall) -> str:
    return f"argument {call.position + 1} (counting from 1)"


def _missing_dependency(hazard: HazardFacts, _: float | None) -> Words:
    first, second = hazard.calls[:2]

    def use(call: HazardCall) -> str:
        verb = "reads" if not call.writes else "may write" if call.kernel else "writes"
        how = f" as {_argument(call)}" if call.kernel else ""
        return f"On queue {call.queue}, {_named(call)} {verb} it{how}."

    evidence = [f"Both use {_buffer(hazard)}.", use(first), use(second)]
    if first.queue == second.queue:
        evidence.append("That queue is out of order.")
    if hazard.confidence == POSSIBLE:
        evidence.append("It is not known that one writes a part that the other touches.")
    return Words(
        f"Nothing makes {_named(second)} wait for {_named(first)}, which uses the same memory.",
        evidence,
        [
            f"Keep the event of {_named(first)}, and pass wait_for=[event] to {_named(second)}.",
            _SILENCE,
        ],
    )


def _unwritten_buffer(hazard: HazardFacts, _: float | None) -> Words:
    return Words(
        f"{_named(hazard.calls[0])} reads {_buffer(hazard)}, that nothing has written.",
        ["It was made without host data, and was never written, mapped or given to a kernel."],
        ["Check that the kernel which should fill it is given this buffer, and runs.", _SILENCE],
    )


def _released_buffer(hazard: HazardFacts, _: float | None) -> Words:
    launch = hazard.calls[0]
    return Words(
        f"{_argument(launch).capitalize()} of {_named(launch)} had been released.",
        [
            f"It was {_buffer(hazard)}.",
            f"It was set {_at(hazard.set)}, and released {_at(hazard.released)}.",
        ],
        ["Keep a reference to the buffer until the launch: setting an argument keeps none."],
    )


def _repeated_build(hazard: HazardFacts, _: float | None) -> Words:
    seconds = hazard.amount / 1e9
    share = min(1.0, seconds / hazard.process_seconds) if hazard.process_seconds else 0
    each_context = ["Each build was for a new context."] if hazard.confidence == POSSIBLE else []
    line, advice = hazard.calls[0].line, ["Build the program once, outside the loop, and keep it."]
    if line.user_site not in (None, line.site):
        advice.append("If the library builds at each call, call it less often, or tell its makers.")
    return Words(
        f"The same source and options were built {hazard.count:,} times {_at(line)}"
        f", which took {share:.0%} of the run.",
        [f"The builds took {format_seconds(seconds)} in all.", *each_context],
        [*advice, _SILENCE],
    )


def _growing_handles(hazard: HazardFacts, _: float | None) -> Words:
    top = next(iter(hazard.holders), Line())
    rate = f"{hazard.per_second * 60:,.0f} a minute"
    if hazard.what == "transfer events":
        return Words(
            f"Kept events of transfers {_at(top)} pin {format_bytes(hazard.amount)} on the host.",
            [f"pyopencl keeps a transfer's array for as long as its event. They came at {rate}."],
            ["Drop each transfer's event, or call its wait(), once the transfer is done."],
        )
    return Words(
        f"{hazard.what.capitalize()} made {_at(top)} pile up, at {rate}.",
        [f"{hazard.amount:,} are alive, and their number has only risen for minutes."],
        [_MAKE_ONCE.get(hazard.what, "Release them.")],
    )


def _growing_memory(hazard: HazardFacts, _: float | None) -> Words:
    summary = f"Live device memory grows by {format_bytes(hazard.per_second * 60)} a minute"
    room = (hazard.device.global_mem_bytes or 0) - hazard.amount
    if room > 0 and hazard.per_second > 0:
        hours = room / hazard.per_second / 3600
        left = f"{hours:.3g} hours" if hours >= 2 else plural(round(hours * 60), "minute")
        summary += f", and at that rate the device is full in {left}"
    evidence = [f"{format_bytes(hazard.amount)} are live, with no sign of levelling off."]
    evidence += [
        f"{format_bytes(line.bytes)} in {plural(line.count, 'buffer')} came from {line.where}."
        for line in hazard.holders[:4]
        if line.where
    ]
    return Words(f"{summary}.", evidence, ["Look for a list or a cache that keeps those buffers."])


def _cut_short(hazard: HazardFacts, limit: float | None) -> Words | None:
    seconds = hazard.amount / 1e9
    if not limit or not _AT_THE_LIMIT[0] * limit <= seconds <= _AT_THE_LIMIT[1] * limit:
        return None
    return Words(
        f"The output of {_named(hazard.calls[0])} may be partial: it ended at the watchdog's "
        "limit, and reported success.",
        [f"It ran for {format_seconds(seconds)}, and the limit is {format_seconds(limit)}."],
        ["Check its output, and split its work over several shorter launches."],
    )


def _argument_type(hazard: HazardFacts, _: float | None) -> Words:
    given = f"an array of {hazard.what}" if hazard.made else f"np.{hazard.what}"
    return Words(
        f"Argument `{hazard.argument}` of {_named(hazard.calls[0])} has the type {hazard.type}, "
        f"and is given {given}.",
        [f"It is {_buffer(hazard)}." if hazard.made else "Its bits are taken as they are."],
        ["Convert it to the type that the kernel declares, or change the kernel.", _SILENCE],
    )


def _found_by_replay(advice: str) -> Callable[[HazardFacts, float | None], Words]:
    def words(hazard: HazardFacts, _: float | None) -> Words:
        evidence = [hazard.source, f"It was launched {_at(hazard.calls[0].line)}."]
        again = f"To run it again: {hazard.replay}"
        return Words(f"{hazard.what}.", list(filter(None, evidence)), [advice, again])

    return words


_SYNCHRONISE = "Put a barrier between the two accesses, or use atomics across work-groups."
_INITIALISE = "Give the variable or the local memory a value on every path that leads there."

KINDS = {
    "missing_dependency": Kind("Missing dependency", 2, _missing_dependency),
    "released_buffer": Kind("Released buffer", 1, _released_buffer),
    "unwritten_buffer": Kind("Unwritten buffer", 1, _unwritten_buffer),
    "argument_type": Kind("Argument type", 1, _argument_type),
    "data_race": Kind("Data race", 1, _found_by_replay(_SYNCHRONISE)),
    "uninitialised_value": Kind("Uninitialised value", 1, _found_by_replay(_INITIALISE)),
    "cut_short": Kind("Cut short", 1, _cut_short),
    "growing_memory": Kind("Growing memory", 0, _growing_memory),
    "growing_handles": Kind("Growing handles", 0, _growing_handles),
    "repeated_build": Kind("Repeated build", 1, _repeated_build),
}
