"""The recorder reads CPython's structures in place. What it finds is what Python itself says."""

import json
import subprocess
import sys

import pytest

from tests.recorder.observing import source_at

# `here` makes a call, with the GIL or without, and notes where Python says that its caller is.
HERE = """
import contextvars, json
places = []
def note():
    caller = sys._getframe(1)
    name = caller.f_code.co_filename.encode(errors="replace").decode()
    places.append(f"{name}:{caller.f_lineno}")
    return queue
here = cl.CommandQueue.{call}
"""
CALLS = {"flush": "clFlush", "finish": "clFinish"}
SHAPES = """
def long_function():
    here(note())
    {gap}
    for _ in range(2):
        try:
            here(note()); 1 / 0
        except ZeroDivisionError:
            [here(note()) for _ in range(2)]
        finally:
            here(note())
    yield here(note())
    yield from (here(note()) for _ in range(1))
class Hot:
    def __init__(self):
        here(note())
def make_many():
    for _ in range(100): Hot()
list(long_function()); make_many()
thread = threading.Thread(target=make_many); thread.start(); thread.join()
class Text(str): ...
for name in ("plain", "caf\\xe9", "\\u753b\\u50cf", "\\U0001f600", "bad\\udcff"):
    for number in range(3):
        exec(compile("\\n" * number + "here(note())", f"/srv/{{name}}.py", "exec"))
        exec(compile("here(note())", f"/srv/{{name}}_{{number}}.py", "exec"))
exec(compile("here(note())", "", "exec").replace(co_filename=Text("/srv/subclass.py")))
print(json.dumps(places))
"""


@pytest.mark.parametrize(
    ("call", "env"),
    [("flush", {}), ("finish", {}), ("flush", {"_CLTRACE_UNKNOWN_PYTHON": 1})],
    ids=["with the GIL", "without", "a later Python"],
)
def test_every_line_is_python_s_own(lab, call, env):
    gap = "\n    ".join(f"value = {number} + len(places)" for number in range(300)) + "\n" * 5000
    program = HERE.replace("{call}", call) + SHAPES.format(gap=gap)

    places = json.loads(lab.run(program, env=env).stdout)

    assert [each["site"] for each in lab.calls() if each["api"] == CALLS[call]] == places


def test_a_call_without_the_gil_has_its_job_among_any_other_context_variables(lab):
    program = """
        import contextvars
        others = [contextvars.ContextVar(str(number)) for number in range(600)]
        for count in (0, 3, 40, 600):
            [each.set(bytes(600)) for each in others[:count]]
            with cltrace.job(f"among {count}"):
                queue.finish()
                contextvars.Context().run(queue.finish)
            queue.finish()
    """

    lab.run(program)

    jobs = [call["job"] for call in lab.calls() if call["api"] == "clFinish"]
    assert jobs == [job for count in (0, 3, 40, 600) for job in (f"among {count}", None, None)]


def test_a_failure_without_the_gil_has_its_whole_stack(lab):
    program = """
        def inner(): cl.enqueue_copy(queue, np.empty(9999), data)
        def outer(): inner()
        outer()
    """

    lab.run(program, exit_code=1)

    stack = [each.split()[-1] for each in lab.explain()[0]["stack"]]
    assert stack[:3] == ["<module>", "outer", "inner"]


def test_a_folder_that_is_called_pyopencl_is_the_user_s_own(lab):
    (examples := lab.place / "pyopencl" / "examples").mkdir(parents=True)
    (examples / "example.py").write_text("def work(queue): queue.flush()")

    lab.run("import example; example.work(queue)", env={"PYTHONPATH": examples})

    [flush] = [call for call in lab.calls() if call["api"] == "clFlush"]
    assert source_at(flush["user_site"]) == "def work(queue): queue.flush()"


@pytest.mark.parametrize(
    ("arguments", "app"),
    [
        (["-X", "utf8", "-Wignore", "stitch.py", "secret"], "stitch"),
        (["-um", "stitch", "secret"], "stitch"),
        (["-c", "import stitch", "secret"], "python"),
    ],
)
def test_a_program_that_never_calls_with_the_gil_has_its_name(lab, arguments, app):
    (lab.place / "stitch.py").write_text(
        "import ctypes, pyopencl\n"
        "loader = next(each for each in open('/proc/self/maps') if 'libOpenCL' in each)\n"
        "opencl, platform = ctypes.CDLL(loader.split()[-1]), ctypes.c_void_p()\n"
        "opencl.clGetPlatformIDs(1, ctypes.byref(platform), None); opencl.clFlush(None)"
    )
    environment = lab.command("")["env"]
    del environment["PYTHONPATH"]

    subprocess.run([sys.executable, *arguments], env=environment, cwd=lab.place, check=True)

    assert {call["app"] for call in lab.calls()} == {app}
