/* Objects by their OpenCL handle. A table has fixed buckets and a limit, and owns no object. */
#include "base/table.h"

#include "base/hash.h"
#include "base/notices.h"

static struct object **bucket_of(const struct table *table, const void *handle) {
    return &table->buckets[hash_of((uintptr_t)handle) & (table->bucket_count - 1)];
}

void table_prefetch(const struct table *table, const void *handle) {
    prefetch(bucket_of(table, handle), 1);
}

void *table_find(const struct table *table, const void *handle) {
    struct object *object = *bucket_of(table, handle);
    while (object && object->handle != handle) object = object->next;
    return object;
}

bool table_has_room(struct table *table) {
    if (table->count < table->limit) return true;
    if (!table->said_full)
        say("more than %zu %s are alive; further ones are recorded as unknown", table->limit,
            table->what);
    table->said_full = true;
    return false;
}

void table_add(struct table *table, struct object *object) {
    struct object **bucket = bucket_of(table, object->handle);
    object->next = *bucket;
    *bucket = object;
    table->count++;
}

void table_remove(struct table *table, struct object *object) {
    struct object **link = bucket_of(table, object->handle);
    while (*link && *link != object) link = &(*link)->next;
    if (!*link) return;
    *link = object->next;
    table->count--;
}

void table_each(const struct table *table, void (*visit)(void *object)) {
    for (size_t i = 0; table->count && i < table->bucket_count; i++)
        for (struct object *object = table->buckets[i], *next; object; object = next) {
            next = object->next;
            visit(object);
        }
}
