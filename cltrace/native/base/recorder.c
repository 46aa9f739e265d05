/* The settings and the phase of life, which every part reads. */
#include "base/recorder.h"

struct recorder recorder;
