/* Needs no lock, and is safe in a signal handler. */
#pragma once

#include <signal.h>

#include "base/common.h"

void signals_watch(void);
void signals_watch_again(void); /* a library that is not rebound may have set a handler */
void signals_unwatch(bool keeps_sigbus);
void signals_in_child(void);
/* For `sigaction` and `signal`, in the program's imports. */
int signals_set_action(int number, const struct sigaction *wanted, struct sigaction *before);
sighandler_t signals_set_handler(int number, sighandler_t wanted);
