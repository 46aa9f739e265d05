"""A callback or a task inherits the job that scheduled it, and may outlive it."""

import pytest

from tests.recorder.observing import launches, run_beside_untraced

# Each frame schedules the next from within its job.
CHAINS = {
    "callbacks": """
def frame(left):
    with cltrace.job("frame"), cltrace.expected_errors():
        loop.call_soon(frame, left - 1) if left else done.set_result(None)
start = frame
""",
    "tasks that overlap": """
async def frame(left):
    with cltrace.job("frame"):
        start(left - 1) if left else loop.call_soon(loop.call_soon, done.set_result, None)
        await asyncio.sleep(0)
def start(left):
    loop.create_task(frame(left))
""",
}
KEPT_BY_THE_LAST_FRAME = """
import asyncio, gc, cltrace
loop = asyncio.new_event_loop()
def objects_after(frames):
    global done
    done = loop.create_future()
    loop.call_soon(start, frames)
    loop.run_until_complete(done)
    return done.objects
class Counting(asyncio.Future):
    def set_result(self, result):
        gc.collect()
        self.objects = len(gc.get_objects())
        super().set_result(result)
loop.create_future = lambda: Counting(loop=loop)
few, many = objects_after(20), objects_after(1020)
print(many - few < 50)
"""


@pytest.mark.parametrize("chain", CHAINS)
def test_jobs_that_schedule_each_other_are_not_kept(lab, chain):
    done = run_beside_untraced(lab, CHAINS[chain] + KEPT_BY_THE_LAST_FRAME, prelude=False)

    assert (done.stdout, done.stderr) == ("True\n", "")


def test_a_callback_s_job_is_within_the_blocks_that_are_still_open(lab):
    program = """
        import asyncio
        async def main():
            done = asyncio.Event()
            def frame(left):
                with cltrace.job("frame", left):
                    launch("blur")
                    asyncio.get_running_loop().call_soon(frame, left - 1) if left else done.set()
                launch("store")
            with cltrace.job("film", item="reel 1"):
                frame(2)
                await done.wait()
            launch("load").wait()
        asyncio.run(main())
    """
    run_beside_untraced(lab, program)

    frame = [("blur", "frame", "reel 1"), ("store", "film", "reel 1")]
    found = [(call["kernel"], call["job"], call["item"]) for call in launches(lab)]
    assert found == [*frame * 3, ("load", None, None)]
