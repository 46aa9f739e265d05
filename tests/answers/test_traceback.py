"""The verdict after the traceback of an uncaught error."""

from textwrap import dedent

import pytest

from tests.answers.programs import PATIENT
from tests.support.programs import PRELUDE

ON = {"CLTRACE_EXPLAIN": ""}
VERDICT = "\ncltrace: Invalid call (invalid_call, confirmed)\n"


def test_it_follows_the_traceback_which_stays_as_it_is(lab):
    command = """
        assert sys.excepthook is sys.__excepthook__
        with cltrace.job("resize", item="empty.tif"):
            allocate(0)
    """
    program = PATIENT + dedent(command)
    explained = lab.run(program, env=ON, exit_code=1).stderr
    plain = lab.run(program, env={"CLTRACE_EXPLAIN": "0"}, exit_code=1).stderr

    traceback, _, verdict = explained.partition(VERDICT)
    assert traceback == plain.replace("program-2", "program-1")
    assert "  During  job resize, item empty.tif\n  Do      Fix the call" in verdict
    assert f"  Line    {lab.explain()[0]['site']}\n" in verdict


def test_a_thread_gets_it_and_the_main_thread_does_not_wait_for_the_others(lab):
    program = """
        class Watched:
            flush = sys.stderr.flush
            def write(self, text):
                os.write(2, text.encode())
                if "cltrace:" in text and threading.current_thread() is threading.main_thread():
                    told.set()
        told = threading.Event()
        sys.stderr = Watched()
        for size in (4, 0):
            thread = threading.Thread(target=allocate, args=(size,))
            thread.start()
            thread.join()
        threading.Thread(target=told.wait).start()
        allocate(0)
    """
    stderr = lab.run(PATIENT + dedent(program), env=ON, exit_code=1).stderr

    assert [each.count("Traceback") for each in stderr.split(VERDICT)] == [1, 1, 0]


def test_a_worker_gets_it_and_so_does_the_parent_of_a_pool(lab):
    program = """
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        def work(item):
            set_up()
            with cltrace.job("work", item=item):
                allocate(0)

        worker = multiprocessing.get_context("fork").Process(target=work, args=("alone",))
        worker.start()
        worker.join()
        assert worker.exitcode == 1
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            print(cltrace.why(pool.submit(work, "executed").exception()).item)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map(work, ["pooled"])
    """
    prelude = PRELUDE.removesuffix("set_up()\n")

    done = lab.run(prelude + PATIENT + dedent(program), prelude=False, env=ON, exit_code=1)

    _, of_worker, of_parent = done.stderr.split(VERDICT)
    assert ("item alone" in of_worker, "item pooled" in of_parent) == (True, True)
    assert done.stdout == "executed\n"


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("fails(allocate, 0)\nraise ValueError('of the program')", 1),
        ("e = raised_by(allocate, 0)\nsys.last_value, sys.last_traceback = e, e.__traceback__", 0),
    ],
    ids=["another error", "left by a test runner"],
)
def test_an_error_that_was_caught_gets_none(lab, ending, status):
    assert "cltrace" not in lab.run(PATIENT + ending, env=ON, exit_code=status).stderr.replace(
        str(lab.place), ""
    )
