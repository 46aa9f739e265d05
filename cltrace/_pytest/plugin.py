"""Makes each test a job, and fails the test in whose time a finding came."""

import os
import time
from collections.abc import Generator, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

import cltrace
from cltrace._pytest import tracing
from cltrace._pytest.mocks import Originals
from cltrace._pytest.watcher import News, Watcher, limits_of
from cltrace.attach import recorder
from cltrace.brief import Brief
from cltrace.diagnosis.ignoring import Ignored
from cltrace.errors import CltraceError
from cltrace.text import plural, printable

_SETTLING_SECONDS = 2


class Plugin:
    """Under xdist, the workers watch, and what is for the summary rides on their reports."""

    def __init__(self, config: pytest.Config, debugs: bool) -> None:
        try:
            self._ignored = Ignored.parse([os.environ.get("CLTRACE_IGNORE", "")])
        except CltraceError as error:
            raise pytest.UsageError(f"CLTRACE_IGNORE: {error}") from error
        self._folder = Path(config.stash[tracing.FOLDER])
        self._run = config.stash[tracing.RUN]
        self._debugs = debugs
        self._command = ["pytest", *map(str, config.invocation_params.args)]
        self._watcher = self._new_watcher()
        self._originals = Originals()
        self._queues_left_at_work = 0
        self._outside_tests: News | None = None
        self._summary: dict[str, dict[str, None]] = {
            "guilty": {},
            "late": {},
            "obstacles": {},
            "remarks": {},
            "recorded": {},
        }

    def _new_watcher(self, worker: str = "") -> Watcher:
        return Watcher(self._folder, self._run + worker, self._debugs, self._ignored)

    def pytest_report_header(self) -> str:
        return f"cltrace: recording in {self._folder}; after a crash, run cltrace explain on it"

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        if self._outside_tests is None:
            self._outside_tests = self._look()
        with cltrace.job(getattr(item, "originalname", item.name), item=item.nodeid):
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.when == "setup" and report.passed:
            return  # what its fixtures did counts as the test's
        news = self._look(in_any_case=report.failed)
        if report.failed:
            _add_verdicts(report, news.findings + news.explanations)
        elif news.findings:
            _fail(report, news.findings)
        outside, self._outside_tests = self._outside_tests or News(), News()
        report.cltrace = {
            "guilty": [report.nodeid] if news.findings and report.failed else [],
            "late": [*map(_text, outside.findings + outside.late_findings + news.late_findings)],
            "obstacles": outside.obstacles + news.obstacles,
            "remarks": outside.remarks + news.remarks,
            "recorded": outside.recordings + news.recordings,
        }

    def _look(self, in_any_case: bool = False) -> News:
        with self._originals.restored():
            self._let_commands_finish()
            try:
                return self._watcher.look(in_any_case)
            except Exception as error:
                return News(obstacles=[f"the recordings could not be read ({error!r})"])

    def _let_commands_finish(self) -> None:
        """Or a kernel that the test never waited for would fail during the next one."""
        for _ in range(_SETTLING_SECONDS * 1000):
            if (at_work := recorder.queues_at_work()) <= self._queues_left_at_work:
                break
            time.sleep(0.001)
        self._queues_left_at_work = at_work

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for kind, texts in getattr(report, "cltrace", {}).items():
            self._summary[kind] |= dict.fromkeys(texts)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, report: Any) -> None:
        watcher = self._new_watcher(report.node.gateway.id)
        with suppress(CltraceError):
            news = watcher.look()
            self._summary["recorded"] |= dict.fromkeys(news.recordings)
            if news.deaths:
                _add_verdicts(report, news.deaths[-1:])
                self._summary["guilty"][report.nodeid] = None
        watcher.close(self._command)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        with self._originals.restored():
            self._watcher.close(self._command)
        is_in_doubt = self._summary["late"] or self._summary["obstacles"]
        if is_in_doubt and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        summary = self._summary
        terminalreporter.section("cltrace")
        for text in summary["late"]:
            terminalreporter.line("This came from outside any test, or after its test had passed:")
            terminalreporter.line(text, red=True)
        limits = limits_of([*summary["recorded"]], self._debugs) if summary["recorded"] else []
        for remark in (*limits, *summary["remarks"]):
            terminalreporter.line(printable(remark))
        for obstacle in summary["obstacles"]:
            terminalreporter.line(printable(f"Not all was checked, because {obstacle}."), red=True)
        if not summary["recorded"]:
            terminalreporter.line("No OpenCL call was recorded.")
        elif summary["guilty"] or summary["late"]:
            if summary["guilty"]:
                terminalreporter.line(f"Findings failed {plural(len(summary['guilty']), 'test')}.")
            terminalreporter.line(f"For the evidence, run: cltrace explain -v {self._folder}")
        elif not summary["obstacles"]:
            terminalreporter.line("No test has a finding.")


def _text(brief: Brief) -> str:
    return str(replace(brief, sections=brief.sections | {"Where": []}))


def _texts(briefs: Iterable[Brief]) -> str:
    return "\n\n".join(dict.fromkeys(map(_text, briefs)))


def _add_verdicts(report: pytest.TestReport, briefs: list[Brief]) -> None:
    if not briefs:
        return
    if hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("cltrace", _texts(briefs))  # type: ignore[union-attr]
    else:
        report.longrepr = f"{report.longrepr}\n\n{_texts(briefs)}"


def _fail(report: pytest.TestReport, findings: list[Brief]) -> None:
    if hasattr(report, "wasxfail"):
        report.outcome = "skipped"  # it has failed, as it was expected to
    else:
        report.outcome = "failed"
    # A finding names the first test that had it, and several may share its lines.
    report.longrepr = _texts(replace(x, sections=x.sections | {"During": []}) for x in findings)
