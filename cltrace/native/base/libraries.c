/* The libraries that are loaded. */
#include "base/libraries.h"

#include <link.h>

#include "base/lock.h"
#include "base/recorder.h"

void libraries_each(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
    lock(); /* not while a fork is under way */
    recorder.holding_libc_locks++;
    unlock();
    dl_iterate_phdr(visit, data);
    recorder.holding_libc_locks--;
}
