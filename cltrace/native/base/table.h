#pragma once

#include "base/common.h"

struct object {
    void *handle;
    struct object *next;
};
struct table {
    struct object **buckets;
    size_t bucket_count, count, limit;
    const char *what;
    bool said_full;
};
#define TABLE(buckets, limit, what) {(struct object *[buckets]){0}, buckets, 0, limit, what, false}

/* Needs no lock. A new handle's bucket is rarely in the cache. */
void table_prefetch(const struct table *table, const void *handle);
void *table_find(const struct table *table, const void *handle);
bool table_has_room(struct table *table);
void table_add(struct table *table, struct object *object);
void table_remove(struct table *table, struct object *object);
/* `visit` may remove the object that it is given, but must not unlock. */
void table_each(const struct table *table, void (*visit)(void *object));
