#pragma once

#include "base/common.h"

#define SAMPLE_NS MILLISECOND

/* `at_heartbeat` runs on its thread about eight times a second, and may unlock. */
RARE void sampler_start(void (*at_heartbeat)(uint64_t now));
void sampler_wake(void);
bool sampler_is_late(uint64_t now);
bool sampler_is_running(void);
void sampler_wait_until_out_of_driver(void); /* may unlock */
void sampler_poll_for_the_last_time(void);   /* may unlock */
void sampler_in_child(void);
