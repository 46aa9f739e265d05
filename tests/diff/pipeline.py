"""A pipeline that any two drivers should agree on, but for rounding. WRONG=1 changes one frame."""

KERNELS = """
kernel void absorb(global const ushort *raw, global float *img, float dark) {
    img[get_global_id(0)] = log(raw[get_global_id(0)] - dark);
}
kernel void blur(global const float *in, global float *out, int n) {
    int i = get_global_id(0);
    if (i > 0 && i < n - 1) out[i] = 0.25f * in[i - 1] + 0.5f * sin(in[i]) + 0.25f * in[i + 1];
}
"""
BODY = """
n = int(os.environ.get("VALUES", 1 << 16))
for number in range(4):
    with cltrace.job("frame", item=f"img_{number}.cbf"):
        raw = filled(np.random.default_rng(number).integers(200, 4000, n, np.uint16))
        img, out = cl.Buffer(context, 0, 4 * n), cl.array.zeros(queue, n, np.float32)
        is_wrong = number == 2 and "WRONG" in os.environ
        absorb(queue, (n,), None, raw, img, np.float32(101 if is_wrong else 100))
        blur(queue, (n,), None, img, out.data, np.int32(n))
        out.get()
"""
