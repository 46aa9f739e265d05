/* Call counts, in a mapped file for each process, so that they outlast any kind of exit. */
#include "layer.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FILE_SIZE = COUNTERS * sizeof(uint64_t) };

static uint64_t *counts;
static char mapped_folder[PATH_MAX];

static void unmap_counts(void) {
    if (counts) munmap(counts, FILE_SIZE);
    counts = NULL;
}

static void map_counts(const char *folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d.counts", folder, getpid());
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0 || ftruncate(file, FILE_SIZE) != 0) give_up("cannot create", path);
    unmap_counts();
    counts = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (counts == MAP_FAILED) give_up("cannot map", path);
    close(file);
    snprintf(mapped_folder, sizeof mapped_folder, "%s", folder);
}

void count_call(enum counter counter) {
    const char *folder = text_setting(SETTING("COUNTS"));
    if (!folder || counter == UNCOUNTED) return;
    lock_state();
    if (!counts || strcmp(folder, mapped_folder) != 0) map_counts(folder);
    counts[counter]++;
    unlock_state();
}

void forget_parent_counts(void) { unmap_counts(); }
