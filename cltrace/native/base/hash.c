/* Fast hashes, for tables that no stranger fills. */
#include "base/hash.h"

#include <string.h>

size_t hash_of(uint64_t key) {
    key ^= key >> 32;
    return (key * UINT64_C(0x9E3779B97F4A7C15)) >> 32;
}

uint64_t hash_with(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

uint64_t hash_bytes(uint64_t hash, const void *data, size_t size) {
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, size - at < sizeof word ? size - at : sizeof word);
        hash = hash_with(hash, word);
    }
    return hash_with(hash, size);
}
