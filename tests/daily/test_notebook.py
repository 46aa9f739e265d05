"""Can I look from a notebook? A real kernel runs one, once for all these tests."""

import re
import sys
import textwrap

import nbformat
import pandas
import pytest
from nbclient import NotebookClient

import cltrace
from cltrace.commands.run import traced_environment
from cltrace.errors import CltraceError
from tests.support.programs import PRELUDE, Lab, clean_environment

CELLS = {
    "set up": PRELUDE,
    "load": "%load_ext cltrace",
    "earlier": "launch('load').wait(); fails(kernels['load'], queue, (3,), (2**20,), data);",
    "healthy": """\
        %%cltrace
        for _ in range(3):
            launch("blur").wait()
        answer = 6 * 7
        answer
    """,
    "failing": """\
        %%cltrace

        print(answer)
        kernels["warp"](queue, (3,), (2**20,), data)
    """,
    "misused": "%%cltrace --fast\nprint('ran')",
    "read": "import pandas; print(pandas.DataFrame(cltrace.read().calls).kernel.count())",
    "full": "%%cltrace\n" + "cl.enqueue_copy(queue, host, allocate(4096))\n" * 260,
    "after": "%%cltrace\nlaunch('blur').wait()",
}


def run_notebook(cells, environment):
    sources = [nbformat.v4.new_code_cell(textwrap.dedent(each)) for each in cells.values()]
    client = NotebookClient(nbformat.v4.new_notebook(cells=sources), allow_errors=True)
    manager = client.create_kernel_manager()
    manager.kernel_spec.argv[0] = sys.executable
    client.execute(env=environment, cleanup_kc=True)
    return dict(zip(cells, client.nb.cells, strict=True))


def printed(cell):
    return re.sub(r"\x1b\[[\d;]*m", "", "".join(each.get("text", "") for each in cell.outputs))


def environment_of(lab):
    places = {"CLTRACE_DIR": lab.folder, "IPYTHONDIR": lab.place / "ipython"}
    return clean_environment() | {name: str(path) for name, path in places.items()}


def test_a_notebook_shows_each_cell_s_own_verdict_and_profile(lab):
    cells = run_notebook(CELLS, environment_of(lab))

    healthy = printed(cells["healthy"])
    assert healthy.startswith("No incidents.\n")
    assert re.search(r"^blur .* 3 ", healthy, re.MULTILINE)
    assert "load" not in healthy
    assert cells["healthy"].outputs[-1].data["text/plain"] == "42"

    failing = printed(cells["failing"])
    assert failing.startswith("42\n")
    assert "1 incident." in failing
    assert "Cell In[5]:4" in failing
    assert not re.search("ipykernel_\\d|IPython/|_magic", failing)
    assert cells["failing"].outputs[-1].ename == "LogicError"

    assert printed(cells["misused"]).startswith("UsageError: %%cltrace takes no argument but -v")
    assert printed(cells["read"]) == "6\n"
    assert printed(cells["after"]).startswith("No incidents in what could be read; ")
    # ZeroMQ can abort the kernel as it shuts down, which is an incident too.
    errors = [each for each in lab.explain() if each["kind"] == "error"]
    assert errors[-1]["user_site"] == "Cell In[5]:4"


def test_a_kernel_under_cltrace_run_needs_no_extension_for_its_lines(lab):
    cells = {"set up": PRELUDE, "work": "pass\nkernels['blur'](queue, (1,), None, data).wait()"}

    run_notebook(cells, traced_environment(environment_of(lab)))

    assert [call["user_site"] for call in lab.calls("--kernel", "blur")] == ["Cell In[2]:2"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, compiled_kernels):
    lab = Lab(tmp_path_factory.mktemp("read"))
    lab.run("""
        with cltrace.job("scan", item="a.tif"):
            launch("blur")
            cl.enqueue_copy(cl.CommandQueue(context), host, data)
            queue.finish()
            fails(kernels["warp"], queue, (3,), (2**20,), data)
    """)
    return lab


def test_read_gives_what_the_commands_give_ready_for_pandas(recorded):
    trace = cltrace.read(str(recorded.folder))

    calls, incidents, hazards, profile = map(
        pandas.DataFrame, (trace.calls, trace.incidents, trace.hazards, trace.profile)
    )

    assert list(calls.id) == [call["id"] for call in recorded.calls()]
    assert list(calls[calls["item"] == "a.tif"].kernel.dropna()) == ["blur", "warp"]
    assert list(incidents.id) == [each["id"] for each in recorded.explain()]
    assert list(hazards.cause) == ["missing_dependency"]
    assert profile.set_index("kernel").launches["blur"] == 1
    assert repr(trace).endswith("1 incident, 1 hazard>")


def test_read_needs_no_pandas(recorded):
    program = f"""
        import sys, cltrace
        sys.modules["pandas"] = sys.modules["IPython"] = sys.modules["pyopencl"] = None
        print(len(cltrace.read({str(recorded.folder)!r}).incidents))
    """

    assert recorded.run(program, prelude=False, traced=False).stdout == "1\n"


def test_read_names_the_cause_of_what_it_cannot_read(tmp_path):
    with pytest.raises(CltraceError, match="gone: No such file"):
        cltrace.read(tmp_path / "gone")
    with pytest.warns(UserWarning, match="holds no recording yet"):
        assert cltrace.read(tmp_path).calls == []
