/* Linked into the recorder. With HARNESS_DELAYS, a thread that lets go of a lock often falls behind
 * the others, as it rarely does on a busy machine. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
void __real_unlock(void);

void __wrap_unlock(void) {
    __real_unlock();
    int error = errno;
    if (!getenv("HARNESS_DELAYS")) return;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t random = (uint64_t)now.tv_nsec * UINT64_C(0x9E3779B97F4A7C15) >> 32;
    if (random % 16 == 0) nanosleep(&(struct timespec){0, random % 256 ? 1000 : 2000000}, NULL);
    errno = error;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
