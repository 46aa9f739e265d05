/* The recorder's own mapped files. Touching one gives SIGBUS if the file has been cut short, or if
 * its disk is full and copies on write. The handler then detaches it, and the program goes on. */
#include "file/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/vfs.h>

enum { MAX_MAPPINGS = 4096 };

static struct mapping {
    _Atomic(char *) start;
    atomic_size_t size;
    atomic_bool is_detached;
} mappings[MAX_MAPPINGS];

static struct mapping *holding(const void *address) {
    for (struct mapping *each = mappings; each < mappings + MAX_MAPPINGS; each++)
        if ((uintptr_t)address - (uintptr_t)each->start < each->size) return each;
    return NULL;
}

void *mapping_open(int file, off_t offset, size_t size) {
    while ((errno = posix_fallocate(file, offset, (off_t)size)) == EINTR) continue;
    if (errno) return NULL;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    if (start == MAP_FAILED) return NULL;
    for (struct mapping *each = mappings; each < mappings + MAX_MAPPINGS; each++) {
        if (!atomic_compare_exchange_strong(&each->start, &(char *){NULL}, start)) continue;
        each->is_detached = false;
        each->size = size;
        return start;
    }
    munmap(start, size);
    errno = ENOMEM;
    return NULL;
}

void mapping_close(void *start) {
    struct mapping *mapping = holding(start);
    if (!mapping) return;
    munmap(start, atomic_exchange(&mapping->size, 0));
    mapping->start = NULL;
}

bool mapping_detach(const void *address) {
    struct mapping *mapping = holding(address);
    if (!mapping) return false;
    mapping->is_detached = true;
    return mmap(mapping->start, mapping->size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

bool mapping_is_detached(const void *start) {
    const struct mapping *mapping = holding(start);
    return mapping && mapping->is_detached;
}

bool mapping_is_starved(int file) {
    enum { FULL_BELOW = 1 << 20 };
    const uint32_t btrfs = 0x9123683E, zfs = 0x2FC12FC1, bcachefs = 0xCA451A4E;
    struct statfs disk;
    if (fstatfs(file, &disk) || disk.f_bavail * (uint64_t)disk.f_bsize >= FULL_BELOW) return false;
    uint32_t type = (uint32_t)disk.f_type;
    return type == btrfs || type == zfs || type == bcachefs;
}
