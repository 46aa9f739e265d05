"""A program of many scenes, each of which goes another way in run B. It prints where they start."""

KERNELS = """
typedef float real;
typedef struct { float x; int id; } point;
kernel void gain(global const float *in, global float *out, float by, int bad) {
    size_t i = get_global_id(0);
    out[i] = in[i] * by + (i == bad);
}
kernel void add(global const float *in, global real *sum) {
    sum[get_global_id(0)] += in[get_global_id(0)];
}
kernel void kinds(global half *h, global double *d, global float3 *v, global short *s,
                  global point *p, write_only image2d_t image) { }
"""
# It stands in for another driver: these variables are no input that cltrace can see.
QUIRKY = """
global float factor;
global int shift;
kernel void quirk(float by, int places) { factor = by; shift = places; }
kernel void unsteady(global const float *in, global float *out) {
    out[get_global_id(0)] = in[(get_global_id(0) + shift) % get_global_size(0)] * factor;
}
kernel void count(global uint *out) { out[0] = 4000000000u + shift; }
"""
BODY = f"build({QUIRKY!r}, ['-cl-std=CL3.0'])\n"
BODY += """
import json
B, N, launched, starts = sys.argv[1] == "B", 1 << 16, [0], {}
f4, i4 = np.float32, np.int32

def scene(function):
    starts[function.__name__] = [launched[0]]
    function()
    starts[function.__name__].append(launched[0])

def run(kernel, size, *arguments, on=queue):
    launched[0] += 1
    kernel(on, (size,), (1,), *arguments)

def frame(seed, size=N):
    return filled(np.random.default_rng(seed).random(size, f4) + 1)

def blank():
    return cl.Buffer(context, 0, 4 * N)

def scaled(source, by=2, bad=-1, into=None, size=N):
    run(gain, size, source, into := into or blank(), f4(by), i4(bad))
    return into

def unsteadily(source, by=1, shift=0, into=None):
    run(quirk, 1, f4(by if B else 1), i4(shift * B))
    run(unsteady, N, source, out := into or blank())
    return out

def frames(order, work):
    for number in order:
        with cltrace.job("frame", item=f"img_{number}.cbf"):
            work(number)

@scene
def same():
    scaled(scaled(frame(0)))

@scene
def scalar():
    scaled(scaled(frame(1)), by=3 if B else 2)

@scene
def one_value():
    scaled(frame(2), bad=50_000 if B else -1)

@scene
def upload():
    frames(range(4), lambda n: scaled(scaled(frame(99 if B and n == 2 else 10 + n))))

@scene
def size():
    scaled(frame(3), size=N // 2 if B else N, into=ones(N))

@scene
def source():
    text = "kernel void edited(global float *a) {\\n  a[0] += %d;\\n}" % (1 + B)
    run(cl.Program(context, text).build().edited, 1, ones(4))

@scene
def rounding():
    scaled(unsteadily(frame(4), by=1 + 2**-22))

@scene
def rounding_then_wrong():
    unsteadily(scaled(unsteadily(frame(5), by=1 + 2**-22)), by=1.01)

@scene
def shifted():
    unsteadily(frame(6), shift=1)

@scene
def integers():
    run(quirk, 1, f4(1), i4(B))
    run(count, 1, ones(1, np.uint32))

@scene
def items_reordered():
    out = blank()
    frames([2, 0, 1] if B else [0, 1, 2], lambda n: scaled(frame(20 + n), into=out))

@scene
def unnamed_work_reordered():
    out = blank()
    def work(n):
        scaled(unsteadily(frame(30 + n), by=1 + 2**-22), into=out)
    for n in [2, 0, 1] if B else [0, 1, 2]:
        (thread := threading.Thread(target=work, args=[n])).start()
        thread.join()

@scene
def reordered_and_wrong():
    def work(n):
        unsteadily(frame(40 + n), by=2 if n == 1 else 1)
    frames([1, 2, 0] if B else [0, 1, 2], work)

@scene
def gathered_in_another_order():
    total = filled(np.zeros(N, f4))
    for n in [2, 1, 0] if B else [0, 1, 2]:
        run(add, N, frame(50 + n), total)

@scene
def items_renamed():
    frames([7, 8] if B else [5, 6], lambda n: scaled(frame(60 + n % 2)))

@scene
def other_work():
    frames([0, 1, 3] if B else [0, 1, 2], lambda n: scaled(frame(70 + n)))

pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))

def dirty(values=7 + B):
    block = pool.allocate(4 * N)
    cl.enqueue_copy(queue, block, np.full(N, values, f4))
    del block
    return pool.allocate(4 * N)

@scene
def unwritten():
    out = scaled(frame(8), size=N // 3, into=dirty())
    run(add, N // 3, frame(9), out)
    cl.enqueue_copy(queue, part := dirty(), np.ones(100, f4))
    run(add, 100, frame(9), part)

@scene
def unwritten_and_wrong():
    scaled(frame(8), size=N // 3, into=dirty(), bad=9 if B else -1)

@scene
def unwritten_and_read():
    run(add, N, frame(80), dirty())

def over_padding():
    cl.enqueue_copy(queue, padded := dirty(), np.ones(N - 24, f4))
    scaled(scaled(padded))

@scene
def padding():
    over_padding()

@scene
def padding_into_memory_that_held_the_same():
    cl.enqueue_copy(queue, padded := dirty(), np.ones(N - 24, f4))
    scaled(scaled(padded, into=dirty(np.where(np.arange(N) < N - 24, 2, 14 + 2 * B))))

@scene
def padding_then_wrong():
    over_padding()
    cl.enqueue_copy(queue, padded := dirty(), np.ones(N - 24, f4))
    unsteadily(padded, by=1.01)

@scene
def reordered_into_memory_that_held_the_same():
    out = blank()
    for n in [2, 0, 1] if B else [0, 1, 2]:
        values = np.random.default_rng(100 + n).random(N, f4) + 1
        scaled(unsteadily(filled(values), by=1 + 2**-22, into=dirty(values)), into=out)
        scaled(unsteadily(filled(-values), by=1 + 2**-22, into=(own := dirty(-values))), into=own)
        del own

def marked(low, high, values):
    values[::5], values[1::1000] = low, high
    scaled(filled(values), by=1, into=ones(N))

def varied(by):
    return np.random.default_rng(0).random(N, f4) * f4(by if B else 1)

@scene
def dead_pixels():
    marked(0, 2**32, varied(1.01))

@scene
def markers_at_both_ends():
    marked(-1e30, 3e38, varied(1.01))

@scene
def small_markers():
    marked(-9999, 65535, varied(1.01))

@scene
def markers_and_rounding():
    values = varied(1 + 2**-22)
    values[::3] = 1e-8 * B
    marked(-1e30, 2**32, values)
    marked(0, 65536, varied(3) * f4(1e-3))  # peaks, and noise

@scene
def every_kind():
    values = np.linspace(-3, 5, 4 * 9001)
    values[[8, 9]] = np.nan, np.inf
    form = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    make = getattr(cl, "create_image", cl.Image)
    image = make(context, F.COPY_HOST_PTR, form, (4, 5), hostbuf=values[:20].astype(f4))
    arrays = [values.astype("f2"), values * 1e300, values.astype(f4), np.arange(-9, 90, dtype="i2")]
    arrays.append(np.zeros(3, "f4,i4"))
    launched[0] += 1
    unordered = cl.CommandQueue(context, properties=1)
    kinds(unordered, (1,), (1,), *map(filled, arrays), image)

@scene
def skipped():  # the last, since B's counts of launches are used for both
    out = scaled(frame(90))
    if B:
        scaled(out)

print(json.dumps(starts))
"""
