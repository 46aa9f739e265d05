"""`cltrace.why`, `cltrace.read` and the docs' handlers."""

import json
import subprocess
import sys
from textwrap import dedent

import pytest

import cltrace
from cltrace.attach import failures
from tests.answers.programs import PATIENT, from_the_docs
from tests.support.cases import gpu
from tests.support.programs import MIB, Lab, foreign_python

SERVICE = """
from concurrent.futures import ThreadPoolExecutor
import ctypes, importlib.util, warnings

assert importlib.util.find_spec("cattrs") is None
started = []
start = verdicts.asking.start
verdicts.asking.start = lambda *args, **kwargs: started.append(args) or start(*args, **kwargs)

def fill(item):
    with cltrace.job("fill", item=item):
        launch("load", 1, allocate(200 * MIB))

def wrapped(item):
    try:
        fill(item)
    except cl.Error as error:
        raise MemoryError("the library's own words") from error

def rewords(word):
    try:
        allocate(0)
    except cl.Error as error:
        raise MemoryError(word(error))

def falls_back(hides):
    try:
        allocate(0)
    except cl.Error:
        if hides:
            raise ValueError("of the program") from None
        open("/missing/fallback.cfg")

def as_another_binding(item):
    with cltrace.job("bind", item=item):
        code = ctypes.c_int()
        loader = ctypes.CDLL(cl._cl.__file__)
        loader.clCreateBuffer(
            ctypes.c_void_p(context.int_ptr), ctypes.c_uint64(1), ctypes.c_size_t(0), None,
            ctypes.byref(code),
        )
        raise RuntimeError(f"OpenCL Error {code.value}")

errors = [raised_by(fill, "a.tif"), raised_by(wrapped, "b.tif")]
with ThreadPoolExecutor() as pool:
    errors.append(pool.submit(fill, "c.tif").exception())
    for name, verdict in zip(("full", "wrapped", "thread"), pool.map(cltrace.why, errors)):
        tell(name, verdict)
print(json.dumps({"started": len(started), "text": str(cltrace.why(errors[1]))}))

layer(global_memory="")  # the errors keep their buffers alive
tell("other binding", cltrace.why(raised_by(as_another_binding, "d.tif")))
tell("other error", cltrace.why(ValueError("-61 is too cold")))
tell("in the handler", cltrace.why(raised_by(falls_back, False)))
tell("from None", cltrace.why(raised_by(falls_back, True)))
tell("held", cltrace.why(raised_by(rewords, lambda error: error)))
tell("quoted", cltrace.why(raised_by(rewords, "setting up failed: {}".format)))
tell("no error", cltrace.why("CL_INVALID_BUFFER_SIZE"))
with cltrace.expected_errors():
    tell("expected", cltrace.why(raised_by(allocate, 0)))
for name, size in (("empty", 0), ("huge", 1 << 42), ("empty again", 0), ("larger", 1 << 43)):
    tell(name, cltrace.why(raised_by(lambda: cl.Buffer(context, cl.mem_flags.READ_ONLY, size))))
tell("argument", cltrace.why(raised_by(launch, "blur", 1, "text")))

layer(stray_kernel="warp")
with cltrace.job("warp", item="guilty.tif"):
    launch("warp")
with cltrace.job("read", item="innocent.tif"):
    tell("stray", cltrace.why(raised_by(cl.enqueue_copy, queue, host, data)))
    tell("echo", cltrace.why(raised_by(queue.finish)))
tell("asked late", cltrace.why(errors[0]))

trace = cltrace.read()
assert type(trace.incidents[0]) is cltrace.Incident and trace.incidents[0].where
print(json.dumps({
    "read": [each.id for each in trace.incidents],
    "kernels": sorted({each.kernel for each in trace.calls if each.kernel}),
    "unreadable": repr(raised_by(cltrace.read, "/missing")),
}))
"""


def answers_in(stdout):
    return {key: value for line in stdout.splitlines() for key, value in json.loads(line).items()}


def small_gpu(lab):
    return gpu(lab, logged=False, global_memory=100 * MIB, memory_code=-5, stray_kernel="")


@pytest.fixture(scope="module")
def service(tmp_path_factory, compiled_kernels):
    """It runs in an environment that has neither cltrace nor its libraries."""
    lab = Lab(tmp_path_factory.mktemp("why"))
    command = lab.command(PATIENT + SERVICE, traced=False, env=small_gpu(lab))
    run = [sys.executable, "-m", "cltrace", "run", "--", foreign_python(lab)]
    done = subprocess.run(**command | {"args": run + command["args"][1:]}, capture_output=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return answers_in(done.stdout) | {"incidents": lab.explain()}


def test_one_code_means_shrink_for_a_full_device_and_restart_for_a_stray_write(service):
    told = [[service[x][key] for key in ("cause", "action", "kernel")] for x in ("full", "stray")]
    codes = {each["id"]: each["code"] for each in service["incidents"]}

    assert told == [["memory_exhausted", "shrink", "load"], ["kernel_fault", "restart", "warp"]]
    assert codes[service["full"]["id"]] == codes[service["stray"]["id"]] == -5


@pytest.mark.parametrize("name", ["full", "other binding", "argument", "stray", "huge"])
def test_it_is_the_verdict_that_explain_gives(service, name):
    verdict = service[name]
    (incident,) = [each for each in service["incidents"] if each["id"] == verdict["id"]]

    for field in ("cause", "confidence", "action", "summary", "advice", "job", "item"):
        assert verdict[field] == incident[field]


def test_a_repeat_has_its_own_item_and_asks_no_second_time(service):
    repeats = [service[name] for name in ("full", "wrapped", "thread")]

    assert [each["item"] for each in repeats] == ["a.tif", "b.tif", "c.tif"]
    assert {each["id"] for each in repeats} == {service["full"]["id"]}
    assert service["started"] == 1
    assert service["asked late"] == service["full"]
    assert "  During  job fill, item b.tif\n" in service["text"]


def test_one_code_at_one_line_is_an_incident_for_each_of_its_causes(service):
    empty, huge = service["empty"], service["huge"]

    assert (empty["cause"], empty["action"]) == ("invalid_call", "fix")
    assert (huge["cause"], huge["action"]) == ("buffer_too_large", "shrink")
    assert (service["empty again"]["id"], service["larger"]["id"]) == (empty["id"], huge["id"])


def test_a_repeat_says_that_its_figures_are_of_the_first_error(service):
    assert "those of the first such error" in service["larger"]["text"]
    assert "first such error" not in service["huge"]["text"]


@pytest.mark.parametrize("name", ["held", "quoted"])
def test_a_library_s_exception_that_holds_or_quotes_the_error_has_its_verdict(service, name):
    assert service[name]["cause"] == "invalid_call"


def test_every_error_on_a_dead_context_names_the_input_that_killed_it(service):
    assert service["stray"]["item"] == "guilty.tif"
    assert service["echo"] == service["stray"]


def test_another_binding_s_error_is_known_by_its_code(service):
    verdict = service["other binding"]

    assert (verdict["cause"], verdict["action"], verdict["item"]) == (
        "invalid_call",
        "fix",
        "d.tif",
    )


@pytest.mark.parametrize(
    "name", ["other error", "no error", "expected", "in the handler", "from None"]
)
def test_what_is_no_incident_has_no_verdict(service, name):
    assert service[name] is None


@pytest.mark.parametrize(
    ("message", "is_named"),
    [
        ("Fail to create buffer: CL_INVALID_BUFFER_SIZE", True),
        ("OpenCL Error -61", True),
        ("Error creating array: clCreateBuffer (-61).", True),
        ("OpenCL Error -610", False),
        ("OpenCL 3.0-61", False),
        ("the offset is -61", False),
        ("OpenCL error CL_INVALID_VALUE (-30)", False),
    ],
)
def test_a_message_must_name_the_code_as_one_of_opencl(message, is_named):
    assert failures._names(message, -61) == is_named


def test_read_works_from_another_environment(service):
    assert service["read"] == [each["id"] for each in service["incidents"]]
    assert service["kernels"] == ["load", "warp"]
    assert service["unreadable"].startswith("CltraceError('/missing: ")


def test_without_tracing_there_is_no_verdict():
    assert cltrace.why(RuntimeError("OpenCL Error -5")) is None


def test_a_diagnosis_that_is_late_or_broken_still_gives_an_action(lab):
    slow = lab.place / "slow"
    slow.write_text(f'#!/bin/sh\nread _ < {lab.place}/go\nexec {sys.executable} "$@"\n')
    slow.chmod(0o755)
    program = f"""
        os.mkfifo("{lab.place}/go")
        def fill():
            return cltrace.why(raised_by(launch, "load", 1, allocate(200 * MIB)))
        import signal
        launch("load").wait(), launch("warp").wait()  # the driver may start a linker
        signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD", file=sys.stderr))
        reader, writer = os.pipe()
        verdicts.PATIENCE_SECONDS = 0.05
        tell("late", fill())
        assert isinstance(raised_by(os.waitpid, -1, os.WNOHANG), ChildProcessError)
        os.close(writer)
        assert os.read(reader, 1) == b"", "nothing else holds the program's files"
        open("{lab.place}/go", "w").close()
        while not (verdict := fill()).id:
            time.sleep(0.05)
        tell("caught up", verdict)
        tell("left running", cltrace.why(raised_by(allocate, 0)))

        verdicts.PATIENCE_SECONDS = 120
        os.environ["_CLTRACE_PYTHON"] = "/bin/false"
        layer(stray_kernel="warp")
        launch("warp")
        tell("broken", cltrace.why(raised_by(queue.finish)))
    """
    done = lab.run(PATIENT + dedent(program), env=small_gpu(lab) | {"_CLTRACE_PYTHON": slow})

    told = answers_in(done.stdout)
    assert [(each["cause"], each["action"]) for each in told.values()] == [
        ("undetermined", "shrink"),
        ("memory_exhausted", "shrink"),
        ("undetermined", "investigate"),
        ("undetermined", "restart"),
    ]
    assert told["late"]["summary"].endswith("no answer: it has not finished yet.")
    assert told["broken"]["summary"].endswith("ended with status 1.")
    assert done.stderr == ""


def test_the_docs_worker_splits_its_batch_and_exits_and_tells_its_log_and_sentry(lab):
    transport = """
        import sentry_sdk
        class Printing(sentry_sdk.transport.Transport):
            def capture_envelope(self, envelope):
                if event := envelope.get_event():
                    print(json.dumps({"event": event}), flush=True)
    """
    work = """
        sentry_sdk.init("http://key@localhost/1", before_send=add_verdict, transport=Printing)
        def compute(batch):
            launch("warp" if batch == ["bad"] else "load", 1, allocate(len(batch) * 40 * MIB))
            queue.finish()
            return [len(batch)]
        print(json.dumps({"sizes": process(list("abcdefg"), compute)}))
        layer(stray_kernel="warp")
        sentry_sdk.capture_exception(raised_by(compute, ["bad"]))
        process(["next"], compute)
    """
    handlers = from_the_docs("def process") + from_the_docs("def add_verdict")

    done = lab.run(
        PATIENT + dedent(transport) + handlers + dedent(work), env=small_gpu(lab), exit_code=75
    )

    told = answers_in(done.stdout)
    assert told["sizes"] == [1, 2, 2, 2]
    assert told["event"]["tags"] == {"cause": "kernel_fault", "action": "restart"}
    assert told["event"]["fingerprint"] == ["cltrace", "kernel_fault", "warp"]
    assert told["event"]["contexts"]["cltrace"]["id"] == lab.explain()[-1]["id"]
    assert done.stderr.count("WARNING:root:Memory exhausted (memory_exhausted") == 3
    assert "WARNING:root:Kernel fault (kernel_fault" in done.stderr
