"""All of the device's memory, or the driver's on the host, was in use."""

from dataclasses import replace

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY, POSSIBLE
from cltrace.detect.facts import NEARLY_FULL, Error
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.phrases import memory_in_use, refused_launch
from cltrace.recording import apis, codes
from cltrace.text import format_bytes, plural

# The driver, the display and fragmentation take the rest.
# What a driver takes for a process's contexts and code stays below both.
_OWN_SHARE = 0.1
_OWN_BYTES = 2**29
_LEAK_COUNT = 16
_LOOK_AROUND = "See what else uses the memory (nvidia-smi, rocm-smi, free), then retry."
_SHRINK = "Shrink the batch, or release buffers sooner; the process need not be restarted."
_NO_NVML = (
    "Other processes' device memory, and that of other libraries in this one (CUDA, PyTorch): "
    "only the exporter sees it, and only through NVML."
)


def _rule(case: Case) -> Verdict | None:
    error = case.refused_memory
    return (device_full(error) or _allocation_failed(error)) if error else None


def device_full(error: Error) -> Verdict | None:
    total = error.device.global_mem_bytes
    if not total:
        return None
    ours = error.memory.live + _requested(error)
    pooled = error.note.idle_pool_bytes
    others = _held_by_others(error)
    beside = _held_beside_buffers(error)
    known = ours + others + beside
    if known + pooled < NEARLY_FULL * total:
        return None
    of_total = f"of the device's {format_bytes(total)}"
    if others > max(ours + pooled, beside):
        summary = f"Other processes held {format_bytes(others)} {of_total}."
        advice = ["Stop or move the other process, then retry; this one need not be restarted."]
        action = actions.RETRY
    elif beside > ours + pooled:
        summary = (
            f"This process held {format_bytes(beside)} {of_total} beyond its OpenCL buffers, "
            "perhaps through another library."
        )
        advice = ["Have the other library (CUDA, PyTorch, JAX) take less, or free its cache."]
        action = actions.FIX
    else:
        summary = f"The process needed {format_bytes(ours + pooled)} {of_total} of memory."
        advice = [_SHRINK]
        action = actions.SHRINK
    confidence = CONFIRMED if known >= total else LIKELY
    if known < NEARLY_FULL * total:  # it rests on a pool that may have gone since
        confidence = POSSIBLE
        summary = f"If its memory pool still existed, {summary[0].lower()}{summary[1:]}"
        advice.append(_LOOK_AROUND)
    return replace(
        _verdict(error, Basis.MEMORY_FIGURES, confidence, summary, advice), action=action
    )


def _allocation_failed(error: Error) -> Verdict | None:
    """The code says memory, but the figures that cltrace has do not add up to the device's."""
    contexts = sum(held.count for held in error.note.contexts)
    if contexts >= _LEAK_COUNT:
        summary = f"{plural(contexts, 'context')} were alive, and each takes device memory."
        advice = ["Make one context and share it."]
        return replace(
            _verdict(error, Basis.ERROR_CODE, LIKELY, summary, advice), action=actions.FIX
        )
    if error.code == codes.OUT_OF_RESOURCES:
        return None
    where = "host" if error.code == codes.OUT_OF_HOST_MEMORY else "device"
    summary = f"The driver had no {where} memory left, although this process's buffers take little."
    verdict = _verdict(error, Basis.ERROR_CODE, POSSIBLE, summary, [_LOOK_AROUND, _SHRINK])
    return verdict if error.host.device_use else replace(verdict, unseen=[_NO_NVML])


def _requested(error: Error) -> int:
    """Bytes that the failed call asked for on top of those that were live."""
    return (error.call.bytes or 0) if error.call and error.role == apis.ALLOCATE else 0


def _held_in_all(error: Error) -> int | None:
    """By this process, as NVML has it. In a container, NVML may list no process at all."""
    processes = error.host.device_use.processes if error.host.device_use else []
    return next((size for pid, _, size in processes if pid == error.host_pid), None)


def _held_beside_buffers(error: Error) -> int:
    beside = (_held_in_all(error) or 0) - error.memory.live
    usual = max(_OWN_BYTES, _OWN_SHARE * (error.device.global_mem_bytes or 0))
    return beside if beside > usual else 0


def _other_processes(error: Error) -> list[tuple[int, str, int]]:
    processes = error.host.device_use.processes if error.host.device_use and error.host_pid else []
    return [(pid, name, size) for pid, name, size in processes if pid != error.host_pid]


def _held_by_others(error: Error) -> int:
    use = error.host.device_use
    own = _held_in_all(error)
    unlisted = use.used_bytes - (error.memory.live if own is None else own) if use else 0
    return max(unlisted, sum(size for _, _, size in _other_processes(error)))


def threshold(error: Error) -> list[str]:
    failed = error.call.bytes if error.call else None
    if not failed or not error.largest_ok_bytes or error.largest_ok_bytes >= failed:
        return []
    worked = format_bytes(error.largest_ok_bytes)
    return [f"The same call had worked with {worked}, and failed with {format_bytes(failed)}."]


def _on_the_device(error: Error) -> list[str]:
    lines = []
    if use := error.host.device_use:
        used = format_bytes(use.used_bytes)
        total = format_bytes(use.total_bytes)
        lines.append(f"Just after, NVML showed {used} of {total} used.")
    if beside := _held_beside_buffers(error):
        lines.append(f"This process held {format_bytes(beside)} more than its OpenCL buffers.")
    for pid, name, size in _other_processes(error)[:3]:
        lines.append(f"Process {pid} ({name or 'name unknown'}) held {format_bytes(size)}.")
    return lines


def _verdict(
    error: Error, basis: Basis, confidence: str, summary: str, advice: list[str]
) -> Verdict:
    memory = error.memory
    note = error.note
    evidence = [memory_in_use(error)]
    if _requested(error):
        evidence.append(f"The failed call asked for {format_bytes(_requested(error))} more.")
    evidence += threshold(error) + _on_the_device(error)
    if held := memory.pool_held + note.idle_pool_bytes:
        used = format_bytes(memory.live - memory.pool_held)
        when = " when last seen" if note.idle_pool_bytes else ""
        evidence.append(
            f"Memory pools held {format_bytes(held)} unused{when}, against {used} used."
        )
        if held > (memory.live + note.idle_pool_bytes) / 10:
            advice = ["Call the MemoryPool's free_held() before large allocations.", *advice]
    for holding in note.allocations[:4]:
        site = error.origin(holding)
        buffers = plural(holding.count, "live buffer")
        evidence.append(f"{format_bytes(holding.bytes)} in {buffers} came from {site}.")
        if holding.count >= _LEAK_COUNT and holding.bytes > memory.live / 2:
            advice = [
                f"Look for a leak: buffers from {site} pile up. A restart buys time.",
                *advice,
            ]
    for holding in note.contexts[:2]:
        if holding.count > 1:
            site = error.origin(holding)
            evidence.append(f"{plural(holding.count, 'live context')} came from {site}.")
    return Verdict(basis, confidence, summary, evidence, advice, refused_launch(error))


CAUSE = Cause("memory_exhausted", "Memory exhausted", _rule, actions.SHRINK, is_about_memory=True)
