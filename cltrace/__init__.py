"""Always-on tracing for pyopencl."""
