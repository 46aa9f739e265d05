"""An image pipeline with five mistakes in it, for PoCL's CPU device.

It brightens and blurs batches of frames. `cltrace demo` runs a copy of this file.
"""

import multiprocessing
import resource

import numpy as np
import pyopencl as cl

import cltrace

SIDE = 1024
KERNELS = """
#define AT(x, y) (get_global_id(2) * SIDE * SIDE + (y) * SIDE + (x))

kernel void brighten(global uchar *frames) {
    size_t at = AT(get_global_id(0), get_global_id(1));
    frames[at] = add_sat(frames[at], (uchar)40);
}

kernel void blur(global const uchar *frames, global uchar *blurred) {
    int x = get_global_id(0), y = get_global_id(1);
    int left = frames[AT(max(x - 1, 0), y)], right = frames[AT(min(x + 1, SIDE - 1), y)];
    blurred[AT(x, y)] = (left + 2 * frames[AT(x, y)] + right) / 4;
}

kernel void watermark(global uchar *frames, ulong row) {
    frames[row * SIDE + get_global_id(0)] = 255;
}

kernel void tint(global uchar *frames, global const uchar *palette) {
    size_t at = AT(get_global_id(0), get_global_id(1));
    frames[at] = palette[frames[at]];
}
"""


class Pipeline:
    def __init__(self) -> None:
        (pocl, *_) = (p for p in cl.get_platforms() if p.name == "Portable Computing Language")
        self.context = cl.Context(pocl.get_devices(cl.device_type.CPU)[:1])
        self.queue = cl.CommandQueue(self.context)
        program = cl.Program(self.context, KERNELS).build([f"-DSIDE={SIDE}"])
        self.kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}

    def allocate(self, frames: int) -> cl.Buffer:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, frames * SIDE * SIDE)

    def process(self, frames: int, tile: int = 16) -> None:
        source, blurred = self.allocate(frames), self.allocate(frames)
        pixels = np.full((frames, SIDE, SIDE), 128, np.uint8)
        cl.enqueue_copy(self.queue, source, pixels)
        shape = (SIDE, SIDE, frames)
        self.kernels["brighten"](self.queue, shape, (16, 16, 1), source)
        self.kernels["blur"](self.queue, shape, (tile, tile, 1), source, blurred)
        cl.enqueue_copy(self.queue, pixels, blurred)

    def preview(self) -> None:
        pixels = np.full((SIDE, SIDE), 128, np.uint8)
        source, blurred = self.allocate(1), self.allocate(1)
        cl.enqueue_copy(self.queue, source, pixels)
        downloads = cl.CommandQueue(self.context)
        self.kernels["blur"](self.queue, (SIDE, SIDE, 1), (16, 16, 1), source, blurred)
        # Mistake 3: nothing makes the second queue wait for the kernel, so the read overtakes it.
        cl.enqueue_copy(downloads, pixels, blurred)
        self.queue.finish()

    def tint(self) -> None:
        pixels = np.full((SIDE, SIDE), 128, np.uint8)
        pixels[400, 700] = 255
        # Mistake 4: 255 colours for 256 values. Only one pixel, in the middle, reads past them.
        palette = np.arange(255, dtype=np.uint8)
        frame = cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=pixels)
        colours = cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=palette)
        self.kernels["tint"](self.queue, (SIDE, SIDE), (16, 16), frame, colours).wait()


def stamp_a_frame() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    pipeline = Pipeline()
    with cltrace.job("stamp", size=1):
        frame = pipeline.allocate(1)
        # Mistake 5: "the last row" as -1, which the kernel takes for row 4,294,967,295.
        row = np.uint64(-1 & 0xFFFFFFFF)
        pipeline.kernels["watermark"](pipeline.queue, (SIDE,), None, frame, row)
        pipeline.queue.finish()


def attempt(pipeline: Pipeline, frames: int, tile: int = 16) -> str:
    try:
        with cltrace.job("batch", size=frames):
            pipeline.process(frames, tile)
    except cl.Error:
        return "failed"
    return "ok"


def main() -> None:
    pipeline = Pipeline()
    # Mistake 1: a batch goes into one buffer, however many frames have piled up.
    for frames in (1, 4, 16, 1280, 2048):
        results = [attempt(pipeline, frames) for _ in range(3)]
        print(f"batches of {frames:4}: {' '.join(results)}", flush=True)

    # Mistake 2: a tile of 128 x 128 is more work-items than a work-group can hold.
    print(f"larger tiles:    {attempt(pipeline, 1, tile=128)}", flush=True)

    pipeline.preview()
    pipeline.tint()
    print("preview, tint:   no error", flush=True)

    worker = multiprocessing.get_context("spawn").Process(target=stamp_a_frame)
    worker.start()
    worker.join()
    print(f"watermark:       the worker's exit code is {worker.exitcode}")


if __name__ == "__main__":
    main()
