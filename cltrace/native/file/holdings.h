#pragma once

#include "base/text.h"
#include "file/format.h"
#include "file/names.h"

enum { ANY_DEVICE = MAX_DEVICES };
uint64_t holdings_alive(enum held kind);
void holdings_add_top(uint8_t device, enum held kind, struct text *json);
RARE uint16_t holding_number(uint8_t device, enum held kind, struct line made);
RARE uint16_t holding_of_buffers(uint8_t device, struct line made, uint8_t job);
void holding_change(uint16_t number, int count);
void holding_change_bytes(uint16_t number, int count, uint64_t bytes, bool is_pooled);
void memory_change(uint8_t device, int64_t live, int64_t pool_held);
struct memory_figures memory_of(uint8_t device);
void holdings_describe(uint8_t device, struct text *json);
void holdings_publish(void);
