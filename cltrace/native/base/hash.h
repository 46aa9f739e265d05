#pragma once

#include "base/common.h"

size_t hash_of(uint64_t key);
uint64_t hash_with(uint64_t hash, uint64_t value);
uint64_t hash_bytes(uint64_t hash, const void *data, size_t size);
