"""Source in, checked source out. No OpenCL and no I/O."""
