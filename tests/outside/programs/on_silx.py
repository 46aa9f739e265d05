import numpy as np
from fabio.compression import compByteOffset
from silx.opencl.codec.byte_offset import ByteOffset

frame = np.full(63 * 63, 100, np.int32)
frame[-1] = 50_000  # a hot pixel, which takes several bytes
raw = compByteOffset(frame)
codec = ByteOffset(len(raw), frame.size)
print(codec.decode(raw).get().sum())
