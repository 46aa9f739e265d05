#pragma once

#include "base/text.h"

void program_read_command_line(void); /* unlocked; once Python is found */
void program_ask_python(void);        /* unlocked, with the GIL; it knows better */
bool program_is_inline(void);         /* unlocked; whether it was given with `python -c` */
const char *program_name(void);
void program_add_versions(struct text *json);
