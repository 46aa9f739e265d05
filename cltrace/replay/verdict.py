"""Is it the code or the device? In words that claim no more than the counts show.

One device is blamed only against another of its model and driver, and if chance is below 5% by
Fisher's exact test. Another model may simply tolerate the kernel's mistake.
"""

from cltrace.capsule.model import Examination
from cltrace.capsule.saved import is_bad_access
from cltrace.diagnosis.sizes import fisher_tail
from cltrace.replay.checked import CheckedRun
from cltrace.replay.trials import Trial
from cltrace.text import listed, plural

_LEVEL = 0.05


def troubled_runs(trial: Trial) -> int:
    """At least this many failed, or gave another output than most did."""
    return max(trial.failed, trial.runs - max(trial.outputs.values(), default=0))


def has_stray_access(examination: Examination) -> bool:
    return any(map(is_bad_access, examination.findings))


def verdict(
    examination: Examination, trials: list[Trial], checked: CheckedRun | None = None
) -> str:
    ran = [each for each in trials if each.runs]
    is_true = not (examination.on_zeros or examination.doubt)
    has_strays = bool(checked and checked.findings)
    if (has_strays or has_stray_access(examination)) and is_true:
        said = "The mistake is in the kernel or in what it was given"
        said += ", and not in a device." if has_strays else ": it shows without any device."
        if ran and not any(map(troubled_runs, ran)):
            said += " A device need not fail on it."
        return said
    if ran:
        said = _of_counts(ran)
    elif checked and not checked.obstacle:
        said = "It makes a bad access here." if has_strays else "It makes no bad access."
        said += " To compare devices, add --device." * (not trials and not has_strays)
    elif examination.findings:
        said = "No device was tried." if not trials else "No device ran the launch."
    elif examination.groups_run:
        said = "Oclgrind found no mistake in what it ran."
        said += " No device ran the launch." if trials else " To try a device, add --device."
    else:
        return "Nothing ran to its end, so this shows nothing about the kernel or a device."
    if examination.findings and is_true:
        said += " What Oclgrind found can make results vary on a healthy device; mend that first."
    if examination.on_zeros:
        said += " Zeros stood in for contents that were not saved, so the real launch may differ."
    if examination.doubt:
        who = "This replay" if has_strays else "Oclgrind"
        said += f" {who} may not have run what the device ran, so its result is only a hint."
    return said


def _of_counts(trials: list[Trial]) -> str:
    troubled = [each for each in trials if troubled_runs(each)]
    steady = [each for each in trials if not troubled_runs(each)]
    if not troubled:
        return _of_steady(steady)
    has_failures = any(each.failed for each in troubled)
    verb = "failed" if all(each.failed for each in troubled) else "failed or gave varying outputs"
    said = f"It {verb if has_failures else 'gave varying outputs'} on {_names(troubled)}"
    if steady:
        said += f", and not on {_names(steady)}. {_of_contrast(troubled, steady)}"
    elif len(troubled) == 1:
        said += ". One device cannot tell the code from the device: add another."
    else:
        said += ". That points to the kernel, its inputs or a driver, and not to one device."
    if not has_failures:
        said += " A correct kernel's output can vary too, with the order of atomic operations."
    return said


def _of_steady(trials: list[Trial]) -> str:
    fewest = min(each.runs for each in trials)
    said = f"None of {plural(sum(each.runs for each in trials), 'run')} failed."
    for trial in trials:
        twins = [each for each in trials if _model(each) == _model(trial)]
        if len({output for each in twins for output in each.outputs}) > 1:
            return (
                f"{said} But {_names(twins)} are of one model, and their outputs differ; "
                "the counts cannot say which is right."
            )
    # The rate of failure at which so many clean runs would still be seen one time in twenty.
    one_in = int(1 / (1 - _LEVEL ** (1 / fewest)))
    if one_in < 2:
        return f"{said} That is too few to clear a device: raise --times."
    return (
        f"{said} A fault that comes less often than once in {one_in:,} runs may have been missed."
    )


def _of_contrast(troubled: list[Trial], steady: list[Trial]) -> str:
    models = set(map(_model, troubled))
    twins = [each for each in steady if _model(each) in models]
    if twins and len(models) == 1 and _is_significant(troubled, twins):
        which = "that device" if len(troubled) == 1 else "those devices"
        return f"The same model and driver ran it well, so that points to {which}."
    if not twins and _is_significant(troubled, steady):
        return (
            "They differ in model or driver, so it may be the device, its driver, or a mistake "
            "that the other tolerates. A second device of the same model would tell."
        )
    if len(models) > 1:
        return "More than one model is affected, which points to the kernel or its inputs."
    return "So few runs can differ by chance: raise --times, and add --keep-going."


def _is_significant(troubled: list[Trial], steady: list[Trial]) -> bool:
    count, runs = sum(map(troubled_runs, troubled)), sum(each.runs for each in troubled)
    return fisher_tail(count, runs, count, runs + sum(each.runs for each in steady)) < _LEVEL


def _model(trial: Trial) -> tuple[str, str]:
    return trial.name, trial.driver


def _names(trials: list[Trial]) -> str:
    return listed([each.label for each in trials])
