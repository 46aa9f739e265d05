/* Both open files, so they are for the program's own threads. */
#pragma once

void load_note_first_launch(void);
void load_note_end(void);
