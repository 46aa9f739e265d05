#pragma once

#include "file/format.h"
#include "opencl/api.h"

void process_enable(void);
void process_disable(void);
void process_uses_opencl(void);
bool process_records(void); /* opens the recording if need be; may unlock */
void process_end(enum ending ending, uint64_t code); /* may unlock */
void process_leave_driver(void);                     /* may unlock */
void process_renew_exit_handler(void);               /* may unlock */
void process_find_python(void);                      /* unlocked */
/* Unlocked. It takes the dynamic linker's lock, so it is for where a library is being loaded. */
void process_watch_for_exit(void);

step before_platforms;
