#pragma once

#include "base/common.h"
#include "file/format.h"

uint16_t total_number(const struct begin_body *call);
struct total *total_at(uint16_t number);
void totals_count_error(uint8_t device, uint8_t api, bool expected, int32_t code);
void totals_forget(void);
