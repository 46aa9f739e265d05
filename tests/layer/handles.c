/* A hash map from handles to records. Nothing is removed: the driver reuses the addresses of
   released objects, and whoever sees an object being created overwrites its record. */
#include "layer.h"

#include <stdlib.h>

struct handle_entry {
    const void *handle;
    struct handle_entry *next;
    max_align_t record[];
};

static struct handle_entry **bucket_of(struct handle_map *map, const void *handle) {
    return &map->buckets[(uintptr_t)handle / sizeof(max_align_t) % HANDLE_BUCKETS];
}

void *find_record(struct handle_map *map, const void *handle) {
    for (struct handle_entry *entry = *bucket_of(map, handle); entry; entry = entry->next)
        if (entry->handle == handle) return entry->record;
    return NULL;
}

void *find_or_add_record(struct handle_map *map, const void *handle) {
    void *known = find_record(map, handle);
    if (known) return known;
    struct handle_entry *entry = calloc(1, sizeof *entry + map->record_size);
    if (!entry) give_up("out of memory", "a handle's record");
    struct handle_entry **bucket = bucket_of(map, handle);
    entry->handle = handle;
    entry->next = *bucket;
    *bucket = entry;
    return entry->record;
}
