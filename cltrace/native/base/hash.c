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
    const unsigned char *at = data;
    uint64_t word = 0;
    for (size_t left = size / sizeof word; left--; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_with(hash, word);
    }
    word = 0;
    for (size_t left = size % sizeof word; left--;) word = word << 8 | at[left];
    return hash_with(size % sizeof word ? hash_with(hash, word) : hash, size);
}
