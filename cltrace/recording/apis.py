"""The calls that a recording names by number. The numbers are part of the format."""

LAUNCH, TRANSFER, COMMAND, WAIT, BUILD, ALLOCATE, RELEASE, OTHER = (
    "launch",
    "transfer",
    "command",
    "wait",
    "build",
    "allocate",
    "release",
    "other",
)

# Append only: a call's number is its position.
# Routines without a hook get a number from 128 up, and a name in the dictionary.
TABLE = (
    ("other", OTHER),
    ("clEnqueueNDRangeKernel", LAUNCH),
    ("clEnqueueReadBuffer", TRANSFER),
    ("clEnqueueWriteBuffer", TRANSFER),
    ("clEnqueueCopyBuffer", TRANSFER),
    ("clEnqueueReadBufferRect", TRANSFER),
    ("clEnqueueWriteBufferRect", TRANSFER),
    ("clEnqueueCopyBufferRect", TRANSFER),
    ("clEnqueueFillBuffer", TRANSFER),
    ("clEnqueueReadImage", TRANSFER),
    ("clEnqueueWriteImage", TRANSFER),
    ("clEnqueueCopyImage", TRANSFER),
    ("clEnqueueCopyImageToBuffer", TRANSFER),
    ("clEnqueueCopyBufferToImage", TRANSFER),
    ("clEnqueueFillImage", TRANSFER),
    ("clEnqueueMapBuffer", TRANSFER),
    ("clEnqueueMapImage", TRANSFER),
    ("clEnqueueUnmapMemObject", COMMAND),
    ("clEnqueueMigrateMemObjects", TRANSFER),
    ("clEnqueueSVMMemcpy", TRANSFER),
    ("clEnqueueSVMMemFill", TRANSFER),
    ("clEnqueueSVMMap", TRANSFER),
    ("clEnqueueSVMUnmap", COMMAND),
    ("clEnqueueSVMMigrateMem", TRANSFER),
    ("clEnqueueSVMFree", COMMAND),
    ("clEnqueueCopyBufferP2PAMD", TRANSFER),
    ("clEnqueueAcquireGLObjects", COMMAND),
    ("clEnqueueReleaseGLObjects", COMMAND),
    ("clEnqueueMarker", COMMAND),
    ("clEnqueueMarkerWithWaitList", COMMAND),
    ("clEnqueueBarrier", COMMAND),
    ("clEnqueueBarrierWithWaitList", COMMAND),
    ("clEnqueueWaitForEvents", COMMAND),
    ("clWaitForEvents", WAIT),
    ("clFinish", WAIT),
    ("clFlush", OTHER),
    ("clBuildProgram", BUILD),
    ("clCompileProgram", BUILD),
    ("clLinkProgram", BUILD),
    ("clCreateBuffer", ALLOCATE),
    ("clCreateSubBuffer", OTHER),
    ("clCreateImage", ALLOCATE),
    ("clCreatePipe", ALLOCATE),
    ("clSVMAlloc", ALLOCATE),
    ("MemoryPool.allocate", ALLOCATE),
    ("clReleaseMemObject", RELEASE),
    ("clSVMFree", RELEASE),
    ("MemoryPool.release", RELEASE),
    ("MemoryPool.free_held", RELEASE),
    ("clCreateContext", OTHER),
    ("clCreateCommandQueue", OTHER),
    ("clCreateUserEvent", OTHER),
    ("clSetUserEventStatus", OTHER),
    ("clEnqueueNativeKernel", COMMAND),
    ("clHostMemAllocINTEL", ALLOCATE),
    ("clDeviceMemAllocINTEL", ALLOCATE),
    ("clSharedMemAllocINTEL", ALLOCATE),
    ("clMemFreeINTEL", RELEASE),
    ("clMemBlockingFreeINTEL", RELEASE),
    ("clEnqueueMemAdviseINTEL", COMMAND),
    ("clEnqueueMemcpyINTEL", TRANSFER),
    ("clEnqueueMemFillINTEL", TRANSFER),
    ("clEnqueueMigrateMemINTEL", TRANSFER),
    ("clEnqueueCommandBufferKHR", COMMAND),
)
NUMBERS = {name: number for number, (name, _) in enumerate(TABLE)}


def role(api: int) -> str:
    return TABLE[api][1] if api < len(TABLE) else OTHER


def is_device_work(api: int) -> bool:
    return role(api) in (LAUNCH, TRANSFER) or api == NUMBERS["clEnqueueCommandBufferKHR"]
