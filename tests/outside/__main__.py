"""Check that other projects behave the same under cltrace, and that it saw their calls."""

import argparse
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from tests.outside.checked import shortfall
from tests.outside.drivers import DRIVERS, Driver
from tests.outside.program_checks import PROGRAMS, ProgramResult, check_program, missing_packages
from tests.outside.suite_checks import SuiteResult, check_suite
from tests.outside.suites import SUITE_REQUIREMENTS, SUITES
from tests.outside.venv import OUTSIDE_FOLDER, install
from tests.support.tools import find_tool

RESULTS_FOLDER = OUTSIDE_FOLDER / "results"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.outside", description=__doc__)
    parser.add_argument("--driver", action="append", choices=DRIVERS, help="default: pocl")
    parser.add_argument("--suite", action="append", choices=[suite.name for suite in SUITES])
    parser.add_argument("--program", action="append", choices=[each.name for each in PROGRAMS])
    parser.add_argument("--plain-only", action="store_true", help="only see that they run")
    parser.add_argument("--debug", action="store_true", help="trace with `cltrace debug`")
    args = parser.parse_args()
    everything = not (args.suite or args.program)
    args.suite = [each for each in SUITES if everything or each.name in (args.suite or ())]
    args.program = [each for each in PROGRAMS if everything or each.name in (args.program or ())]
    if args.suite and not args.plain_only and not find_tool("prometheus"):
        parser.exit(1, "Prometheus is neither on PATH nor in .tools/bin.\n")
    if missing := missing_packages(args.program):
        parser.exit(
            1, f"The programs need these packages, by Debian's names: {' '.join(missing)}\n"
        )
    return args


def fresh_folder(driver: Driver, name: str) -> Path:
    folder = RESULTS_FOLDER / driver.name / name
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "recordings").mkdir(parents=True)
    return folder


def print_results(driver: Driver, results: Sequence[SuiteResult | ProgramResult]) -> None:
    if not results:
        return
    rows = [["driver", *results[0].HEADING, "checked", "result"]]
    rows += [
        [driver.name, *each.row(), str(each.checked or "-"), "FAILED" if each.problems else "ok"]
        for each in results
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    for result in results:
        for problem in result.problems:
            print(f"{result.name}: {problem}")


def main() -> int:
    args = parse_arguments()
    install([*SUITE_REQUIREMENTS, *(each.requirement for each in PROGRAMS if each.requirement)])
    tables = []
    options = {"plain_only": args.plain_only, "subcommand": "debug" if args.debug else "run"}
    for driver in (DRIVERS[name] for name in args.driver or ["pocl"]):
        for check, chosen in ((check_program, args.program), (check_suite, args.suite)):
            results = [
                check(each, driver, fresh_folder(driver, each.name), **options) for each in chosen
            ]
            tables.append((driver, results))

    for driver, results in tables:
        print_results(driver, results)
    print(f"\nLogs and recordings are in {RESULTS_FOLDER}")
    everything = [result for _, results in tables for result in results]
    if too_few := shortfall([each.checked for each in everything if each.checked]):
        print(too_few)
    return 1 if too_few or any(each.problems for each in everything) else 0


if __name__ == "__main__":
    sys.exit(main())
