"""The comparison must notice a difference; `make outside` alone would never show that it can."""

from tests.outside.outcomes import Run, differences, read_outcomes


def test_report_gives_each_test_its_outcome(tmp_path):
    report = tmp_path / "report.xml"
    report.write_text("""
        <testsuite>
          <testcase classname="m" name="a"/>
          <testcase classname="m" name="b"><failure/></testcase>
          <testcase classname="m" name="c"><error/></testcase>
          <testcase classname="m" name="d"><skipped type="pytest.skip"/></testcase>
          <testcase classname="m" name="e"><skipped type="pytest.xfail"/></testcase>
        </testsuite>
    """)
    outcomes = read_outcomes(report)
    assert list(outcomes.values()) == ["passed", "failed", "errored", "skipped", "xfailed"]


def test_changed_and_missing_tests_and_a_crash_are_differences():
    plain = Run(0, {"same": "passed", "changed": "passed", "gone": "passed"})
    traced = Run(-11, {"same": "passed", "changed": "skipped"})
    assert differences(plain, traced) == [
        "exit status 0 plain, -11 traced",
        "changed: passed plain, skipped traced",
        "gone: passed plain, absent traced",
    ]


def test_run_of_skips_proves_nothing():
    assert not Run(0, {"a": "passed", "b": "skipped", "c": "skipped"}).really_ran()
